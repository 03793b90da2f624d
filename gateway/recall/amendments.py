"""Later wins: finds what the person said afterwards that corrects, revokes or replaces something.

It is a guess, so both are shown, and nothing is withdrawn.
"""

from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from itertools import islice
from typing import NamedTuple
from weakref import WeakKeyDictionary

from cachetools import LRUCache

from gateway.core.records import Memory, Turn, TurnCard
from gateway.recall.exchanges import SHORT_REPLY, Exchanges
from gateway.recall.hits import Quote
from gateway.recall.keywords.index import Index
from gateway.recall.keywords.subjects import ONE_WORD, Subject
from gateway.recall.text import cues
from gateway.recall.text.content import Word, content_words, rarity_of
from gateway.recall.text.marks import SHORT_MESSAGE, Mark
from gateway.recall.text.speech import READ_CHARS, own_sentences
from gateway.recall.text.statements import OPENING_CHARS
from gateway.recall.text.words import Form

MOST_AMENDMENTS = 2  # on one line
DISSENT_WITHIN = 3  # turns
SUBJECT_CHARS = 300  # of each quote
SUBJECT_WORDS = 16
LEAST_RARITY = 0.9  # of a word of the subject
CANDIDATES = 4  # that are read
SEVERAL_WORDS = 2.8
OWN_SUBJECT = 8  # the rarity of a message that is about something by itself
SHARE_OF_CHANGE = 0.15  # of what the newer one says
SHARE_WITHOUT_CUE = 0.5  # of each, where nothing but the value differs
CLOSE = 0.6  # of the best match; among those, the newest counts
KEPT = 1024  # subjects and turns, since the same statements open every conversation


class _Said(NamedTuple):
    """The part of a turn that tells of a change."""

    text: str
    words: list[Word]


class _Kept(NamedTuple):
    subjects: LRUCache[tuple[str, float], Subject]
    turns: LRUCache[tuple[str, int], _Said]


_KEPT_FOR: WeakKeyDictionary[Index, _Kept] = WeakKeyDictionary()


def amendments(exchanges: Exchanges, quotes: Sequence[Quote]) -> list[Quote]:
    """Return the quotes of what amended these, and of what amended that in turn."""
    found: list[list[Quote]] = []
    subject = " \n".join(quote.text[:SUBJECT_CHARS] for quote in quotes)
    index, latest = exchanges.index, quotes[-1].record
    while len(found) <= MOST_AMENDMENTS:
        card = _dissent(exchanges, latest, subject) or _later_statement(
            exchanges, _subject(index, subject, latest.time)
        )
        if card is None or (turn := exchanges.turn(card.id)) is None:
            break
        reply = exchanges.reply_of(card, turn, "amendment") if len(turn.reply) <= SHORT_REPLY else []
        found.append([Quote(turn, "words", _said(index, turn).text, "amendment"), *reply])
        subject, latest = f"{subject} \n{found[-1][0].text[:SUBJECT_CHARS]}", turn
    if not isinstance(latest, Memory) and (memory := _later_memory(exchanges, _subject(index, subject, latest.time))):
        found.append([Quote(memory, None, memory.content, "amendment")])
    return [quote for each in found[-MOST_AMENDMENTS:] for quote in each]


def _dissent(exchanges: Exchanges, record: Memory | Turn | TurnCard, subject: str) -> TurnCard | None:
    """Return the turn that contradicted it straight away, which need not name what it is about."""
    index = exchanges.index
    if not isinstance(card := index.records[index.slot_of.get(record.id, 0)], TurnCard):
        return None
    before = card
    for later in islice(index.threads.walk(card, 1), DISSENT_WITHIN):
        marks = index.marks_of(later)
        if later.parent not in ("", before.id) or not exchanges.visible.may_quote(later):
            break  # what it answers has been forgotten
        is_next = before is card
        gives_value = Mark.VALUE in marks and Mark.FOLLOWS in marks and cues.has("value", cues.plain(subject))
        if Mark.DISSENTS in marks and ((is_next and Mark.TELLS in marks) or gives_value):
            return later
        # "Went and counted, 163" has no cue at all: only another value, and hardly a subject of its own.
        if gives_value and (is_next or Mark.CHANGES in marks) and (turn := exchanges.turn(later.id)):
            said = rarity_of(word for word in content_words(turn.words) if not _is_value(word))
            after_rule = any(each.statement.kind == "rule" for each in index.standing_in(before))
            is_aside = Mark.CHANGES not in marks and (Mark.STANDS in marks or after_rule)
            if said < OWN_SUBJECT and len(turn.reply) <= OPENING_CHARS and not (is_aside or cues.asks(turn.words)):
                return later
        if Mark.FOLLOWS not in marks or Mark.VALUE in marks:  # a later value would amend this one
            break
        before = later
    return None


def _later_statement(exchanges: Exchanges, subject: Subject) -> TurnCard | None:
    """Return the newest statement on the same subject that has a cue of change, or another value."""
    index, scores = exchanges.index, {}
    for slots, has_cue in ((subject.cued_turns, True), (subject.other_turns, False)):
        cards = (card for slot in slots if isinstance(card := index.records[slot], TurnCard))
        for card in islice(filter(exchanges.visible.may_quote, cards), CANDIDATES):
            if card.id not in subject.scores and (turn := exchanges.turn(card.id)):
                subject.scores[card.id] = _match(subject.own_words, turn, _said(index, turn).words, has_cue=has_cue)
            scores[card] = subject.scores.get(card.id, 0)
    best = max(scores.values(), default=0)
    close = (card for card, score in scores.items() if score and score >= CLOSE * best)
    return max(close, key=lambda card: (card.time, card.id), default=None)


