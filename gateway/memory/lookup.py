"""Every read of stored records by a route, a command or a tool."""

import time
from collections.abc import Iterable, Iterator
from collections.abc import Set as AbstractSet
from dataclasses import dataclass, replace
from heapq import nlargest
from itertools import islice

from gateway.core.errors import BadInput, NotFound
from gateway.core.lifetimes import is_valid
from gateway.core.records import (
    SCOPES,
    SIDE_NOTE,
    Candidate,
    Memory,
    Outcome,
    Receipt,
    Scope,
    Side,
    Turn,
    TurnCard,
    View,
)
from gateway.core.text import literal_pattern
from gateway.memory.caches import SearchCache
from gateway.memory.meaning.finder import Seek
from gateway.memory.owner_memory import OwnerMemory
from gateway.recall.hits import Item
from gateway.recall.query import searches
from gateway.recall.query.query import Query
from gateway.recall.retrieval import retrieve
from gateway.store.rows import Position
from gateway.store.tables import CANDIDATES, MEMORIES, RECEIPTS, TURNS, R, Table

SEARCH_CHARS = 600  # for each result
SNIPPET_MARGIN = 160
MAX_LITERAL = 1000
PAGE = 100  # rows read with one connection
SIDES: tuple[Side, ...] = ("words", "reply")


@dataclass(frozen=True, slots=True)
class Sighting:
    turn: Turn
    side: Side
    snippet: str


@dataclass(frozen=True, slots=True)
class Thread:
    first: Turn
    last: Turn
    length: int


def listing(owner: OwnerMemory, view: View, scope: Scope | None = None) -> list[Memory]:
    """Return every version that the view sees, the newest first."""
    seen = (memory for memory in owner.memories() if view.sees_memory(memory) and scope in (None, memory.scope))
    return sorted(seen, key=lambda memory: (memory.time, memory.id), reverse=True)


def in_use(owner: OwnerMemory, view: View, scope: Scope | None = None) -> list[Memory]:
    """Return the memories that can be recalled, by scope and then the newest first."""
    valid = (memory for memory in listing(owner, view, scope) if is_valid(memory, time.time()))
    return sorted(valid, key=lambda memory: (SCOPES.index(memory.scope), -memory.time, memory.id))


def search(
    owner: OwnerMemory,
    text: str,
    view: View,
    *,
    scope: Scope | None = None,
    limit: int = 4,
    turns: bool = True,
    skip: AbstractSet[str] = frozenset(),
    exchanges: bool = False,
    seek: Seek | None = None,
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
        exchanges=exchanges,
    )
    asked = searches.read(query)
    with owner.reading() as reader:
        query = replace(query, sought=seek(reader, text) if seek and asked else None)
        with owner.searching(reader) as cache:
            return retrieve(cache.index, query, asked, lambda ids: reader.get_many(TURNS, ids)).items


def trace(among: Iterable[Turn], literal: str) -> Iterator[Sighting]:
    """Yield each turn that holds the text, with a snippet. Letter case, character width and blanks do not matter."""
    if not literal.strip() or len(literal) > MAX_LITERAL:
        raise BadInput(f"The text to look for must have 1 to {MAX_LITERAL} characters.")
    pattern = literal_pattern(literal)
    for turn in among:
        for side in SIDES:
            if found := pattern.search(text := turn.text(side)):
                start, end = max(0, found.start() - SNIPPET_MARGIN), found.end() + SNIPPET_MARGIN
                yield Sighting(turn, side, "…" * (start > 0) + text[start:end] + "…" * (end < len(text)))
                break


def record(owner: OwnerMemory, id: str, view: View) -> Memory | Turn:
    if (memory := _find(owner, MEMORIES, id)) and view.sees_memory(memory):
        return memory
    if (turn := _find(owner, TURNS, id)) and view.sees_turn(turn):
        return turn
    raise NotFound(f"No memory or turn has the id {id[:80]!r}.")


