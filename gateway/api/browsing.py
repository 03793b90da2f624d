"""Memories for a person to look through: filtered, a page at a time, and each with its history."""

from collections import Counter
from typing import Annotated, Literal

from aiohttp import web
from pydantic import BaseModel, Field

from gateway.api.access import api_owner
from gateway.api.http import from_query
from gateway.api.shapes import ArchivedTurn, Named, NextCursor, Record, Strict
from gateway.core.records import EVERYTHING, SCOPES, Kind, Memory, Scope
from gateway.core.validation import AnyCase
from gateway.memory import lookup, workspaces
from gateway.memory.owner_memory import OwnerMemory
from gateway.store.tables import TURNS
from gateway.tools.arguments import AnyScope

KEYWORD_RESULTS = 100
TAGS_LISTED = 200


class MemoryQuery(Strict):
    q: str = Field(default="", max_length=1000, description="Matched by keyword, and as parts of words.")
    scope: AnyScope = None
    workspace: str | None = Field(default=None, description="Only that workspace's own memories.")
    kind: Annotated[Kind | None, AnyCase] = None
    tag: str | None = None
    status: Annotated[Literal["active", "superseded", "forgotten", "retired", "all"], AnyCase] = "active"
    limit: int = Field(default=50, ge=1, le=500)
    cursor: int = Field(default=0, ge=0, description="The `next_cursor` of the page before.")


class Group(BaseModel):
    scope: Scope
    workspace: str
    count: int


class MemoryPage(BaseModel):
    results: list[Record] = Field(description="By scope and workspace, then the best match or the newest first.")
    total: int
    groups: list[Group] = Field(description="How many match in each scope and workspace, on all pages.")
    tags: list[str] = Field(description="The most used tags among memories of that status.")
    next_cursor: NextCursor


class History(BaseModel):
    versions: list[Record] = Field(description="The oldest first. Empty for a turn.")
    turns: list[ArchivedTurn] = Field(description="The turn asked for, or those that the versions came from.")


class Workspaces(BaseModel):
    workspaces: list[workspaces.Workspace]


def page(request: web.Request, body: bytes) -> MemoryPage:
    """Filter and search memories, a page at a time."""
    owner, query = api_owner(request), from_query(request, MemoryQuery)
    in_status = [each for each in lookup.listing(owner, EVERYTHING) if query.status in ("all", each.status)]
    found = [
        memory
        for memory in in_status
        if query.scope in (None, memory.scope) and query.workspace in (None, memory.workspace)
        if query.kind in (None, memory.kind) and (query.tag is None or query.tag in memory.tags)
    ]
    found = _matching(owner, found, query.q) if query.q.strip() else found
    found.sort(key=lambda memory: (SCOPES.index(memory.scope), memory.workspace))
    groups = Counter((memory.scope, memory.workspace) for memory in found)
    tags = Counter(tag for memory in in_status for tag in memory.tags)
    end = query.cursor + query.limit
    return MemoryPage(
        results=[Record.of(memory) for memory in found[query.cursor : end]],
        total=len(found),
        groups=[Group(scope=scope, workspace=workspace, count=count) for (scope, workspace), count in groups.items()],
        tags=[tag for tag, _ in tags.most_common(TAGS_LISTED)],
        next_cursor=str(end) if end < len(found) else None,
    )


def history(request: web.Request, body: bytes) -> History:
    """Every version of a memory with its source turns, or one whole turn."""
    owner = api_owner(request)
    record = lookup.record(owner, from_query(request, Named).id, EVERYTHING)
    versions = lookup.history(owner, record) if isinstance(record, Memory) else []
    with owner.reading() as reader:
        turns = reader.get_many(TURNS, [record.id, *(each.source_turn or "" for each in versions)])
    return History(versions=[Record.of(each) for each in versions], turns=list(map(ArchivedTurn.of, turns.values())))


def known_workspaces(request: web.Request, body: bytes) -> Workspaces:
    """The workspaces that hold memories or turns, or that were registered."""
    return Workspaces(workspaces=workspaces.known(api_owner(request)))


def _matching(owner: OwnerMemory, memories: list[Memory], text: str) -> list[Memory]:
    """The index knows stems but only memories in use, so half-typed words and old versions are matched here."""
    items = lookup.search(owner, text, EVERYTHING, limit=KEYWORD_RESULTS, turns=False)
    scores = {item.record.id: item.score for item in items if item.words}
    parts = text.casefold().split()

    def holds_every_part(memory: Memory) -> bool:
        held = " ".join((memory.content, *memory.tags, *memory.entities, *memory.aliases)).casefold()
        return all(part in held for part in parts)

    found = (each for each in memories if each.id in scores or each.id == text.strip() or holds_every_part(each))
    return sorted(found, key=lambda memory: -scores.get(memory.id, 0))
