"""Whether a memory or a turn states a claim. Sharing a word or two with it is not enough."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import chain, pairwise

from gateway.core.records import Memory
from gateway.core.text import nfkc
from gateway.recall.text import cues
from gateway.recall.text.english import OTHER_FORMS
from gateway.recall.text.terms import content_terms
from gateway.recall.text.words import fold

Terms = Mapping[str, float]

SURE = 0.8  # of a claim's terms, by rarity, that a memory must hold
STATED = 0.7  # that two sentences of a turn must hold; people word things more freely
NEAR = 0.4
MAINLY = 0.5  # of a memory's own terms that the claim must cover, or other facts would go with it
TELLING = 4.5  # the summed rarity at which words rarely meet by chance: "cat" and "Pepper", not "like" and "coffee"
LITTLE_ELSE = 0.4  # of a sentence's terms that an everyday claim must cover

_SUBJECT = re.compile(r"\buser(?:['’]s)?\b|用户", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n+")
_NEGATION = re.compile(r"\b(?:not|no|never|without|cannot)\b|n['’]t\b|[不没]", re.IGNORECASE)


def normalise(text: str) -> str:
    """Return a form that is equal for two texts that are the same statement."""
    return " ".join(nfkc(text).casefold().split()).rstrip(".。")


@cache
def _subject_terms() -> frozenset[str]:
    """Return the terms to ignore, since a model writes "the user" where the person said "I"."""
    return frozenset(content_terms("user user's 用户"))


def _terms(text: str) -> Terms:
    return {term: rarity for term, rarity in content_terms(text).items() if term not in _subject_terms()}


def share_of(wanted: Terms, found: Terms) -> float:
    """Return the share of the wanted terms that were found, by rarity."""
    return sum(rarity for term, rarity in wanted.items() if term in found) / (sum(wanted.values()) or 1)


def _negated(text: str) -> bool:
    return _NEGATION.search(text) is not None


@dataclass(frozen=True, slots=True)
class Claim:
    text: str
    terms: Terms
    marker: str | None  # its rarest term that the truth lacks: "Pepper", when the cat is now Salt
    outdated: bool  # False when the truth only adds to it

    @classmethod
    def of(cls, text: str, truth: str = "") -> "Claim":
        terms, true_terms = _terms(text), _terms(still_true(truth, text))
        stale = sorted((rarity, term) for term, rarity in terms.items() if term not in true_terms)
        return cls(text, terms, stale[-1][1] if stale else None, bool(stale) or _negated(text) != _negated(truth))

    def held_by(self, terms: Terms, share: float) -> bool:
        return share_of(self.terms, terms) >= share and (self.marker is None or self.marker in terms)

    @property
    def search_text(self) -> str:
        return _SUBJECT.sub(" ", self.text)

    @property
    def is_telling(self) -> bool:
        return self._is_telling(self.terms)

    def may_be_in(self, text: str) -> bool:
        """A quick test, by the starts of its words, of whether a `plain` text is worth analysing."""
        held = sum(rarity for term, rarity in self.terms.items() if any(each in text for each in _starts(term)))
        return held >= STATED * sum(self.terms.values())

    def stated_in(self, words: str, reply: str) -> bool:
        """Whether a turn states the claim.

        Rare words together do wherever they stand, even as a question and its answer.
        Everyday ones, as in "likes coffee", do so only in a sentence of the person's that says little else.
        """
        if self.is_telling and any(
            self.held_by(passage, STATED) and self._is_telling(passage)
            for passage in passages(f"{words}\n{reply}", self)
        ):
            return True
        statements = (_terms(each) for each in sentences(words) if not each.endswith(("?", "？")))
        return any(self.held_by(each, STATED) and share_of(each, self.terms) >= LITTLE_ELSE for each in statements)

    def _is_telling(self, terms: Terms) -> bool:
        shared = [rarity for term, rarity in self.terms.items() if term in terms]
        return len(shared) > 1 and sum(shared) >= TELLING


def plain(text: str) -> str:
    """Return a text without case and accents, as terms are."""
    return fold(nfkc(text))


def still_true(truth: str, old: str) -> str:
    """Return a correction without the old value that it names, as in "moved from Leeds"."""
    for phrase in cues.find_all("former_value", truth.lower()):
        if phrase not in old.lower():
            truth = re.sub(re.escape(phrase), " ", truth, flags=re.IGNORECASE)
    return truth


def sentences(text: str) -> list[str]:
    return list(filter(None, _SENTENCE_END.split(text)))


def passages(text: str, claim: Claim) -> Iterator[Terms]:
    """Yield the terms of each two sentences in a row that may hold the claim."""
    starts = re.compile("|".join(re.escape(each) for term in claim.terms for each in _starts(term)))
    found = (_terms(each) if starts.search(plain(each)) else {} for each in sentences(text))
    return ({**first, **second} for first, second in pairwise(chain([{}], found)) if second)


def _starts(term: str) -> tuple[str, ...]:
    """Return how the words that have this term begin."""
    return (term[: max(2, min(4, len(term) - 1))], *OTHER_FORMS.get(term, ()))


def find_statements(claim: Claim, memories: Iterable[Memory]) -> tuple[list[Memory], list[Memory]]:
    """The memories that surely state the claim and, if there are none, those that come near."""
    exact, sure, near = [], [], []
    wanted = normalise(claim.text)
    for memory in memories:
        terms = _terms(memory.content)
        if normalise(memory.content) == wanted:
            exact.append(memory)
        elif (share := share_of(claim.terms, terms)) >= NEAR:
            near.append((share, memory))
            same_sense = _negated(memory.content) == _negated(claim.text)
            if claim.held_by(terms, SURE) and share_of(terms, claim.terms) >= MAINLY and same_sense:
                sure.append((frozenset(terms), memory))
    # Two that fit but differ, such as the neighbour's cat and the office cat, are a guess.
    if exact or len({terms for terms, _ in sure}) == 1:
        restated = [memory for terms, memory in sure if not exact or terms == claim.terms.keys()]
        return exact + restated, []
    return [], [memory for _, memory in sorted(near, key=lambda each: -each[0])]
