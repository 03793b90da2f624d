"""Recall from end to end: the retrievers find hits, and selection makes items of them."""

from collections.abc import Sequence
from functools import partial

from gateway.core.records import Mention
from gateway.recall.exchanges import Exchanges, LoadTurns
from gateway.recall.hits import Hit, Picked
from gateway.recall.keywords import entities
from gateway.recall.keywords.index import Index
from gateway.recall.keywords.shortlist import shortlist
from gateway.recall.keywords.visibility import VisibilityFilter
from gateway.recall.meaning.fusion import fuse
from gateway.recall.meaning.gate import closest
from gateway.recall.query.query import Query
from gateway.recall.query.searches import Search
from gateway.recall.select import select


def open_exchanges(index: Index, query: Query, load_turns: LoadTurns) -> Exchanges:
    """Return the turns as this query may read them."""
    return Exchanges(index, VisibilityFilter(index, query), load_turns)


def retrieve(index: Index, query: Query, searches: Sequence[Search], load_turns: LoadTurns) -> Picked:
    """Answer the query. Read its `searches` before locking the index, since that may load a word list."""
    exchanges = open_exchanges(index, query, load_turns)
    return pick_items(exchanges, query, *find_hits(exchanges, query, searches))


def find_hits(exchanges: Exchanges, query: Query, searches: Sequence[Search]) -> tuple[list[Hit], list[Mention]]:
    """Return the hits that pass the gate, the best first, and the near misses."""
    if query.limit <= 0 or query.chars <= 0 or not query.text.strip():
        return [], []
    hits, near_misses = shortlist(exchanges.index, query, searches, exchanges.visible)
    if query.sought is None:
        return hits, near_misses
    close, nearly_close = closest(exchanges.index, query, searches, exchanges.visible, query.sought)
    return fuse(hits, close), [*nearly_close, *near_misses]


def pick_items(exchanges: Exchanges, query: Query, hits: list[Hit], near_misses: list[Mention]) -> Picked:
    return select(query, hits, near_misses, exchanges, partial(entities.linked, exchanges.index, exchanges.visible))
