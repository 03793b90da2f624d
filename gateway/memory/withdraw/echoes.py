"""Whether a text gives away another that its writer had seen. The links in links.py say who had."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple, Self

import regex

from gateway.core.pacing import paced
from gateway.memory.withdraw.claims import STATED, Claim, passages, plain, sentences
from gateway.memory.withdraw.erase_filter import fold
from gateway.recall.text.content import Word, content_words
from gateway.recall.text.rarity import UNKNOWN, rarities
from gateway.recall.text.words import Form

RARE_NAME = 2.8  # "Marsh" and "Lisbon", and not "Friday" or "Anna"
PLAIN_WORD = 2.2  # "Understood." and "收到。" are commoner
OWN_WORDING = 2.5  # an assistant's sentence without a word this rare may be a stock phrase
BARE_ANSWER = 80  # characters
SHORT_REPLY = 600

_DIGITS = regex.compile(r"\d+")
_GROUPED_DIGITS = regex.compile(r"\d+(?:[ -]\d+)+")
_YEAR = regex.compile(r"(?:19|20)\d\d")
_NAME = regex.compile(r"(?<=[\p{Ll},:] |\b(?:Dr|Mr|Mrs|Ms)\. )\p{Lu}\p{L}+")


class Strength(IntEnum):
    WEAK = 1  # it may be chance
    WORD = 2  # a rare word or name
    COPY = 3  # a sentence or a number


class Echo(NamedTuple):
    strength: Strength
    reason: str


class Clue(NamedTuple):
    """A number or a word that gives its text away."""

    typed: str
    is_name: bool  # or a number
    by_assistant: bool
    strength: Strength
    is_unique: bool  # no dictionary has it, so it counts in a person's own words too


IsCommon = Callable[[Clue], bool]  # whether the store has it so often that it tells nothing


@dataclass(frozen=True, slots=True)
class Wording:
    """The parts of a text by which a repeat of it is known."""

    numbers: dict[str, Clue]  # by their digits
    words: dict[str, Clue]  # by term
    said: frozenset[str]  # the person's words, as typed
    claims: tuple[Claim, ...]  # its sentences

    @classmethod
    def of(cls, said: str, replied: str = "", truth: str = "") -> Self:
        """`said` is a person's words or a memory. What `truth` holds too is still true, and gives nothing away."""
        numbers, words = {}, {}
        true_numbers, true_terms = _numbers(truth), {word.term for word in content_words(truth)}
        for text, by_assistant in ((replied, True), (said, False)):
            for digits in _numbers(text) - true_numbers:
                numbers[digits] = Clue(digits, True, by_assistant, Strength.COPY, True)
            names = set(_NAME.findall(text))
            for word in _whole_words(text):
                if word.term not in true_terms and (clue := _clue(word, word.typed in names, by_assistant)):
                    words[word.term] = clue
        own = (Claim.of(each, truth) for each in paced(sentences(said)))
        stock_or_not = (Claim.of(each, truth) for each in paced(sentences(replied)))
        claims = (*own, *(each for each in stock_or_not if each.is_telling and max(each.terms.values()) >= OWN_WORDING))
        typed = frozenset(fold(word.typed) for word in _whole_words(said) if word.term not in true_terms)
        return cls(numbers, words, typed, tuple(each for each in claims if each.outdated and each.terms))

    def echo_in(self, words: str, reply: str, is_common: IsCommon) -> Echo | None:
        """Return the strongest sign that a turn repeats this text. For a memory, pass its content as `reply`."""
        both = f"{words}\n{reply}"
        for digits in sorted(_numbers(both) & self.numbers.keys()) if self.numbers else ():
            if not is_common(self.numbers[digits]):
                return Echo(Strength.COPY, f"holds its number {digits}")
        echoes = (
            *self._sentences_in(words, reply),
            *self._words_in(words, reply, is_common),
            self._answer(words, reply),
        )
        return max(filter(None, echoes), default=None)

    def _sentences_in(self, words: str, reply: str) -> Iterable[Echo]:
        both = plain(f"{words}\n{reply}")
        for claim in (each for each in self.claims if each.may_be_in(both)):
            if len(claim.terms) > 1 and fold(claim.text).rstrip(".!?。") in fold(reply):
                yield Echo(Strength.COPY, "quotes it")
            elif claim.text.endswith(("?", "？")):  # it states nothing, and anyone may ask or answer it again
                continue
            # With another number, the same words are another fact.
            elif claim.is_telling and claim.stated_in(words, reply) and _numbers(claim.text) <= _numbers(both):
                yield Echo(Strength.COPY, "repeats a sentence of it")
            elif any(
                claim.held_by(each, STATED) and len(claim.terms.keys() & each) > 1 for each in passages(reply, claim)
            ):
                yield Echo(Strength.WEAK, "uses several of its words")

    def _words_in(self, words: str, reply: str, is_common: IsCommon) -> Iterable[Echo]:
        """A word in the question explains the same word in the reply, unless nobody would use it by chance."""
        folded = fold(f"{words}\n{reply}")
        if not any(fold(clue.typed) in folded for clue in self.words.values()):
            return
        asked, answered = ({word.term for word in _whole_words(text)} for text in (words, reply))
        for term in (asked | answered) & self.words.keys():
            clue = self.words[term]
            is_slip = term not in asked and (clue.strength > Strength.WEAK or len(reply) < SHORT_REPLY)
            if (is_slip or clue.is_unique) and not is_common(clue):
                yield Echo(clue.strength, f"holds its word {clue.typed!r}")

    def _answer(self, words: str, reply: str) -> Echo | None:
        """A bare answer, such as "Anna." or "731", that is made of this text's words and not of the question's."""
        if len(reply) > BARE_ANSWER:
            return None
        asked = {word.term for word in content_words(words)}
        fresh = [word for word in _whole_words(reply) if word.term not in asked]
        if not fresh or any(fold(word.typed) not in self.said for word in fresh):
            return None
        is_telling = any(word.rarity >= PLAIN_WORD or (word.typed.isdigit() and len(word.typed) > 2) for word in fresh)
        if is_telling or any(word.term in self.words for word in fresh):
            return Echo(Strength.WORD, "answers with its words")
        return Echo(Strength.WEAK, "may answer with its words") if words.rstrip().endswith(("?", "？")) else None


def _clue(word: Word, is_name: bool, by_assistant: bool) -> Clue | None:
    is_rare = word.rarity >= UNKNOWN
    is_coined = is_rare and word.form is not Form.RUN and word.term not in rarities("en")
    is_unique = is_coined and (word.typed[0].isupper() or "@" in word.typed)
    if word.typed.isdigit():
        return None
    if is_unique or (is_name and word.rarity >= RARE_NAME) or (is_rare and not by_assistant):
        return Clue(word.typed, is_name or is_unique, by_assistant, Strength.WORD, is_unique)
    if not by_assistant and (is_name or word.rarity >= RARE_NAME):
        return Clue(word.typed, is_name, by_assistant, Strength.WEAK, False)
    return None


def _whole_words(text: str) -> list[Word]:
    return [word for word in content_words(text) if word.form is not Form.PART]


def _numbers(text: str) -> set[str]:
    """Return the runs of digits that may identify something, also those written in groups. No years or round sums."""
    text = fold(text)
    runs = (*_DIGITS.findall(text), *("".join(_DIGITS.findall(each)) for each in _GROUPED_DIGITS.findall(text)))
    return {
        run
        for run in runs
        if len(run) > 3 and not run.endswith("00" if len(run) < 6 else "0000") and not _YEAR.fullmatch(run)
    }
