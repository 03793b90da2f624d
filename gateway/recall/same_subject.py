"""Weighs the evidence that a later statement gives an earlier one's subject another value.

The weights are in points of rarity. They come from a logistic regression on model-written changes against pairs of
unrelated turns, rounded, and adjusted on `benchmarks/daily/tuning/`.
"""

import math
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from gateway.recall.text import cues
from gateway.recall.text.content import Word, content_words
from gateway.recall.text.marks import BRIEF_REPLY
from gateway.recall.text.statements import WORKED_REPLY
from gateway.recall.text.words import Form

MOST_WORDS = 16  # of each side of a subject
LEAST_RARITY = 0.9  # of such a word
NAME = 2.1  # the rarity of a name, and of another word for the same subject

# What is left of a word's rarity where only a reply has it. A brief one restates, and a longer one wanders.
IN_BRIEF_REPLY = 0.75
IN_LONGER_REPLY = 0.45
FURTHER_WORDS = 0.65  # the second and the third that they share
CUE = 0.65  # the later one has a word of change
OTHER_NUMBER = 0.6  # each has a number or a day that the other lacks
WAS_TOLD = 0.85  # the earlier one states something, and does not only ask
LENGTH = 1.5  # for each tenfold in the earlier one's words
TERSE_WORDS = 10
LATER_LENGTH = 4  # for each tenfold of those in the later one
CHAT = 1.8  # it is not terse, and got a long reply


class Said(NamedTuple):
    """The person's words and those of the reply."""

    own: Sequence[Word]
    replied: Sequence[Word] = ()
    reply_chars: int = 0

    def weights(self) -> dict[str, float]:
        """Return the share of its rarity that each term counts with."""
        in_reply = IN_BRIEF_REPLY if self.reply_chars <= BRIEF_REPLY else IN_LONGER_REPLY
        return {word.term: in_reply for word in self.replied} | {word.term: 1 for word in self.own}

    def stated(self) -> Sequence[Word]:
        """Return the words that can hold its value: a brief reply may be all that names it."""
        return [*self.own, *self.replied] if self.reply_chars <= BRIEF_REPLY else self.own


class Earlier(NamedTuple):
    """The statement that may have been changed."""

    said: Said
    words: list[Word]  # to look for, each with what it weighs in place of its rarity
    prior: float  # the evidence that does not depend on the later one

    @classmethod
    def of(cls, own: str, reply: str, reply_chars: int, tells: bool) -> "Earlier":
        said = Said(_subject_words(own), _subject_words(reply), reply_chars)
        weights = said.weights()
        related = [each for word in said.own for each in _related_words().get(word.term, ())]
        words = {
            each.term: each._replace(rarity=each.rarity * weights.get(each.term, 1))
            for each in (*related, *said.replied, *said.own)
        }
        return cls(said, list(words.values()), WAS_TOLD * tells - LENGTH * math.log10(1 + len(said.own)))

    def evidence(self, later: Said, *, has_cue: bool, is_others_move: bool = False) -> float:
        """Weigh a later statement. Without a cue of change, each must have a value that the other lacks."""
        old, weights = self.said.stated(), later.weights()
        old_terms, new_terms = self.said.weights().keys(), {word.term for word in later.own}
        shared = sorted((word.rarity * weights.get(word.term, 0) for word in self.words), reverse=True)
        dropped = [word for word in old if word.term not in new_terms and is_value(word)]
        added = [word for word in later.own if word.term not in old_terms and is_value(word)]
        if not (has_cue or (dropped and added)) or _contrast(old, later.own):
            return -math.inf
        if is_others_move and old_terms.isdisjoint(weights):
            return -math.inf  # "I moved" amends where they live, and "the teacher moved it" does not
        evidence = self.prior + sum(shared[:1]) + FURTHER_WORDS * sum(shared[1:3]) + CUE * has_cue
        evidence += OTHER_NUMBER * (any(map(is_number, dropped)) and any(map(is_number, added)))
        if len(later.own) > TERSE_WORDS:
            evidence -= LATER_LENGTH * math.log10(len(later.own) / TERSE_WORDS)
            evidence -= CHAT * (later.reply_chars > WORKED_REPLY)
        return evidence


def is_value(word: Word) -> bool:
    is_name = word.typed[0].isupper() and word.rarity >= NAME
    return is_name or word.form in (Form.IDENTIFIER, Form.PART) or is_number(word)


@lru_cache(maxsize=4096)
def is_number(word: Word) -> bool:
    """Whether it is a number, a day or a month."""
    return word.term.isdigit() or cues.has("value", word.typed.lower())


def _subject_words(text: str) -> list[Word]:
    text = cues.remove("any_subject", text)
    words = [word for word in content_words(text) if word.rarity >= LEAST_RARITY or word.term in _related_words()]
    return sorted(words, key=lambda word: -word.rarity)[:MOST_WORDS]


@cache
def _related_words() -> dict[str, list[Word]]:
    """Return the other ways to speak of the same subject, by term."""
    groups = [[word._replace(rarity=NAME) for word in content_words(words)] for words in cues.SUBJECTS]
    return {word.term: group for group in groups for word in group}


def _contrast(old: Iterable[Word], new: Iterable[Word]) -> bool:
    """Whether they are about different ones of a kind, as staging and production are."""
    first, second = ({_kinds()[word.term] for word in words if word.term in _kinds()} for words in (old, new))
    agreed = {kind for kind, _ in first & second}
    return not ({kind for kind, _ in first} & {kind for kind, _ in second}) <= agreed


@cache
def _kinds() -> dict[str, tuple[int, str]]:
    """Return, by term, its group among the contrasts and its entry there."""
    entries = ((kind, names) for kind, group in enumerate(cues.CONTRASTS) for names in group)
    return {word.term: entry for entry in entries for word in content_words(entry[1])}