def turns_around(owner: OwnerMemory, id: str, view: View, count: int) -> list[Turn]:
    """Return a turn, or a memory's source turn, and up to `count` others of its conversation: half of them before."""
    found = record(owner, id, view)
    with owner.reading() as reader, owner.searching(reader) as cache:
        card = cache.cards.get(found.source_turn or "" if isinstance(found, Memory) else found.id)
        if card is None or not _is_audible(cache, view, card):
            raise NotFound(f"{found.id} leads to no turn that can be read.")
        before, after = (
            list(
                islice((each for each in cache.index.threads.walk(card, step) if _is_audible(cache, view, each)), count)
            )
            for step in (-1, 1)
        )
        before = before[: max(count // 2, count - len(after))]
        ids = [each.id for each in (*reversed(before), card, *after[: count - len(before)])]
        turns = reader.get_many(TURNS, ids)
    return [turns[id] for id in ids if id in turns]


def conversations(owner: OwnerMemory, view: View, limit: int) -> list[Thread]:
    """Return the conversations that went on last, the newest first."""
    with owner.reading() as reader, owner.searching(reader) as cache:
        threads, found = cache.index.threads, []
        for end in nlargest(limit, filter(view.sees_turn, threads.last_turns()), key=lambda card: card.time):
            ids = [card.id for card in (end, *threads.walk(end, -1)) if _is_audible(cache, view, card)]
            if ids and len(turns := reader.get_many(TURNS, {ids[0], ids[-1]})) == len({ids[0], ids[-1]}):
                found.append(Thread(turns[ids[-1]], turns[ids[0]], len(ids)))
    return found


def records(owner: OwnerMemory, ids: Iterable[str]) -> dict[str, Memory | Turn]:
    """Return the memories and turns that have these ids, by id."""
    wanted = list(ids)
    stored = owner.turns(wanted)
    return {id: found for id in wanted if (found := owner.catalog.memories.get(id) or stored.get(id))}


def history(owner: OwnerMemory, memory: Memory) -> list[Memory]:
    """Return every version of the memory, the oldest first."""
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
    """Return the receipt with this id, or else the latest that is not a side request's."""
    if id:
        found = _find(owner, RECEIPTS, id)
    else:
        persons = (each for each in receipts(owner) if SIDE_NOTE not in each.notes)
        found = next((each for each in persons if session is None or session in each.sessions), None)
    if found is None:
        raise NotFound(f"No receipt has the id {id[:80]!r}." if id else "No request has had memory on yet.")
    return found


def candidate(owner: OwnerMemory, id: str) -> Candidate | None:
    return _find(owner, CANDIDATES, id)


def turns(owner: OwnerMemory, before: Position | None = None) -> Iterator[Turn]:
    return _newest_first(owner, TURNS, before)


def receipts(owner: OwnerMemory, before: Position | None = None) -> Iterator[Receipt]:
    return _newest_first(owner, RECEIPTS, before)


def candidates(
    owner: OwnerMemory, before: Position | None = None, outcome: Outcome | None = None
) -> Iterator[Candidate]:
    return _newest_first(owner, CANDIDATES, before, outcome)


def count_candidates(owner: OwnerMemory, outcome: Outcome | None = None) -> int:
    with owner.reading() as reader:
        return reader.count(CANDIDATES, outcome)


def count_memories(owner: OwnerMemory) -> int:
    return sum(each.status == "active" for each in owner.memories())


def count_turns(owner: OwnerMemory) -> int:
    with owner.reading() as reader:
        return reader.count(TURNS)


def turn_cards(owner: OwnerMemory, words: str | None = None) -> list[TurnCard]:
    """Return the indexed facts of every turn, or of the turns that hold all of `words`."""
    with owner.reading() as reader, owner.searching(reader) as cache:
        return [cache.cards[id] for id in (cache.cards if words is None else cache.index.turns_sharing(words, share=1))]


def _is_audible(cache: SearchCache, view: View, card: TurnCard) -> bool:
    return view.sees_turn(card) and card.id not in cache.silenced


def _newest_first(
    owner: OwnerMemory, table: Table[R], before: Position | None, label: str | None = None
) -> Iterator[R]:
    """Yield a table's records a page at a time, holding no connection between pages."""
    while True:
        with owner.reading() as reader:
            page = list(islice(reader.scan(table, newest_first=True, after=before, lookup=label, page=PAGE), PAGE))
        yield from page
        if len(page) < PAGE:
            return
        before = (page[-1].time, page[-1].id)


def _find(owner: OwnerMemory, table: Table[R], id: str) -> R | None:
    """Return the record with this id, or with the only id that starts with it."""
    with owner.reading() as reader:
        ids = reader.ids_starting(table, id) if id else []
        if len(ids) > 1 and id not in ids:
            raise BadInput(f"Several ids start with {id!r}: {', '.join(ids)}. Give more of it.")
        return reader.get(table, ids[0]) if ids else None
