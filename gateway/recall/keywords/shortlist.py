"""The keyword retriever: ranks, gates and orders hits from the index alone, before any text is read."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gateway.core.lifetimes import DAY, day_number, is_expired, weight
from gateway.core.records import SCOPES, Memory, Mention, Side
from gateway.recall.hits import Hit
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
OWN_CONVERSATION = 2.0
MAYBE_PASTED = 0.5
SAME_WORDS = 0.9
FAR_BEHIND = 0.25  # of the best score
CLOSE_BEHIND = 0.6
SAME_SUBJECT = 0.8  # of the rarity that the best match shares with the request
NEAR_MISSES = 2  # for each reason


def _hit_at(index: Index, slot: int, score: float, words: tuple[Word, ...], reason: str) -> Hit:
    record = index.records[slot]
    assert record is not None
    side: Side = "words" if slot == index.slot_of[record.id] else "reply"
    return Hit(record, None if isinstance(record, Memory) else side, score, words, reason)


def shortlist(
    index: Index, query: Query, searches: Sequence[Search], visible: VisibilityFilter
) -> tuple[list[Hit], list[Mention]]:
    """Return the hits that pass the gate, the best first, and the best of those that do not."""
    passed: dict[tuple[str, Side | None], Hit] = {}
    near_misses: list[Mention] = []
    for search in searches:
        for hit in _admitted(index, query, visible, rank(index, search, visible, query.limit), near_misses):
            if hit.key not in passed or hit.score > passed[hit.key].score:
                passed[hit.key] = hit
    if query.explicit:
        top = 1 + max((hit.score for hit in passed.values()), default=0)
        for slot in filter(visible.allows, visible.identical):
            same = _hit_at(index, slot, 2 * top, (), "the same text")
            passed[same.key] = same._replace(words=passed.get(same.key, same).words)

    hits = sorted(passed.values(), key=_precedence)
    if hits and not query.explicit:
        least = FAR_BEHIND * hits[0].score
        weak = [hit for hit in hits if hit.score < least]
        near_misses += [hit.passed_over("far weaker than the best match") for hit in weak[:NEAR_MISSES]]
        hits = hits[: len(hits) - len(weak)]
    near_misses.sort(key=lambda miss: (-miss.score, miss.id))
    return _keep_newest_in(index, _spread(hits), query.limit), near_misses


def _admitted(
    index: Index, query: Query, visible: VisibilityFilter, ranking: Ranking, misses: list[Mention]
) -> list[Hit]:
    matched = ranking.matches.any(axis=1)
    if query.explicit:
        return _hits(index, query, ranking, (matched | ranking.in_period).nonzero()[0])
    margins = gate.margins(index, query, visible, ranking)
    asks_too = index.columns.traits[ranking.slots] & Trait.ASKS.value != 0
    says_no_more = index.columns.length[ranking.slots] <= ranking.holds.sum(axis=1)
    copies = asks_too & says_no_more & ranking.search.is_question
    passes = (margins >= 0) & ~copies

    rows = (matched & ~passes).nonzero()[0]
    order = np.lexsort((index.columns.tiebreak[ranking.slots[rows]], -ranking.scores[rows]))
    rows = rows[order[:NEAR_MISSES]]
    for row, hit in zip(rows, _hits(index, query, ranking, rows), strict=True):
        chance = f"could be chance: {max(0.1, -margins[row]):.1f} short of the evidence needed"
        misses.append(hit.passed_over("an earlier copy of the question" if copies[row] else chance))
    return _hits(index, query, ranking, passes.nonzero()[0])


def _hits(index: Index, query: Query, ranking: Ranking, rows: NDArray[np.intp]) -> list[Hit]:
    search, today = ranking.search, day_number(query.now) * DAY
    own_counts = ranking.holds.sum(axis=1).tolist()
    hits = []
    for row in rows.tolist():
        slot, score, words = ranking.slots.item(row), ranking.scores.item(row), ranking.words_at(row)
        if isinstance(record := index.records[slot], Memory):
            score *= (1 + USE_BONUS * weight(record, today)) * (EXPIRED if is_expired(record, today) else 1)
        elif record and query.conversation and record.conversation == query.conversation:
            score *= OWN_CONVERSATION
        if search.beside_paste and not search.is_question:
            score *= MAYBE_PASTED
        reasons = ["shares words"] if own_counts[row] else []
        if len(words) > own_counts[row]:
            reasons.append("follows a message that matches")
        if search.borrowed and search.borrowed.intersection(words):
            reasons.append("matches the turn before")
        if search.period and ranking.in_period[row]:
            reasons.append(f'dates from "{search.period.typed}"')
        hits.append(_hit_at(index, slot, score, words, ", ".join(reasons)))
    return hits


def _precedence(hit: Hit) -> tuple[float, int, float, str, str]:
    record = hit.record
    scope = SCOPES.index(record.scope) if isinstance(record, Memory) else len(SCOPES)
    return -hit.score, scope, -record.time, record.id, hit.side or ""


def _spread(hits: list[Hit]) -> list[Hit]:
    """Lower each further match on the very same words, so that a question in two parts gets both."""
    seen: dict[tuple[str, ...], float] = {}
    worth = {}
    for hit in hits:
        terms = tuple([word.term for word in hit.words])
        worth[hit.key] = hit.score * seen.setdefault(terms, 1)
        seen[terms] *= SAME_WORDS
    return sorted(hits, key=lambda hit: -worth[hit.key])


def _keep_newest_in(index: Index, hits: list[Hit], limit: int) -> list[Hit]:
    """Give the last place to what was said last on the best match's subject, since it may overrule the rest."""
    if len(hits) <= limit or limit < 2 or not index.has(index.slot(hits[0]), Trait.BY_PERSON):
        return hits
    subject = hits[0].words
    statements = [
        hit
        for hit in hits
        if hit.score >= CLOSE_BEHIND * hits[0].score
        and hit.record.time > hits[0].record.time
        and index.is_statement(index.slot(hit))
        and rarity_of(word for word in hit.words if word in subject) >= SAME_SUBJECT * rarity_of(subject)
    ]
    newest = max(statements, key=lambda hit: hit.record.time, default=hits[0])
    if newest in hits[:limit]:
        return hits
    rest = [hit for hit in hits if hit is not newest]
    return [
        *rest[: limit - 1],
        newest._replace(reason=f"{newest.reason}, the newest on it"),
        *rest[limit - 1 :],
    ]
