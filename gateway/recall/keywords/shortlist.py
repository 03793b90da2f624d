"""Puts in order what passed the gate, from the index alone: no text has been read yet."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gateway.core.lifetimes import DAY, day_number, is_expired, weight
from gateway.core.records import SCOPES, Memory, Mention, Side, TurnCard
from gateway.recall.keywords import gate
from gateway.recall.keywords.index import Index
from gateway.recall.keywords.rank import Ranking, rank
from gateway.recall.keywords.visibility import VisibilityFilter
from gateway.recall.query.query import Query
from gateway.recall.query.searches import Search
from gateway.recall.text.content import Word, rarity_of
from gateway.recall.text.terms import Trait

USE_BONUS = 0.1  # at full weight
EXPIRED = 0.9
MAYBE_PASTED = 0.5
SAME_WORDS = 0.9
FAR_BEHIND = 0.25  # of the best score
CLOSE_BEHIND = 0.6
SAME_SUBJECT = 0.8  # of the rarity that the best match shares with the request
NEAR_MISSES = 2  # for each reason


class Entry(NamedTuple):
    slot: int
    record: Memory | TurnCard
    side: Side | None
    score: float
    words: tuple[Word, ...]
    reason: str

    @property
    def typed(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(word.typed for word in self.words))

    def passed_over(self, reason: str) -> Mention:
        return Mention(id=self.record.id, reason=reason, score=round(self.score, 2), words=self.typed)


def entry_at(index: Index, slot: int, score: float, words: tuple[Word, ...], reason: str) -> Entry:
    record = index.records[slot]
    assert record is not None
    side: Side = "words" if slot == index.slot_of[record.id] else "reply"
    return Entry(slot, record, None if isinstance(record, Memory) else side, score, words, reason)


def shortlist(
    index: Index, query: Query, searches: Sequence[Search], visible: VisibilityFilter
) -> tuple[list[Entry], list[Mention]]:
    """The entries to recall, best first, and the best of those that were refused."""
    passed: dict[int, Entry] = {}
    near_misses: list[Mention] = []
    for search in searches:
        for entry in _admitted(index, query, visible, rank(index, search, visible, query.limit), near_misses):
            if entry.slot not in passed or entry.score > passed[entry.slot].score:
                passed[entry.slot] = entry
    if query.explicit:
        top = 1 + max((entry.score for entry in passed.values()), default=0)
        for slot in filter(visible.allows, visible.identical):
            words = passed[slot].words if slot in passed else ()
            passed[slot] = entry_at(index, slot, 2 * top, words, "the same text")

    entries = sorted(passed.values(), key=_precedence)
    if entries and not query.explicit:
        least = FAR_BEHIND * entries[0].score
        weak = [entry for entry in entries if entry.score < least]
        near_misses += [entry.passed_over("far weaker than the best match") for entry in weak[:NEAR_MISSES]]
        entries = entries[: len(entries) - len(weak)]
    near_misses.sort(key=lambda miss: (-miss.score, miss.id))
    return _keep_newest_in(index, _spread(entries), query.limit), near_misses


def _admitted(
    index: Index, query: Query, visible: VisibilityFilter, ranking: Ranking, misses: list[Mention]
) -> list[Entry]:
    matched = ranking.matches.any(axis=1)
    if query.explicit:
        return _entries(index, query, ranking, (matched | ranking.in_period).nonzero()[0])
    margins = gate.margins(index, visible, ranking)
    asks_too = index.columns.traits[ranking.slots] & Trait.ASKS.value != 0
    says_no_more = index.columns.length[ranking.slots] <= ranking.holds.sum(axis=1)
    copies = asks_too & says_no_more & ranking.search.is_question
    passes = (margins >= 0) & ~copies

    rows = (matched & ~passes).nonzero()[0]
    order = np.lexsort((index.columns.tiebreak[ranking.slots[rows]], -ranking.scores[rows]))
    rows = rows[order[:NEAR_MISSES]]
    for row, entry in zip(rows, _entries(index, query, ranking, rows), strict=True):
        chance = f"could be chance: {max(0.1, -margins[row]):.1f} short of the evidence needed"
        misses.append(entry.passed_over("an earlier copy of the question" if copies[row] else chance))
    return _entries(index, query, ranking, passes.nonzero()[0])


def _entries(index: Index, query: Query, ranking: Ranking, rows: NDArray[np.intp]) -> list[Entry]:
    search, today = ranking.search, day_number(query.now) * DAY
    own_counts = ranking.holds.sum(axis=1).tolist()
    entries = []
    for row in rows.tolist():
        slot, score, words = ranking.slots.item(row), ranking.scores.item(row), ranking.words_at(row)
        if isinstance(record := index.records[slot], Memory):
            score *= (1 + USE_BONUS * weight(record, today)) * (EXPIRED if is_expired(record, today) else 1)
        if search.beside_paste and not search.is_question:
            score *= MAYBE_PASTED
        reasons = ["shares words"] if own_counts[row] else []
        if len(words) > own_counts[row]:
            reasons.append("follows a message that matches")
        if search.borrowed and search.borrowed.intersection(words):
            reasons.append("matches the turn before")
        if search.period and ranking.in_period[row]:
            reasons.append(f'dates from "{search.period.typed}"')
        entries.append(entry_at(index, slot, score, words, ", ".join(reasons)))
    return entries


def _precedence(entry: Entry) -> tuple[float, int, float, str, str]:
    record = entry.record
    scope = SCOPES.index(record.scope) if isinstance(record, Memory) else len(SCOPES)
    return -entry.score, scope, -record.time, record.id, entry.side or ""


def _spread(entries: list[Entry]) -> list[Entry]:
    """Each further match on the very same words counts for less, so a question in two parts gets both."""
    seen: dict[tuple[str, ...], float] = {}
    worth = {}
    for entry in entries:
        terms = tuple([word.term for word in entry.words])
        worth[entry.slot] = entry.score * seen.setdefault(terms, 1)
        seen[terms] *= SAME_WORDS
    return sorted(entries, key=lambda entry: -worth[entry.slot])


def _keep_newest_in(index: Index, entries: list[Entry], limit: int) -> list[Entry]:
    """What was said last on the best match's subject may overrule the rest, so it gets the last place."""
    if len(entries) <= limit or limit < 2 or not index.has(entries[0].slot, Trait.BY_PERSON):
        return entries
    subject = entries[0].words
    statements = [
        entry
        for entry in entries
        if entry.score >= CLOSE_BEHIND * entries[0].score
        and entry.record.time > entries[0].record.time
        and index.is_statement(entry.slot)
        and rarity_of(word for word in entry.words if word in subject) >= SAME_SUBJECT * rarity_of(subject)
    ]
    newest = max(statements, key=lambda entry: entry.record.time, default=entries[0])
    if newest in entries[:limit]:
        return entries
    rest = [entry for entry in entries if entry is not newest]
    return [
        *rest[: limit - 1],
        newest._replace(reason=f"{newest.reason}, the newest on it"),
        *rest[limit - 1 :],
    ]
