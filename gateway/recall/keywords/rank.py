"""Scores the messages that share words with a search: BM25, weighted by rarity and by who spoke when."""

import math
from dataclasses import dataclass
from itertools import compress, pairwise

import numpy as np
from numpy.typing import NDArray

from gateway.recall.keywords.index import Index
from gateway.recall.keywords.postings import Flags, Floats, Holders, Slots
from gateway.recall.keywords.visibility import VisibilityFilter
from gateway.recall.query.searches import Search
from gateway.recall.text.content import Word
from gateway.recall.text.cues import Stance
from gateway.recall.text.terms import COUNT, STATED, Trait, speaker_key
from gateway.recall.text.words import Form, key_of

SHORTLIST = 20
SATURATION = 0.9  # BM25's k1
LENGTH_EFFECT = 0.35  # BM25's b
CHARACTER_WEIGHT = 0.3  # one character of a Chinese or Japanese word, beside the whole word
FROM_QUESTION = 0.9  # what an answer inherits of a word in its question
FROM_LAST = 0.4  # what a person's message inherits from their last: "I had a bad day", and then why
CONTINUED = 6  # of the best matches, how many are followed in that way
SAYS_SOMETHING = 4  # terms
LOWER_CASE_NAME = 2.5  # the rarity from which a word may name a speaker: "nora", but not "max"
ECHOED = 0.4  # of the rarity that a reply shares with the search

SELF_STATEMENT = 1.3  # a word that the person used of themself, when they now ask about themself
MEMORY = 1.3
OTHER_VOICE = 0.6  # the assistant's words, or the person's when they ask what the assistant said
QUESTION = 0.85
NAMED_SPEAKER = 1.8
NO_SPEAKER = 0.4  # a turn with an assistant, when the search names someone from an imported chat
NAMED_PERIOD = 3.0


@dataclass(frozen=True, slots=True, kw_only=True)
class Ranking:
    """The shortlist for one search, in no order. Each table has a row for a message and a column for a word."""

    search: Search
    words: list[Word]  # the search's, without speakers' names
    rarities: Floats
    recalling: bool  # the search is about the past of the person, or of a speaker whom it names
    slots: Slots
    scores: Floats
    in_period: Flags
    holds: Flags
    matches: Flags  # it holds the word, or a message that it follows from does
    states: Flags  # its writer used the word of themself

    def words_at(self, row: int) -> tuple[Word, ...]:
        return tuple(compress(self.words, self.matches[row].tolist()))


def rank(index: Index, search: Search, visible: VisibilityFilter, count: int) -> Ranking:
    """Score the messages for one search, and keep enough of the best to fill `count` places."""
    columns = index.columns
    words, spoke = _set_speakers_apart(index, search, visible)
    searched = words + _characters(words)
    found = visible.filter(index.holders(searched))
    gains = _gains(index, search, visible, searched, found)
    base = _base_scores(index, search)
    total = np.zeros(len(index.records), np.float32) if base is None else base.copy()
    np.add.at(total, found.slots, gains)

    slots = (total > 0).nonzero()[0]
    scores = total.take(slots) * _priors(index, search, spoke, slots)
    best = visible.best(slots, scores, max(SHORTLIST, 3 * count))
    # A memory needs less evidence than a turn, so turns that the gate will refuse must not push it out.
    memories = (columns.traits.take(slots) & Trait.MEMORY.value != 0).nonzero()[0]
    best += visible.best(slots[memories], scores[memories], count)
    recalling = search.stance is Stance.RECALLING or (spoke is not None and search.is_question)
    slots = _with_followers(index, visible, best, recalling)

    gained, own, tallies = _gains_in_context(index, slots, found, gains, recalling)
    scores = (gained.sum(axis=0) + (0 if base is None else base[slots])) * _priors(index, search, spoke, slots)
    ranking = Ranking(
        search=search,
        words=words,
        rarities=np.array([word.rarity for word in words], np.float32),
        recalling=recalling,
        slots=slots,
        scores=scores,
        in_period=search.period.holds(columns.time[slots]) if search.period else np.zeros(len(slots), np.bool_),
        holds=own[: len(words)].T > 0,
        matches=gained[: len(words)].T > 0,
        states=tallies[: len(words)].T >= STATED,
    )
    if not search.of_assistant:
        _put_statements_before_echoes(index, ranking)
    return ranking


def _with_followers(index: Index, visible: VisibilityFilter, best: list[int], recalling: bool) -> Slots:
    """Adds what may share no word with the search and still answer it."""
    after = index.columns.after
    followers = [after.item(slot) for slot in best if index.has(slot, Trait.ASKS)]
    if recalling:
        followers += after[after[best[:CONTINUED]]].tolist()
    return np.array(sorted({*best, *filter(visible.allows, followers)}), np.int64)


def _gains_in_context(
    index: Index, slots: Slots, found: Holders, gains: Floats, recalling: bool
) -> tuple[Floats, Floats, NDArray[np.uint8]]:
    """By word and slot: the gain with what earlier messages pass on, the gain without, and the tally."""
    columns, size = index.columns, len(slots)
    before = columns.before[slots]
    table, tallies = _look_up(np.concatenate([slots, before, columns.before[before]]), found, gains)
    own, in_question, in_last = table[:, :size], table[:, size : 2 * size], table[:, 2 * size :]
    answers = columns.traits[before] & Trait.ASKS.value != 0
    gained = np.maximum(own, in_question * answers * FROM_QUESTION)
    if recalling:
        by_person = columns.traits[slots] & Trait.BY_PERSON.value != 0
        goes_on = by_person & (columns.length[slots] >= SAYS_SOMETHING)
        gained = np.maximum(gained, in_last * goes_on * FROM_LAST)
    return gained, own, tallies[:, :size]


