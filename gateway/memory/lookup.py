"""Reading memories and turns on request: get, list, search, trace and history."""

import re
import time
from collections.abc import Iterator
from collections.abc import Set as AbstractSet
from dataclasses import dataclass

from gateway.core.errors import BadInput, NotFound
from gateway.core.records import SIDE_NOTE, Memory, Receipt, Scope, Side, Turn, View
from gateway.memory.owner_memory import OwnerMemory
from gateway.recall.query import searches
from gateway.recall.select import Item, Query, pick
from gateway.store.tables import MEMORIES, RECEIPTS, TURNS, R, Table

SEARCH_CHARS = 600  # for each result
SNIPPET_MARGIN = 160
MAX_LITERAL = 1000
SIDES: tuple[Side, ...] = ("words", "reply")


@dataclass(frozen=True, slots=True)
class Sighting:
    turn: Turn
    side: Side
    snippet: str


def listing(owner: OwnerMemory, view: View, scope: Scope | None = None) -> list[Memory]:
    """Every version that the view sees, the newest first."""
    seen = (memory for memory in owner.memories() if view.sees_memory(memory) and scope in (None, memory.scope))
    return sorted(seen, key=lambda memory: (memory.time, memory.id), reverse=True)


def search(
    owner: OwnerMemory,
    text: str,
    view: View,
    *,
    scope: Scope | None = None,
    limit: int = 4,
    turns: bool = True,
    skip: AbstractSet[str] = frozenset(),
) -> tuple[Item, ...]:
    query = Query(
        text=text,
        now=time.time(),
        utc_offset=time.localtime().tm_gmtoff,
        view=view,
        limit=limit,
        chars=max(limit, 4) * SEARCH_CHARS,
        turns=turns and scope is None,
        scope=scope,
        skip=skip,
        explicit=True,
    )
    asked = searches.read(query)
    with owner.reading() as reader, owner.searching(reader) as cache:
        return pick(cache.index, query, asked, lambda ids: reader.get_many(TURNS, ids)).items


def trace(owner: OwnerMemory, literal: str, view: View) -> Iterator[Sighting]:
    """Each turn that holds the text, the newest first. Case and the width of blanks do not matter."""
    if not literal.strip() or len(literal) > MAX_LITERAL:
        raise BadInput(f"The text to look for must have 1 to {MAX_LITERAL} characters.")
    pattern = re.compile(r"\s+".join(map(re.escape, literal.split())), re.IGNORECASE)
    with owner.reading() as reader:
        for turn in filter(view.sees_turn, reader.scan(TURNS, newest_first=True)):
            for side in SIDES:
                if found := pattern.search(text := turn.text(side)):
                    start, end = max(0, found.start() - SNIPPET_MARGIN), found.end() + SNIPPET_MARGIN
                    yield Sighting(turn, side, "…" * (start > 0) + text[start:end] + "…" * (end < len(text)))
                    break


def find(owner: OwnerMemory, table: Table[R], id: str) -> R | None:
    """By its id, or by a start of it that no other id shares."""
    with owner.reading() as reader:
        ids = reader.ids_starting(table, id) if id else []
        if len(ids) > 1 and id not in ids:
            raise BadInput(f"Several ids start with {id!r}: {', '.join(ids)}. Give more of it.")
        return reader.get(table, ids[0]) if ids else None


def record(owner: OwnerMemory, id: str, view: View) -> Memory | Turn:
    if (memory := find(owner, MEMORIES, id)) and view.sees_memory(memory):
        return memory
    if (turn := find(owner, TURNS, id)) and view.sees_turn(turn):
        return turn
    raise NotFound(f"No memory or turn has the id {id[:80]!r}.")


def history(owner: OwnerMemory, memory: Memory) -> list[Memory]:
    """Every version in its chain, the oldest first."""
    memories = {each.id: each for each in owner.memories()}
    neighbours: dict[str, set[str]] = {}
    for each in memories.values():
        for other in filter(None, (each.supersedes, each.superseded_by)):
            neighbours.setdefault(each.id, set()).add(other)
            neighbours.setdefault(other, set()).add(each.id)
    chain, unvisited = set(), {memory.id}
    while unvisited:
        chain.add(id := unvisited.pop())
        unvisited |= neighbours.get(id, set()) - chain
    return sorted((memories[id] for id in chain if id in memories), key=lambda each: (each.time, each.version))


def receipt(owner: OwnerMemory, id: str | None = None, session: str | None = None) -> Receipt:
    """That receipt, or the latest that is not a side request's."""
    if id:
        found = find(owner, RECEIPTS, id)
    else:
        with owner.reading() as reader:
            latest = reader.scan(RECEIPTS, newest_first=True, page=20)
            persons = (each for each in latest if SIDE_NOTE not in each.notes)
            found = next((each for each in persons if session is None or session in each.sessions), None)
    if found is None:
        raise NotFound(f"No receipt has the id {id[:80]!r}." if id else "No request has had memory on yet.")
    return found