def _later_memory(exchanges: Exchanges, subject: Subject) -> Memory | None:
    """Return the newest saved memory that gives what a turn said another value."""
    holders = map(exchanges.index.records.__getitem__, subject.memories)
    visible = (each for each in holders if isinstance(each, Memory) and exchanges.visible.may_quote_memory(each))
    found = []
    for memory in islice(visible, CANDIDATES):
        if memory.id not in subject.scores:
            subject.scores[memory.id] = _restates(subject.own_words, content_words(memory.content[:SUBJECT_CHARS]))
        found += [memory] * bool(subject.scores[memory.id])
    return max(found, key=lambda each: (each.time, each.id), default=None)


def _subject(index: Index, text: str, since: float) -> Subject:
    if (subject := (kept := _kept(index).subjects).get((text, since))) is None:
        own = _subject_words(text)
        words = sorted(_with_related(own).values(), key=lambda word: -word.rarity)[: 2 * SUBJECT_WORDS]
        topic = [word for word in own if not _is_value(word)]
        without_cue = max(SEVERAL_WORDS, SHARE_WITHOUT_CUE * rarity_of(topic))
        has_value = cues.has("value", cues.plain(text))
        subject = kept[text, since] = Subject(since, own, words, without_cue, topic if has_value else ())
    subject.catch_up(index)
    return subject


def _said(index: Index, turn: Turn) -> _Said:
    key = turn.id, hash(turn.words)
    if (said := (kept := _kept(index).turns).get(key)) is None:
        said = kept[key] = _Said(part := _changing_part(turn), content_words(part))
    return said


def _kept(index: Index) -> _Kept:
    return _KEPT_FOR.get(index) or _KEPT_FOR.setdefault(index, _Kept(LRUCache(KEPT), LRUCache(KEPT)))


def _match(old: Sequence[Word], turn: Turn, said: Sequence[Word], *, has_cue: bool) -> float:
    """Return the rarity that a later turn shares with the subject, or 0 if it does not amend it."""
    if not has_cue:
        return _restates(old, said)
    # The newer one may name its subject only in the reply.
    new = [*said, *content_words(turn.reply[:OPENING_CHARS] if len(turn.reply) <= SHORT_REPLY else "")]
    related = _with_related(old)
    shared = {word.term: related[word.term].rarity for word in new if word.term in related}
    total = sum(shared.values())
    names_subject = max(shared.values(), default=0) >= ONE_WORD or total >= SEVERAL_WORDS
    if not (names_subject and total >= SHARE_OF_CHANGE * rarity_of(said)) or _contrast(old, said):
        return 0
    if shared.keys().isdisjoint(word.term for word in old) and cues.has(
        "others_move", cues.plain(turn.words[:READ_CHARS])
    ):
        return 0  # "I moved" amends where they live, and "the teacher moved it" does not
    return total


def _restates(old: Sequence[Word], new: Sequence[Word]) -> float:
    """Return the rarity that two statements share if little but a value differs, or else 0."""
    old_terms, new_terms = {word.term for word in old}, {word.term for word in new}
    common = rarity_of(word for word in new if word.term in old_terms and not _is_value(word))
    if any(common < SHARE_WITHOUT_CUE * rarity_of(word for word in each if not _is_value(word)) for each in (old, new)):
        return 0
    differs = _has_value_not_in(old, new_terms) and _has_value_not_in(new, old_terms) and not _contrast(old, new)
    return common if differs else 0


def _changing_part(turn: Turn) -> str:
    """Return a short message whole, and of a longer one the person's own sentences that tell of a change."""
    if len(turn.words) <= SHORT_MESSAGE:
        return turn.words
    sentences = own_sentences(turn.words)
    changing = [each for each in sentences if cues.has("change", each.plain) or cues.has("dissent", each.plain)]
    parts = [turn.words[each.start : each.end].strip() for each in changing or sentences]
    return " … ".join(parts) or turn.words[:READ_CHARS]


def _subject_words(text: str) -> list[Word]:
    text = cues.remove("any_subject", text)
    words = [word for word in content_words(text) if word.rarity >= LEAST_RARITY or word.term in _related_words()]
    return sorted(words, key=lambda word: -word.rarity)[:SUBJECT_WORDS]


def _with_related(words: Iterable[Word]) -> dict[str, Word]:
    """Add the other ways to speak of the same subjects, by term."""
    own = {word.term: word for word in words}
    return {each.term: each for term in own for each in _related_words().get(term, ()) if each.term != term} | own


@cache
def _related_words() -> dict[str, list[Word]]:
    groups = [[word._replace(rarity=ONE_WORD) for word in content_words(words)] for words in cues.SUBJECTS]
    return {word.term: group for group in groups for word in group}


def _contrast(old: Iterable[Word], new: Iterable[Word]) -> bool:
    """Whether they are about different ones of a kind, as staging and production are."""
    terms = [{word.term for word in words} for words in (old, new)]
    for group in cues.CONTRASTS:
        first, second = ({name for name in group if not each.isdisjoint(_terms(name))} for each in terms)
        if first and second and first.isdisjoint(second):
            return True
    return False


@lru_cache(maxsize=256)
def _terms(names: str) -> frozenset[str]:
    return frozenset(word.term for word in content_words(names))


def _has_value_not_in(words: Iterable[Word], terms: set[str]) -> bool:
    return any(_is_value(word) and word.term not in terms for word in words)


@lru_cache(maxsize=4096)
def _is_value(word: Word) -> bool:
    is_name = word.typed[0].isupper() and word.rarity >= ONE_WORD
    is_code_or_number = word.form in (Form.IDENTIFIER, Form.PART) or word.term.isdigit()
    return is_name or is_code_or_number or cues.has("value", word.typed.lower())