def _put_statements_before_echoes(index: Index, ranking: Ranking) -> None:
    """Rank a statement above the reply that echoes it, often in more of the words that a question will use."""
    slots, scores = ranking.slots.tolist(), ranking.scores
    for row, (said, reply) in enumerate(pairwise(slots)):
        if reply == said + 1 and index.is_statement(said) and not index.has(reply, Trait.BY_PERSON):
            in_reply = ranking.rarities * ranking.holds[row + 1]
            if in_reply @ ranking.holds[row] > ECHOED * in_reply.sum():
                scores[row] = max(scores[row], 1.01 * scores[row + 1])


def _set_speakers_apart(index: Index, search: Search, visible: VisibilityFilter) -> tuple[list[Word], Flags | None]:
    """Take speakers' names out of the words, and flag their messages. As keywords they would find greetings."""
    if not index.has_speakers:
        return list(search.words), None
    words, spoke = [], None
    by_name = visible.filter(index.holders_of_keys([speaker_key(word.term) for word in search.words]))
    for word, slots in zip(search.words, by_name.by_term(), strict=True):
        may_be_name = word.typed[0].isupper() or word.rarity >= LOWER_CASE_NAME
        if may_be_name and len(slots):
            spoke = np.zeros(len(index.records), np.bool_) if spoke is None else spoke
            spoke[slots] = True
        else:
            words.append(word)
    return words or list(search.words), spoke


def _characters(words: list[Word]) -> list[Word]:
    return [
        Word(character, word.typed, word.rarity * CHARACTER_WEIGHT, (key_of(character),), Form.RUN)
        for word in words
        if word.form is Form.RUN and len(word.term) > 1
        for character in word.term
    ]


def _gains(index: Index, search: Search, visible: VisibilityFilter, words: list[Word], found: Holders) -> Floats:
    """What each word adds to the score of each message that holds it."""
    average_length = max(1, visible.terms.total()) / max(1, visible.messages)
    gains = (found.tallies & COUNT).astype(np.float32)  # the counts, to begin with
    damping = index.columns.length.take(found.slots)
    damping *= SATURATION * LENGTH_EFFECT / average_length
    damping += gains + SATURATION * (1 - LENGTH_EFFECT)
    for word, span in zip(words, found.spans, strict=True):
        held_by = span.stop - span.start
        gains[span] *= (
            word.rarity * math.log(1 + (visible.messages - held_by + 0.5) / (held_by + 0.5)) * (SATURATION + 1)
        )
    gains /= damping
    if search.stance is not Stance.IMPERSONAL and not search.of_assistant:
        gains[(found.tallies >= STATED).nonzero()[0]] *= SELF_STATEMENT
    return gains


def _base_scores(index: Index, search: Search) -> Floats | None:
    """Given a time and no subject, whatever was said then will do, the longest first."""
    if not (search.period and search.stance is Stance.RECALLING and search.is_vague):
        return None
    size = len(index.records)
    slots = search.period.holds(index.columns.time[:size]).nonzero()[0]
    base = np.zeros(size, np.float32)
    base[slots] = 1 + np.minimum(index.columns.length[slots], 30) / 30
    return base


def _priors(index: Index, search: Search, spoke: Flags | None, slots: Slots) -> Floats:
    priors = _PRIORS[search.of_assistant].take(index.columns.traits.take(slots))
    if spoke is not None:
        priors[spoke[slots]] *= NAMED_SPEAKER
        priors[index.columns.traits[slots] & (Trait.NAMED_SPEAKER | Trait.MEMORY).value == 0] *= NO_SPEAKER
    if search.period:
        priors[search.period.holds(index.columns.time[slots])] *= NAMED_PERIOD
    return priors


def _prior(traits: Trait, of_assistant: bool) -> float:
    if Trait.MEMORY in traits:
        return MEMORY
    voice = OTHER_VOICE if (Trait.BY_PERSON in traits) == of_assistant else 1
    return voice * (QUESTION if Trait.ASKS in traits else 1)


_PRIORS = [
    np.array([_prior(Trait(traits), of_assistant) for traits in range(1 << len(Trait))], np.float32)
    for of_assistant in (False, True)
]


def _look_up(slots: Slots, found: Holders, gains: Floats) -> tuple[Floats, NDArray[np.uint8]]:
    """Gains and tallies, with a row for each word and a column for each slot."""
    spans = found.spans
    if not len(found.slots):
        return np.zeros((len(spans), len(slots)), np.float32), np.zeros((len(spans), len(slots)), np.uint8)
    edges = np.array(found.edges)[:, np.newaxis]
    at = np.array([found.slots[span].searchsorted(slots) for span in spans]) + edges[:-1]
    holds = (at < edges[1:]) & (found.slots.take(at, mode="clip") == slots)
    return gains.take(at, mode="clip") * holds, found.tallies.take(at, mode="clip") * holds
