"""Later wins: finds what the person said afterwards that corrects, revokes or replaces something.

It is a guess, so both are shown, and nothing is withdrawn.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from itertools import islice

from gateway.core.records import Memory, Turn, TurnCard
from gateway.recall.exchanges import SHORT_REPLY, Exchanges
from gateway.recall.hits import Quote
from gateway.recall.keywords.index import shared_rarity
from gateway.recall.text import cues
from gateway.recall.text.content import Word, content_words, rarity_of
from gateway.recall.text.marks import SHORT_MESSAGE, Mark
from gateway.recall.text.speech import own_sentences
from gateway.recall.text.statements import OPENING_CHARS
from gateway.recall.text.terms import Trait
from gateway.recall.text.words import Form

MOST_AMENDMENTS = 2  # on one line
DISSENT_WITHIN = 3  # turns
SUBJECT_CHARS = 300  # of each quote
SUBJECT_WORDS = 16
LEAST_RARITY = 0.9  # of a word of the subject
MOST_TERMS = 50  # a longer message shares words with anything
MOST_HOLDERS = 2000  # of each word, so that the work does not grow with the store
CANDIDATES = 4  # that are read
ONE_WORD = 2.1  # the rarity at which one shared word names the subject
SEVERAL_WORDS = 2.8
OWN_SUBJECT = 8  # the rarity of a message that is about something by itself
SHARE_OF_CHANGE = 0.15  # of what the newer one says
SHARE_WITHOUT_CUE = 0.5  # of each, where nothing but the value differs
CLOSE = 0.6  # of the best match; among those, the newest counts


def amendments(exchanges: Exchanges, quotes: Sequence[Quote]) -> list[Quote]:
    """Return the quotes of what amended these, and of what amended that in turn."""
    found: list[list[Quote]] = []
    subject = " \n".join(quote.text[:SUBJECT_CHARS] for quote in quotes)
    latest = quotes[-1].record
    while len(found) <= MOST_AMENDMENTS:
        card = _dissent(exchanges, latest, subject) or _later_statement(exchanges, latest, subject)
        if card is None or (turn := exchanges.turn(card.id)) is None:
            break
        reply = exchanges.reply_of(card, turn, "amendment") if len(turn.reply) <= SHORT_REPLY else []
        found.append([Quote(turn, "words", _changing_part(turn), "amendment"), *reply])
        subject, latest = f"{subject} \n{found[-1][0].text[:SUBJECT_CHARS]}", turn
    if memory := _later_memory(exchanges, latest, subject):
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


def _later_statement(exchanges: Exchanges, record: Memory | Turn | TurnCard, subject: str) -> TurnCard | None:
    """Return the newest statement on the same subject that has a cue of change, or another value."""
    old = _subject_words(subject)
    scores = {}
    for card in _candidates(exchanges, record.time, old):
        if turn := exchanges.turn(card.id):
            scores[card] = _match(old, turn, has_cue=bool(exchanges.index.marks_of(card) & _CUED))
    best = max(scores.values(), default=0)
    close = (card for card, score in scores.items() if score and score >= CLOSE * best)
    return max(close, key=lambda card: (card.time, card.id), default=None)


def _later_memory(exchanges: Exchanges, record: Memory | Turn | TurnCard, subject: str) -> Memory | None:
    """Return the newest saved memory that gives what a turn said another value."""
    index = exchanges.index
    if isinstance(record, Memory) or not index.memories or not cues.has("value", cues.plain(subject)):
        return None
    old = _subject_words(subject)
    slots = index.holders([word for word in old if not _is_value(word)], newest=MOST_HOLDERS).slots
    slots = slots[(index.columns.traits[slots] & Trait.MEMORY.value != 0) & (index.columns.time[slots] > record.time)]
    holders = (index.records[slot] for slot, shared in Counter(slots.tolist()).most_common() if shared > 1)
    visible = (each for each in holders if isinstance(each, Memory) and exchanges.visible.may_quote_memory(each))
    found = (
        each for each in islice(visible, CANDIDATES) if _restates(old, content_words(each.content[:SUBJECT_CHARS]))
    )
    return max(found, key=lambda each: (each.time, each.id), default=None)


def _candidates(exchanges: Exchanges, since: float, old: Sequence[Word]) -> list[TurnCard]:
    """Return the few later turns that share the most with the subject, from the index alone."""
    index, columns = exchanges.index, exchanges.index.columns
    words = sorted(_with_related(old).values(), key=lambda word: -word.rarity)[: 2 * SUBJECT_WORDS]
    found = index.holders(words, newest=MOST_HOLDERS)
    found = found.only(columns.length.take(found.slots) <= MOST_TERMS)
    marks, is_reply = columns.marks.take(found.slots), found.slots & 1 == 1
    may_amend = (marks & _CUED.value != 0) | ((marks & Mark.TELLS.value != 0) & ~is_reply)
    turns, shared = shared_rarity(found.only(may_amend & (columns.time.take(found.slots) > since)), words)
    without_cue = max(SEVERAL_WORDS, SHARE_WITHOUT_CUE * rarity_of(word for word in old if not _is_value(word)))
    is_likely = (shared >= ONE_WORD) & (columns.marks.take(turns) & _CUED.value != 0)
    likely, restated = turns[is_likely], turns[(shared >= without_cue) & ~is_likely]
    # Apart, so that however often the old value was said again, it does not crowd out the change.
    groups = (index.cards_by(likely, shared[is_likely]), index.cards_by(restated))
    return [card for group in groups for card in islice(filter(exchanges.visible.may_quote, group), CANDIDATES)]


def _match(old: Sequence[Word], turn: Turn, *, has_cue: bool) -> float:
    """Return the rarity that a later turn shares with the subject, or 0 if it does not amend it."""
    said = content_words(_changing_part(turn))
    if not has_cue:
        return _restates(old, said)
    if _contrast(old, said):
        return 0
    # The newer one may name its subject only in the reply.
    new = [*said, *content_words(turn.reply[:OPENING_CHARS] if len(turn.reply) <= SHORT_REPLY else "")]
    related = _with_related(old)
    shared = {word.term: related[word.term].rarity for word in new if word.term in related}
    if shared.keys().isdisjoint(word.term for word in old) and cues.has("others_move", cues.plain(turn.words)):
        return 0  # "I moved" amends where they live, and "the teacher moved it" does not
    total = sum(shared.values())
    names_subject = max(shared.values(), default=0) >= ONE_WORD or total >= SEVERAL_WORDS
    return total if names_subject and total >= SHARE_OF_CHANGE * rarity_of(said) else 0


def _restates(old: Sequence[Word], new: Sequence[Word]) -> float:
    """Return the rarity that two statements share if little but a value differs, or else 0."""
    old_terms, new_terms = {word.term for word in old}, {word.term for word in new}
    differs = _has_value_not_in(old, new_terms) and _has_value_not_in(new, old_terms) and not _contrast(old, new)
    common = rarity_of(word for word in new if word.term in old_terms and not _is_value(word))
    most = max(rarity_of(word for word in each if not _is_value(word)) for each in (old, new))
    return common if differs and common >= SHARE_WITHOUT_CUE * most else 0


def _changing_part(turn: Turn) -> str:
    """Return a short message whole, and of a longer one the person's own sentences that tell of a change."""
    if len(turn.words) <= SHORT_MESSAGE:
        return turn.words
    sentences = own_sentences(turn.words)
    changing = [each for each in sentences if cues.has("change", each.plain) or cues.has("dissent", each.plain)]
    return " … ".join(turn.words[each.start : each.end].strip() for each in changing or sentences) or turn.words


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


def _is_value(word: Word) -> bool:
    is_name = word.typed[0].isupper() and word.rarity >= ONE_WORD
    is_code_or_number = word.form in (Form.IDENTIFIER, Form.PART) or word.term.isdigit()
    return is_name or is_code_or_number or cues.has("value", word.typed.lower())


_CUED = Mark.CHANGES | Mark.DISSENTS
