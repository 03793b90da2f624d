"""Later wins: finds what the person said afterwards that corrects, revokes or replaces something.

It is a guess, so both are shown, and nothing is withdrawn.
"""

import math
from collections.abc import Hashable, Sequence
from itertools import islice
from operator import attrgetter, itemgetter
from typing import NamedTuple
from weakref import WeakKeyDictionary

from cachetools import LRUCache

from gateway.core.records import Memory, Turn, TurnCard
from gateway.recall.exchanges import SHORT_REPLY, Exchanges
from gateway.recall.hits import Quote
from gateway.recall.keywords.index import Index
from gateway.recall.keywords.subjects import Subject
from gateway.recall.same_subject import Earlier, Said, is_value
from gateway.recall.text import cues
from gateway.recall.text.content import content_words, rarity_of
from gateway.recall.text.marks import SHORT_MESSAGE, Mark
from gateway.recall.text.speech import READ_CHARS, own_sentences
from gateway.recall.text.statements import OPENING_CHARS

MOST_STEPS = 3  # from one amendment to the next
DISSENT_WITHIN = 3  # turns
SUBJECT_CHARS = 300  # of each quote
CANDIDATES = 4  # that are read
OWN_SUBJECT = 8  # the rarity of a message that is about something by itself
NEEDED = 2.4  # evidence
FEW_TURNS = 50
CHANCE = 0.5  # more is needed for each tenfold of those, since any of them could match by accident
CLOSE = 1.5  # to the best evidence; among those, the newest counts
KEPT = 1024  # subjects and turns, since the same statements open every conversation


class _Kept(NamedTuple):
    subjects: LRUCache[Hashable, Subject]
    turns: LRUCache[tuple[str, int], Said]


_KEPT_FOR: WeakKeyDictionary[Index, _Kept] = WeakKeyDictionary()


def amendments(exchanges: Exchanges, quotes: Sequence[Quote]) -> list[Quote]:
    """Return the quotes of what amended these, and of what amended that in turn.

    Of several, the last is kept and the surest before it, so that a wrong guess does not push out a right one.
    """
    found: list[tuple[float, list[Quote]]] = []  # each with its evidence
    subject = _subject(exchanges, quotes)
    for _ in range(MOST_STEPS):
        dissent = _dissent(exchanges, quotes)
        cards = {dissent: subject.needed + CLOSE} if dissent else _later_statements(exchanges, subject)
        new = [(evidence, each) for card, evidence in cards.items() if (each := _quotes_of(exchanges, card))]
        if not new:
            break
        found += new
        subject = _subject(exchanges, quotes := [*quotes, new[-1][1][0]])
    if not isinstance(quotes[-1].record, Memory) and (memory := _later_memory(exchanges, subject)):
        found.append((0, [Quote(memory, None, memory.content, "amendment")]))
    if not found:
        return []
    _, surest = max(reversed(found[:-1]), key=itemgetter(0), default=(0, []))
    return [*surest, *found[-1][1]]


def _quotes_of(exchanges: Exchanges, card: TurnCard) -> list[Quote]:
    if (turn := exchanges.turn(card.id)) is None:
        return []
    reply = exchanges.reply_of(card, turn, "amendment") if len(turn.reply) <= SHORT_REPLY else []
    return [Quote(turn, "words", _changing_part(turn), "amendment"), *reply]


def _dissent(exchanges: Exchanges, quotes: Sequence[Quote]) -> TurnCard | None:
    """Return the turn that contradicted the last quote straight away, which need not name what it is about."""
    index = exchanges.index
    if not isinstance(card := index.records[index.slot_of.get(quotes[-1].record.id, 0)], TurnCard):
        return None
    before = card
    for later in islice(index.threads.walk(card, 1), DISSENT_WITHIN):
        marks = index.marks_of(later)
        if later.parent not in ("", before.id) or not exchanges.visible.may_quote(later):
            break  # what it answers has been forgotten
        is_next = before is card
        gives_value = Mark.VALUE in marks and Mark.FOLLOWS in marks and cues.has("value", cues.plain(_text_of(quotes)))
        if Mark.DISSENTS in marks and ((is_next and Mark.TELLS in marks) or gives_value):
            return later
        # "Went and counted, 163" has no cue at all: only another value, and hardly a subject of its own.
        if gives_value and (is_next or Mark.CHANGES in marks) and (turn := exchanges.turn(later.id)):
            said = rarity_of(word for word in content_words(turn.words) if not is_value(word))
            after_rule = any(each.statement.kind == "rule" for each in index.standing_in(before))
            is_aside = Mark.CHANGES not in marks and (Mark.STANDS in marks or after_rule)
            if said < OWN_SUBJECT and len(turn.reply) <= OPENING_CHARS and not (is_aside or cues.asks(turn.words)):
                return later
        if Mark.FOLLOWS not in marks or Mark.VALUE in marks:  # a later value would amend this one
            break
        before = later
    return None


