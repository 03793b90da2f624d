"""Orders the messages that share words with an ask: BM25, weighted by general rarity and by who said it when."""

import math
from dataclasses import dataclass
from itertools import compress

import numpy as np

from gateway.recall.asks import Ask
from gateway.recall.content import Word
from gateway.recall.cues import Stance
from gateway.recall.index import Index
from gateway.recall.postings import Flags, Floats, Holders, Slots
from gateway.recall.sight import Sight
from gateway.recall.terms import Trait, speaker_key
from gateway.recall.words import Form, key_of

SHORTLIST = 16
SATURATION = 0.9  # BM25's k1
LENGTH_EFFECT = 0.35  # BM25's b
IDF_POWER = 1.0
CHARACTER_WEIGHT = 0.3  # one character of a Chinese or Japanese word, beside the whole word
FROM_QUESTION = 0.8  # what an answer inherits of a word in its question

MEMORY = 1.3
OTHER_VOICE = 0.7  # the assistant's words, or the person's when they ask what the assistant said
QUESTION = 0.85
NAMED_SPEAKER = 1.8
NAMED_PERIOD = 3.0


@dataclass(slots=True)
class Match:
    slot: int
    score: float
    words: tuple[Word, ...]  # that it holds, or that the question which it answers holds
    own_words: tuple[Word, ...]
    in_period: bool


@dataclass(frozen=True, slots=True)
class Ranking:
    ask: Ask
    words: list[Word]  # the ask's, without speakers' names
    names_speaker: bool
    matches: list[Match]


def rank(index: Index, ask: Ask, sight: Sight, count: int) -> Ranking:
    """A shortlist with room to fill `count` places, in no order."""
    words, spoke = _set_speakers_apart(index, ask, sight)
    searched = words + _characters(words)
    found = [sight.filter(holders) for holders in index.holders(searched)]
    gains = [_gains(index, sight, word, holders) for word, holders in zip(searched, found, strict=True)]
    total = np.zeros(len(index.records), np.float32)
    for holders, gain in zip(found, gains, strict=True):
        np.add.at(total, holders.slots, gain)
    base = _base_scores(index, ask, sight)
    if base is not None:
        total += base

    slots = (total > 0).nonzero()[0]
    best = sight.best(slots, total.take(slots) * _priors(index, ask, spoke, slots), max(SHORTLIST, 3 * count))
    columns = index.columns
    answers = [columns.after.item(slot) for slot in best if columns.traits.item(slot) & Trait.ASKS.value]
    slots = np.array(sorted({*best, *filter(sight.allows, answers)}), np.int64)

    before = columns.before[slots]
    both = _gains_at(np.concatenate([slots, before]), found, gains)
    own = both[:, : len(slots)]
    inherited = both[:, len(slots) :] * (columns.traits[before] & Trait.ASKS.value != 0)
    gained = np.maximum(own, FROM_QUESTION * inherited)
    scores = (gained.sum(axis=0) + (0 if base is None else base[slots])) * _priors(index, ask, spoke, slots)
    in_period = ask.period.holds(columns.time[slots]) if ask.period else np.zeros(len(slots), np.bool_)
    rows = zip(
        slots.tolist(),
        scores.tolist(),
        _held(words, gained),
        _held(words, own),
        in_period.tolist(),
        strict=True,
    )
    return Ranking(ask, words, spoke is not None, [Match(*row) for row in rows])


def _set_speakers_apart(index: Index, ask: Ask, sight: Sight) -> tuple[list[Word], Flags | None]:
    """A speaker's name says whose messages to prefer. As a keyword it would find those that greet them."""
    if not index.has_speakers:
        return list(ask.words), None
    words, spoke = [], None
    by_name = index.holders_of_keys([speaker_key(word.term) for word in ask.words])
    for word, holders in zip(ask.words, by_name, strict=True):
        if len(holders.slots) and len(slots := sight.filter(holders).slots):
            spoke = np.zeros(len(index.records), np.bool_) if spoke is None else spoke
            spoke[slots] = True
        else:
            words.append(word)
    return words, spoke


def _characters(words: list[Word]) -> list[Word]:
    return [
        Word(character, word.typed, word.rarity * CHARACTER_WEIGHT, (key_of(character),), Form.RUN)
        for word in words
        if word.form is Form.RUN and len(word.term) > 1
        for character in word.term
    ]


def _gains(index: Index, sight: Sight, word: Word, holders: Holders) -> Floats:
    held_by = len(holders.slots)
    idf = math.log(1 + (sight.messages - held_by + 0.5) / (held_by + 0.5))
    average_length = max(1, sight.terms.total()) / max(1, sight.messages)
    counts = holders.counts.astype(np.float32)
    damping = index.columns.length.take(holders.slots) * (SATURATION * LENGTH_EFFECT / average_length)
    damping += counts + SATURATION * (1 - LENGTH_EFFECT)
    return counts * (word.rarity * idf**IDF_POWER * (SATURATION + 1)) / damping


def _base_scores(index: Index, ask: Ask, sight: Sight) -> Floats | None:
    """ "What did we do yesterday?" has a time and no subject: whatever was said then will do, longest first."""
    if not (ask.period and ask.stance is Stance.RECALLING and ask.is_vague):
        return None
    size = len(index.records)
    slots = ask.period.holds(index.columns.time[:size]).nonzero()[0]
    base = np.zeros(size, np.float32)
    base[slots] = 1 + np.minimum(index.columns.length[slots], 30) / 30
    return base


def _priors(index: Index, ask: Ask, spoke: Flags | None, slots: Slots) -> Floats:
    priors = _PRIORS[ask.of_assistant].take(index.columns.traits.take(slots))
    if spoke is not None:
        priors[spoke[slots]] *= NAMED_SPEAKER
    if ask.period:
        priors[ask.period.holds(index.columns.time[slots])] *= NAMED_PERIOD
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


def _gains_at(slots: Slots, found: list[Holders], gains: list[Floats]) -> Floats:
    """A row for each word and a column for each slot."""
    table = np.zeros((len(found), len(slots)), np.float32)
    for row, holders in enumerate(found):
        if len(holders.slots):
            at = holders.slots.searchsorted(slots)
            table[row] = gains[row].take(at, mode="clip") * (holders.slots.take(at, mode="clip") == slots)
    return table


def _held(words: list[Word], table: Floats) -> list[tuple[Word, ...]]:
    return [tuple(compress(words, column)) for column in table[: len(words)].T.tolist()]
