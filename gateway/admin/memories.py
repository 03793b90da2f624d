"""`/api/memory/{put,list,search,get,delete}`, in the shapes of dsh-long-term-memory."""

import time
from typing import Annotated, Any

from aiohttp import web
from pydantic import BaseModel, BeforeValidator

from gateway.admin.access import api_space
from gateway.admin.http import ADMIN, Refused, from_body, from_query
from gateway.ground.errors import NotFound
from gateway.ground.jsonio import Json
from gateway.ground.lifetimes import is_expired, is_valid
from gateway.ground.records import EVERYTHING, Kind, Memory, View
from gateway.ground.validation import AnyCase, Words, parse_duration, parse_moment
from gateway.memory import lookup, workspaces, writes
from gateway.memory.changes import Author, Change, Draft, Result
from gateway.memory.space import Space
from gateway.tools.arguments import AnyScope, OneScope

SEARCH_RESULTS = 25
_STATUS = {"not-found": 404, "budget": 409, "threat": 422}


class Filter(BaseModel):
    scope: AnyScope = None
    workspace: str | None = None
    q: str = ""


class Named(BaseModel):
    id: str


class Put(BaseModel):
    content: str
    id: str | None = None
    scope: OneScope = None
    workspace: str = ""
    kind: Annotated[Kind | None, AnyCase] = None
    tags: Words | None = None
    entities: Words | None = None
    aliases: Words | None = None
    ttl: Annotated[float | None, BeforeValidator(lambda value: value and parse_duration(str(value)))] = None
    valid_until: Annotated[float | None, BeforeValidator(lambda v: v and parse_moment(v, end_of_day=True))] = None


def as_record(memory: Memory) -> Json:
    now = time.time()
    own = ("workspace", "kind", "entities", "aliases", "conflicts", "status", "version", "supersedes", "ttl")
    return {
        "id": memory.id,
        "scope": memory.scope,
        "content": memory.content,
        "tags": memory.tags,
        "source": {"origin": memory.origin, "turn": memory.source_turn},
        "createdAt": int(memory.time * 1000),
        "updatedAt": int((memory.confirmed or memory.time) * 1000),
        "hits": memory.uses,
        "superseded": memory.status == "superseded",
        **({"supersededBy": memory.superseded_by} if memory.superseded_by else {}),
        **{key: getattr(memory, key) for key in own},
        "validUntil": memory.valid_until and int(memory.valid_until * 1000),
        "valid": is_valid(memory, now),
        "expired": is_expired(memory, now),
    }


def list_(request: web.Request, body: bytes) -> Json:
    space, query = api_space(request), from_query(request, Filter)
    memories = lookup.listing(space, _view(space, query), query.scope)
    return {"results": [as_record(each) for each in memories if each.status in ("active", "superseded")]}


def search(request: web.Request, body: bytes) -> Json:
    space, query = api_space(request), from_query(request, Filter)
    view = _view(space, query)
    if query.q.strip():
        items = lookup.search(space, query.q, view, scope=query.scope, limit=SEARCH_RESULTS, turns=False)
        found = [(item.record, item.score) for item in items if isinstance(item.record, Memory)]
    else:
        found = [(each, 0) for each in lookup.listing(space, view, query.scope) if each.status == "active"]
    return {
        "query": query.q,
        "results": [as_record(each) | {"score": score} for each, score in found[:SEARCH_RESULTS]],
    }


def get(request: web.Request, body: bytes) -> Json:
    return {"record": as_record(_named(request, api_space(request)))}


def delete(request: web.Request, body: bytes) -> Json:
    space = api_space(request)
    memory = _named(request, space)
    apply(request, space, Change(action="forget", targets=(memory.id,)))
    return {"deleted": True, "scope": memory.scope}


def put(request: web.Request, body: bytes) -> Json:
    space, given = api_space(request), from_body(body, Put)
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
        space,
        Change(action="write", draft=draft, targets=(given.id,) if given.id else ()),
        given.workspace,
    )
    return {"ok": True, "record": as_record(space.catalog.memories[result.effects[0].id])}


def apply(request: web.Request, space: Space, change: Change, workspace: str = "") -> Result:
    space.refresh()
    view = View(workspace=workspaces.resolve(space, workspace, ""), all_turns=True, all_memories=True)
    rules = request.app[ADMIN].services.settings.current().writes
    result = writes.apply(space, [change], Author(origin="api", view=view), rules)
    if result.outcome == "refused" and result.cause != "duplicate":
        raise Refused(_STATUS.get(result.cause or "", 400), result.reason)
    return result


def _view(space: Space, query: Filter) -> View:
    return EVERYTHING if query.workspace is None else View(workspace=workspaces.resolve(space, query.workspace, ""))


def _named(request: web.Request, space: Space) -> Memory:
    """To a program written for the plugin, a forgotten memory is gone."""
    id = from_query(request, Named).id
    space.refresh()
    if (memory := space.catalog.memories.get(id)) is None or memory.status in ("forgotten", "retired"):
        raise NotFound(f"No memory has the id {id[:80]!r}.")
    return memory