def _later_statements(exchanges: Exchanges, subject: Subject) -> dict[TurnCard, float]:
    """Return the surest change of the subject and the newest that is nearly as sure, each with its evidence."""
    index, scores = exchanges.index, {}
    for slots, has_cue in ((subject.cued_turns, True), (subject.other_turns, False)):
        cards = (card for slot in slots if isinstance(card := index.records[slot], TurnCard))
        for card in islice(filter(exchanges.visible.may_quote, cards), CANDIDATES):
            if card.id not in subject.scores and (turn := exchanges.turn(card.id)):
                moved = cues.has("others_move", cues.plain(turn.words[:READ_CHARS]))
                evidence = subject.earlier.evidence(_said(index, turn), has_cue=has_cue, is_others_move=moved)
                subject.scores[card.id] = evidence
            scores[card] = subject.scores.get(card.id, 0)
    least = max(subject.needed, max(scores.values(), default=0) - CLOSE)
    close = sorted((card for card in scores if scores[card] >= least), key=attrgetter("time", "id"), reverse=True)
    return {card: scores[card] for card in (max(close, key=scores.__getitem__), close[0])} if close else {}


def _later_memory(exchanges: Exchanges, subject: Subject) -> Memory | None:
    """Return the newest saved memory that gives what a turn said another value."""
    holders = map(exchanges.index.records.__getitem__, subject.memories)
    visible = (each for each in holders if isinstance(each, Memory) and exchanges.visible.may_quote_memory(each))
    found = []
    for memory in islice(visible, CANDIDATES):
        if memory.id not in subject.scores:
            said = Said(content_words(memory.content[:SUBJECT_CHARS]))
            subject.scores[memory.id] = subject.earlier.evidence(said, has_cue=False)
        found += [memory] * (subject.scores[memory.id] >= subject.needed)
    return max(found, key=lambda each: (each.time, each.id), default=None)


def _subject(exchanges: Exchanges, quotes: Sequence[Quote]) -> Subject:
    index, turns = exchanges.index, exchanges.visible.count("person")
    needed = round(NEEDED + CHANCE * math.log10(max(1, turns / FEW_TURNS)), 1)
    own, replies = ([each for each in quotes if (each.side == "reply") == is_reply] for is_reply in (False, True))
    reply_chars = min((len(each.text[:SUBJECT_CHARS]) for each in replies), default=0)
    tells = any(not each.side or Mark.TELLS in index.marks_of(each.record) for each in own)
    earlier, since = (_text_of(own), _text_of(replies), reply_chars, tells), quotes[-1].record.time
    if (subject := (kept := _kept(index).subjects).get((earlier, since, needed))) is None:
        subject = kept[earlier, since, needed] = Subject(Earlier.of(*earlier), since, needed)
    subject.catch_up(index)
    return subject


def _text_of(quotes: Sequence[Quote]) -> str:
    return " \n".join(quote.text[:SUBJECT_CHARS] for quote in quotes)


def _said(index: Index, turn: Turn) -> Said:
    key = turn.id, hash((turn.words, turn.reply))
    if (said := (kept := _kept(index).turns).get(key)) is None:
        own, replied = content_words(_changing_part(turn)), content_words(turn.reply[:OPENING_CHARS])
        said = kept[key] = Said(own, replied, len(turn.reply))
    return said


def _kept(index: Index) -> _Kept:
    return _KEPT_FOR.get(index) or _KEPT_FOR.setdefault(index, _Kept(LRUCache(KEPT), LRUCache(KEPT)))


def _changing_part(turn: Turn) -> str:
    """Return a short message whole, and of a longer one the person's own sentences that tell of a change."""
    if len(turn.words) <= SHORT_MESSAGE:
        return turn.words
    sentences = own_sentences(turn.words)
    changing = [each for each in sentences if cues.has("change", each.plain) or cues.has("dissent", each.plain)]
    parts = [turn.words[each.start : each.end].strip() for each in changing or sentences]
    return " … ".join(parts) or turn.words[:READ_CHARS]
