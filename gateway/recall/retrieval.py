"""Recall from end to end: the retriever finds hits, and selection makes items of them."""

from collections.abc import Sequence
from functools import partial

from gateway.recall.hits import Picked
from gateway.recall.keywords import entities
from gateway.recall.keywords.index import Index
from gateway.recall.keywords.shortlist import shortlist
from gateway.recall.keywords.visibility import VisibilityFilter
from gateway.recall.query.query import Query
from gateway.recall.query.searches import Search
from gateway.recall.select import LoadTurns, Records, select


def retrieve(index: Index, query: Query, searches: Sequence[Search], load_turns: LoadTurns) -> Picked:
    """Answer the query. Read its `searches` before locking the index, since that may load a word list."""
    if query.limit <= 0 or query.chars <= 0 or not query.text.strip():
        return Picked()
    visible = VisibilityFilter(index, query)
    hits, near_misses = shortlist(index, query, searches, visible)
    records = Records(index.memories, load_turns, partial(entities.linked, index, visible))
    return select(query, hits, near_misses, records)
