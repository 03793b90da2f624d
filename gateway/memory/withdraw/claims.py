"""Whether a memory or a turn states a claim. Sharing a word or two with it is not enough."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import chain, pairwise

from gateway.core.records import Memory, Turn
from gateway.core.text import nfkc
from gateway.recall.text.terms import content_terms

Terms = Mapping[str, float]

SURE = 0.8  # of a claim's terms, by rarity, that a memory must hold
STATED = 0.7  # that two sentences of a turn must hold; people word things more freely
NEAR = 0.4
MAINLY = 0.5  # of a memory's own terms that the claim must cover, or other facts would go with it
TELLING = 4.5  # the summed rarity at which words rarely meet by chance: "cat" and "Pepper", not "like" and "coffee"
LITTLE_ELSE = 0.4  # of a sentence's terms that an everyday claim must cover
SHORT_REPLY = 600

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


def _share(wanted: Terms, found: Terms) -> float:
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
        terms, true_terms = _terms(text), _terms(truth)
        stale = sorted((rarity, term) for term, rarity in terms.items() if term not in true_terms)
        return cls(text, terms, stale[-1][1] if stale else None, bool(stale) or _negated(text) != _negated(truth))

    def held_by(self, terms: Terms, share: float) -> bool:
        return _share(self.terms, terms) >= share and (self.marker is None or self.marker in terms)

    @property
    def search_text(self) -> str:
        return _SUBJECT.sub(" ", self.text)

    def stated_in(self, turn: Turn) -> bool:
        """Whether the turn states the claim.

        Rare words together do wherever they stand, even as a question and its answer.
        Everyday ones, as in "likes coffee", do so only in a sentence of the person's that says little else.
        """
        if self._is_telling(self.terms):
            passages = _passages(f"{turn.words}\n{turn.reply}")
            if any(self.held_by(passage, STATED) and self._is_telling(passage) for passage in passages):
                return True
        statements = (_terms(each) for each in _SENTENCE_END.split(turn.words) if not each.endswith(("?", "？")))
        return any(self.held_by(each, STATED) and _share(each, self.terms) >= LITTLE_ELSE for each in statements)

    def repeated_in(self, reply: str) -> bool:
        """Whether a reply, whose model had been shown the claim, says most of it again."""
        return any(self.held_by(passage, STATED) for passage in _passages(reply))

    def echoed_in(self, turn: Turn) -> bool:
        """Whether a turn, whose model had been shown the claim, gives it away. In a short reply, one rare term does."""
        let_slip = (
            len(turn.reply) < SHORT_REPLY and self.marker in _terms(turn.reply).keys() - _terms(turn.words).keys()
        )
        return let_slip or self.repeated_in(turn.reply) or self.stated_in(turn)

    def _is_telling(self, terms: Terms) -> bool:
        shared = [rarity for term, rarity in self.terms.items() if term in terms]
        return len(shared) > 1 and sum(shared) >= TELLING


def _passages(text: str) -> Iterator[Terms]:
    """Yield the terms of each two sentences in a row."""
    sentences = (_terms(each) for each in _SENTENCE_END.split(text) if each)
    return ({**first, **second} for first, second in pairwise(chain([{}], sentences)))


def find_statements(claim: Claim, memories: Iterable[Memory]) -> tuple[list[Memory], list[Memory]]:
    """The memories that surely state the claim and, if there are none, those that come near."""
    exact, sure, near = [], [], []
    wanted = normalise(claim.text)
    for memory in memories:
        terms = _terms(memory.content)
        if normalise(memory.content) == wanted:
            exact.append(memory)
        elif (share := _share(claim.terms, terms)) >= NEAR:
            near.append((share, memory))
            same_sense = _negated(memory.content) == _negated(claim.text)
            if claim.held_by(terms, SURE) and _share(terms, claim.terms) >= MAINLY and same_sense:
                sure.append((frozenset(terms), memory))
    # Two that fit but differ, such as the neighbour's cat and the office cat, are a guess.
    if exact or len({terms for terms, _ in sure}) == 1:
        restated = [memory for terms, memory in sure if not exact or terms == claim.terms.keys()]
        return exact + restated, []
    return [], [memory for _, memory in sorted(near, key=lambda each: -each[0])]
