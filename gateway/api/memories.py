"""Listing, saving, forgetting and restoring memories."""

from collections import Counter
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from gateway.api.http import Call
from gateway.api.shapes import ArchivedTurn, Named, NextCursor, Record, Strict, cursor_after, position
from gateway.core.records import EVERYTHING, SCOPES, Kind, Memory, Scope
from gateway.core.validation import AnyCase, AnyScope, OneScope, Words
from gateway.memory import lookup, workspaces
from gateway.memory.actions import new_draft
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.write.changes import Effect

KEYWORD_RESULTS = 100


class MemoryQuery(Strict):
    q: str = Field(default="", max_length=1000, description="Matched by keyword, and as parts of words.")
    scope: AnyScope = None
    workspace: str | None = Field(default=None, description="Only that workspace's own memories.")
    kind: Annotated[Kind | None, AnyCase] = None
    tag: str | None = None
    status: Annotated[Literal["active", "superseded", "forgotten", "retired", "all"], AnyCase] = "active"
    limit: int = Field(default=50, ge=1, le=500)
    cursor: str | None = Field(
        default=None,
        description="The `next_cursor` of the page before, or a number of rows to skip.",
    )


class Group(BaseModel):
    scope: Scope
    workspace: str
    count: int


class MemoryPage(BaseModel):
    results: list[Record] = Field(
        description="The best match first. Without `q`: by scope and workspace, newest first."
    )
    total: int
    groups: list[Group] = Field(description="How many match in each scope and workspace, on all pages.")
    tags: list[str] = Field(description="The tags of the memories of that status, the most used first.")
    next_cursor: NextCursor


class History(BaseModel):
    versions: list[Record] = Field(description="The oldest first. Empty for a turn.")
    turns: list[ArchivedTurn] = Field(description="The turn asked for, or those that the versions came from.")


class Workspaces(BaseModel):
    workspaces: list[workspaces.Workspace]


def page(call: Call, query: MemoryQuery) -> MemoryPage:
    """Filter and search memories, a page at a time."""
    owner = call.owner
    in_status = [each for each in lookup.listing(owner, EVERYTHING) if query.status in ("all", each.status)]
    found = [
        memory
        for memory in in_status
        if query.scope in (None, memory.scope) and query.workspace in (None, memory.workspace)
        if query.kind in (None, memory.kind) and (query.tag is None or query.tag in memory.tags)
    ]
    found.sort(key=lambda memory: (SCOPES.index(memory.scope), memory.workspace))
    found = _matching(owner, found, query.q) if query.q.strip() else found
    groups = Counter((memory.scope, memory.workspace) for memory in found)
    tags = Counter(tag for memory in in_status for tag in memory.tags)
    start = _start(found, query.cursor or "0")
    end = start + query.limit
    return MemoryPage(
        results=[Record.of(memory) for memory in found[start:end]],
        total=len(found),
        groups=[Group(scope=scope, workspace=workspace, count=count) for (scope, workspace), count in groups.items()],
        tags=[tag for tag, _ in tags.most_common()],
        next_cursor=cursor_after(found[end - 1]) if end < len(found) else None,
    )


def history(call: Call, query: Named) -> History:
    """Every version of a memory with its source turns, or one whole turn."""
    found = call.actions().history(query.id)
    return History(versions=list(map(Record.of, found.versions)), turns=list(map(ArchivedTurn.of, found.turns)))


def known_workspaces(call: Call) -> Workspaces:
    """The workspaces that hold memories or turns, or that were registered."""
    return Workspaces(workspaces=workspaces.known(call.owner))


def _start(found: list[Memory], cursor: str) -> int:
    """Return where a page starts. If the row before it has gone, the list starts again, so that none is skipped."""
    if cursor.isdecimal() and len(cursor) < 20:
        return int(cursor)
    last = position(cursor)
    return next((index + 1 for index, memory in enumerate(found) if last and memory.id == last[1]), 0)


def _matching(owner: OwnerMemory, memories: list[Memory], text: str) -> list[Memory]:
    """Filter and rank by keyword, and also by substring, since the index lacks old versions and partial words."""
    others = owner.catalog.memories.keys() - {memory.id for memory in memories}
    items = lookup.search(owner, text, EVERYTHING, limit=KEYWORD_RESULTS, turns=False, skip=others)
    scores = {item.record.id: item.score for item in items if item.words}
    parts = [part.removeprefix("#") or part for part in text.casefold().split()]

    def holds_every_part(memory: Memory) -> bool:
        held = " ".join((memory.content, *memory.tags, *memory.entities, *memory.aliases)).casefold()
        return all(part in held for part in parts)

    found = (each for each in memories if each.id in scores or each.id == text.strip() or holds_every_part(each))
    return sorted(found, key=lambda memory: -scores.get(memory.id, 0))


class Put(BaseModel):
    content: str
    id: str | None = Field(default=None, description="The memory that this is a new version of.")
    scope: OneScope = None
    workspace: str = ""
    kind: Annotated[Kind | None, AnyCase] = None
    tags: Words | None = None
    entities: Words | None = None
    aliases: Words | None = None
    ttl: str | None = Field(default=None, description="When it may go stale: 12h, 3d, 2w, 6mo.")
    valid_until: str | float | None = Field(default=None, description="Its last day.")
    inherits_lifetime: bool = Field(default=True, description="False removes a `ttl` or last day that is not given.")


class Saved(BaseModel):
    ok: bool
    record: Record


class Changed(BaseModel):
    effects: tuple[Effect, ...]
    muted: tuple[str, ...] = Field(description="Turns that are kept out of recall because of it.")


def forget(call: Call, given: Named) -> Changed:
    """Stop recalling a memory or a turn. `restore` undoes it."""
    result = call.actions().forget(given.id)
    return Changed(effects=result.effects, muted=result.silenced)


def restore(call: Call, given: Named) -> Changed:
    """Undo a forget or a correction, by the id of what was withdrawn."""
    result = call.actions().restore(given.id)
    return Changed(effects=result.effects, muted=result.silenced)


def put(call: Call, given: Put) -> Saved:
    """Save a memory, or a new version of one. The new version has a new id."""
    draft = new_draft(**given.model_dump(exclude={"id", "workspace"}))
    result = call.actions(given.workspace).remember(draft, given.id)
    return Saved(ok=True, record=Record.of(call.owner.catalog.memories[result.effects[0].id]))
