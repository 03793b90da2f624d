"""Finds what matches a request's words and was not recalled, and says why.

It searches again when asked, so that no request pays for it. What was stored after the request is left out.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from shlex import quote

from gateway.core.lifetimes import is_valid
from gateway.core.records import EVERYTHING, Memory, Receipt, Turn, TurnCard, View
from gateway.core.settings import RecallSettings
from gateway.memory.caches import SearchCache
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.services import Services
from gateway.recall.exchanges import LoadTurns
from gateway.recall.hits import Item
from gateway.recall.keywords.index import Index
from gateway.recall.query import searches
from gateway.recall.query.query import Query
from gateway.recall.retrieval import retrieve
from gateway.recall.text.terms import memory_terms, turn_terms
from gateway.store.rows import Reader
from gateway.store.tables import TURNS

MOST_LISTED = 5
UNDER_THE_GATE = (
    "No setting lowers the gate: name it by a rarer word, `remember` it with an --alias, or set [embeddings]."
)


@dataclass(frozen=True, slots=True)
class HeldBack:
    id: str
    reason: str
    remedy: str  # the setting or command that would let it through
    words: tuple[str, ...]  # of the request, that it matches


def held_back(services: Services, owner: OwnerMemory, receipt: Receipt) -> list[HeldBack]:
    """Return the best matches that the receipt does not mention. Empty if the request's words were not stored."""
    if (turn := owner.turns([receipt.turn]).get(receipt.turn or "")) is None:
        return []
    view, recall = services.view(owner, receipt.workspace), services.settings.current().recall
    view = replace(view, upstream=turn.provenance.upstream, share_local=recall.share_local)
    mentioned = {*receipt.profile, *(each.id for each in (*receipt.recalled, *receipt.passed_over))}
    mentioned |= set(turn.shown) if turn.time == receipt.time else set()  # what ended or amended an item
    query = Query(text=turn.words, now=receipt.time, view=EVERYTHING, limit=MOST_LISTED, exchanges=False)
    with owner.reading() as reader, owner.searching(reader) as cache:
        stored: list[TurnCard | Memory] = [*cache.cards.values(), *owner.catalog.memories.values()]
        query = replace(query, skip={turn.id, *mentioned, *(each.id for each in stored if each.time > receipt.time)})
        load = partial(reader.get_many, TURNS)
        strong = [*_matches(cache.index, query, load), *_matches(_withdrawn(owner, reader, cache), query, load)]
        weak = [] if receipt.recalled else _matches(cache.index, replace(query, explicit=True), load)
        earlier = [cache.cards[turn.id], *cache.index.threads.walk(cache.cards[turn.id], -1)]
        seen = {id for card in earlier for id in (card.id, *card.shown)}
        strong_ids = {item.record.id for item in strong}
        found: dict[str, HeldBack] = {}
        for item in (*strong, *weak):
            record = owner.catalog.memories.get(item.record.id, item.record)
            causes = list(_causes(record, view, recall, seen))
            if record.id not in strong_ids:
                if found.keys() & strong_ids:
                    break  # weak matches explain nothing beside a strong one
                causes.append(("under the gate", UNDER_THE_GATE))
            if causes:
                reason, remedy = "; ".join(each for each, _ in causes), " ".join(each for _, each in causes).strip()
                found.setdefault(record.id, HeldBack(record.id, reason, remedy, item.words))
    return list(found.values())[:MOST_LISTED]


def _matches(index: Index, query: Query, load: LoadTurns) -> tuple[Item, ...]:
    return retrieve(index, query, searches.read(query), load).items


def _withdrawn(owner: OwnerMemory, reader: Reader, cache: SearchCache) -> Index:
    """Index what the search index leaves out, as if it were still in use."""
    index, turns = Index(), reader.get_many(TURNS, cache.silenced)
    index.put_turns((cache.cards[id], turn_terms(turn)) for id, turn in turns.items())
    gone = (each for each in owner.catalog.memories.values() if each.status in ("forgotten", "retired"))
    dated = (each for each in owner.catalog.memories.values() if each.status == "active" and each.valid_until)
    index.put_memories(
        (replace(each, status="active", valid_until=None), memory_terms(each)) for each in (*gone, *dated)
    )
    return index


def _causes(record: Memory | Turn, view: View, recall: RecallSettings, seen: set[str]) -> Iterator[tuple[str, str]]:
    """Yield each reason that kept the record out, with what would change it."""
    restore = f"`memory-gateway restore {record.id}` brings it back."
    there = replace(view, workspace=record.workspace)
    if not replace(there, upstream="").sees(record):
        yield "its session or workspace is excluded", "`memory-gateway exclude NAME --undo` lifts that."
        return
    if not there.sees(record) and record.provenance.upstream == "echo":
        yield "said to the echo", "What is said to the echo reaches no real model."
    elif not there.sees(record):
        yield "local only, since it was said to a local model", "`[recall] share_local = true` would let it through."
    if isinstance(record, Turn) and record.silenced_by:
        yield "forgotten or corrected", restore
    elif isinstance(record, Memory) and record.status != "active":
        yield record.status, restore
    elif isinstance(record, Memory) and not is_valid(record, time.time()):
        yield "past its date", "`memory-gateway remember` saves it again."
    elif record.id in seen:
        yield "already shown or said in this conversation", "The model still has it from there."
    if isinstance(record, Memory) and record.scope == "workspace" and not view.is_here(record.workspace):
        yield _elsewhere(record), f"`remember --scope global` saves it for every workspace.{_merging(record, view)}"
    elif isinstance(record, Turn) and not view.sees_workspace(record.workspace):
        setting = "all" if record.workspace else "shared"
        yield _elsewhere(record), f'`[recall] turns = "{setting}"` would let it through.{_merging(record, view)}'
    if recall.mode != "relevant":
        yield f"the recall mode is {recall.mode}", '`[recall] mode = "relevant"` recalls by keyword.'


def _elsewhere(record: Memory | Turn) -> str:
    return f"in another workspace, {record.workspace}" if record.workspace else "said outside any workspace"


def _merging(record: Memory | Turn, view: View) -> str:
    command = f"memory-gateway workspace merge {quote(record.workspace)} {quote(view.workspace)}"
    return f" If they are one project: `{command}`." if record.workspace and view.workspace else ""
