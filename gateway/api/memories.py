"""Reading and changing memories. All but `forget` and `restore` keep the shapes of dsh-long-term-memory."""

from typing import Annotated, Any

from aiohttp import web
from pydantic import BaseModel, BeforeValidator, Field

from gateway.api.access import api_owner
from gateway.api.http import ADMIN, Refused, from_body, from_query
from gateway.api.shapes import Named, Record
from gateway.core.errors import NotFound
from gateway.core.records import EVERYTHING, Kind, Memory, Scope, View
from gateway.core.validation import AnyCase, Words, parse_duration, parse_moment
from gateway.memory import lookup, workspaces
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.write import writes
from gateway.memory.write.changes import Author, Change, Draft, Effect, Result
from gateway.tools.arguments import AnyScope, OneScope

SEARCH_RESULTS = 25
_STATUS = {"not-found": 404, "budget": 409, "threat": 422}
_Duration = Annotated[
    float | None,
    BeforeValidator(lambda value: value and parse_duration(str(value)), json_schema_input_type=str | None),
]
_LastDay = Annotated[
    float | None,
    BeforeValidator(
        lambda value: value and parse_moment(value, end_of_day=True), json_schema_input_type=str | float | None
    ),
]


class Filter(BaseModel):
    scope: AnyScope = None
    workspace: str | None = Field(default=None, description="Only what a request in this workspace sees.")
    q: str = ""


class Put(BaseModel):
    content: str
    id: str | None = Field(default=None, description="The memory that this is a new version of.")
    scope: OneScope = None
    workspace: str = ""
    kind: Annotated[Kind | None, AnyCase] = None
    tags: Words | None = None
    entities: Words | None = None
    aliases: Words | None = None
    ttl: _Duration = Field(default=None, description="When it may go stale: 12h, 3d, 2w, 6mo.")
    valid_until: _LastDay = Field(default=None, description="Its last day, year first.")


class Listing(BaseModel):
    results: list[Record]


class ScoredRecord(Record):
    score: float


class Found(BaseModel):
    query: str
    results: list[ScoredRecord]


class One(BaseModel):
    record: Record


class Saved(BaseModel):
    ok: bool
    record: Record


class Deleted(BaseModel):
    deleted: bool
    scope: Scope


class Changed(BaseModel):
    effects: tuple[Effect, ...]
    muted: tuple[str, ...] = Field(description="Turns that are kept out of recall because of it.")


def list_(request: web.Request, body: bytes) -> Listing:
    """All memories in use and their earlier versions, the newest first."""
    owner, query = api_owner(request), from_query(request, Filter)
    memories = lookup.listing(owner, _view(owner, query), query.scope)
    return Listing(results=[Record.of(each) for each in memories if each.status in ("active", "superseded")])


def search(request: web.Request, body: bytes) -> Found:
    """The 25 memories that match best by keyword or, without `q`, the newest."""
    owner, query = api_owner(request), from_query(request, Filter)
    view = _view(owner, query)
    if query.q.strip():
        items = lookup.search(owner, query.q, view, scope=query.scope, limit=SEARCH_RESULTS, turns=False)
        found = [(item.record, item.score) for item in items if isinstance(item.record, Memory)]
    else:
        found = [(each, 0) for each in lookup.listing(owner, view, query.scope) if each.status == "active"]
    return Found(query=query.q, results=[ScoredRecord.of(each, score=score) for each, score in found[:SEARCH_RESULTS]])


def get(request: web.Request, body: bytes) -> One:
    """One memory. A forgotten one is not found."""
    return One(record=Record.of(_named(request, api_owner(request))))


def delete(request: web.Request, body: bytes) -> Deleted:
    """Forget a memory. `restore` undoes it."""
    owner = api_owner(request)
    memory = _named(request, owner)
    apply(request, owner, Change(action="forget", targets=(memory.id,)))
    return Deleted(deleted=True, scope=memory.scope)


def forget(request: web.Request, body: bytes) -> Changed:
    """Stop recalling a memory or a turn. `restore` undoes it."""
    result = apply(request, api_owner(request), Change(action="forget", targets=(from_body(body, Named).id,)))
    return Changed(effects=result.effects, muted=result.silenced)


def restore(request: web.Request, body: bytes) -> Changed:
    """Undo a forget or a correction, by the id of what was withdrawn."""
    result = apply(request, api_owner(request), Change(action="restore", targets=(from_body(body, Named).id,)))
    return Changed(effects=result.effects, muted=result.silenced)


def put(request: web.Request, body: bytes) -> Saved:
    """Save a memory, or a new version of one. The new version has a new id."""
    owner, given = api_owner(request), from_body(body, Put)
    labels: dict[str, Any] = {
        key: tuple(value) for key in ("tags", "entities", "aliases") if (value := getattr(given, key)) is not None
    }
    draft = Draft(
        content=given.content,
        scope=given.scope,
        kind=given.kind,
        ttl=given.ttl,
        valid_until=given.valid_until,
        **labels,
    )
    result = apply(
        request,
        owner,
        Change(action="write", draft=draft, targets=(given.id,) if given.id else ()),
        given.workspace,
    )
    return Saved(ok=True, record=Record.of(owner.catalog.memories[result.effects[0].id]))


def apply(request: web.Request, owner: OwnerMemory, change: Change, workspace: str = "") -> Result:
    owner.refresh()
    view = View(workspace=workspaces.resolve(owner, workspace, ""), all_turns=True, all_memories=True)
    rules = request.app[ADMIN].services.settings.current().writes
    result = writes.apply(owner, [change], Author(origin="api", view=view), rules)
    if result.outcome == "refused" and result.cause != "duplicate":
        raise Refused(_STATUS.get(result.cause or "", 400), result.reason)
    return result


def _view(owner: OwnerMemory, query: Filter) -> View:
    return EVERYTHING if query.workspace is None else View(workspace=workspaces.resolve(owner, query.workspace, ""))


def _named(request: web.Request, owner: OwnerMemory) -> Memory:
    """To a program written for the plugin, a forgotten memory is gone."""
    id = from_query(request, Named).id
    owner.refresh()
    if (memory := owner.catalog.memories.get(id)) is None or memory.status in ("forgotten", "retired"):
        raise NotFound(f"No memory has the id {id[:80]!r}.")
    return memory
