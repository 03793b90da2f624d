"""The routes that only programs written for dsh-long-term-memory use."""

from operator import attrgetter
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field

from gateway.api.http import Call
from gateway.api.settings import save_patch
from gateway.api.shapes import Named, Record
from gateway.core.errors import BadInput, NotFound
from gateway.core.records import EVERYTHING, Memory, Scope
from gateway.core.settings import Count, RecallMode
from gateway.core.validation import AnyScope, Words
from gateway.formats.plugin_settings import OUR_NAME, as_patch
from gateway.memory import lookup, workspaces
from gateway.memory.owner_memory import OwnerMemory

SEARCH_RESULTS = 25
_mode_of_boolean = BeforeValidator(lambda value: ("recent" if value else "off") if isinstance(value, bool) else value)


class Filter(BaseModel):
    scope: AnyScope = None
    workspace: str | None = Field(default=None, description="Only what a request in this workspace sees.")
    q: str = ""


class Listing(BaseModel):
    results: list[Record]


class ScoredRecord(Record):
    score: float


class Found(BaseModel):
    query: str
    results: list[ScoredRecord]


class One(BaseModel):
    record: Record


class Deleted(BaseModel):
    deleted: bool
    scope: Scope


class PluginSettings(BaseModel):
    """In a request, any of them."""

    autoSummarize: bool | None = None
    compressWithLLM: bool | None = None
    injectContext: Annotated[RecallMode | None, _mode_of_boolean] = None
    injectTags: Words | None = None
    requireApprovalForWrite: bool | None = None
    charLimit: Count | None = None


def list_(call: Call, query: Filter) -> Listing:
    """All memories in use and their earlier versions, the newest first."""
    owner = call.owner
    memories = lookup.listing(owner, workspaces.view_of(owner, query.workspace), query.scope)
    return Listing(results=[Record.of(each) for each in memories if each.status in ("active", "superseded")])


def search(call: Call, query: Filter) -> Found:
    """The 25 memories that match best by keyword or, without `q`, the newest."""
    owner = call.owner
    view = workspaces.view_of(owner, query.workspace)
    if query.q.strip():
        items = lookup.search(owner, query.q, view, scope=query.scope, limit=SEARCH_RESULTS, turns=False)
        found = [(item.record, item.score) for item in items if isinstance(item.record, Memory)]
    else:
        found = [(each, 0) for each in lookup.listing(owner, view, query.scope) if each.status == "active"]
    return Found(query=query.q, results=[ScoredRecord.of(each, score=score) for each, score in found[:SEARCH_RESULTS]])


def get(call: Call, query: Named) -> One:
    """One memory. A forgotten one is not found."""
    return One(record=Record.of(_named(call.owner, query.id)))


def delete(call: Call, query: Named) -> Deleted:
    """Forget a memory. `restore` undoes it."""
    memory = _named(call.owner, query.id)
    call.actions().forget(memory.id)
    return Deleted(deleted=True, scope=memory.scope)


def plugin_settings(call: Call) -> PluginSettings:
    """Six of the settings, under the plugin's names."""
    settings = call.services.settings.current()
    return PluginSettings(**{name: attrgetter(OUR_NAME[name])(settings) for name in PluginSettings.model_fields})


def change_plugin_settings(call: Call, given: PluginSettings) -> PluginSettings:
    """Save any of those six settings to `config.toml`."""
    if not (values := given.model_dump(exclude_none=True)):
        raise BadInput(f"Give at least one of {', '.join(PluginSettings.model_fields)}.")
    save_patch(call, as_patch({OUR_NAME[name]: value for name, value in values.items()}))
    return plugin_settings(call)


def _named(owner: OwnerMemory, id: str) -> Memory:
    """Return the memory with that id. The plugin's programs expect a forgotten one not to be found."""
    memory = lookup.record(owner, id, EVERYTHING)
    if not isinstance(memory, Memory) or memory.status in ("forgotten", "retired"):
        raise NotFound(f"No memory has the id {id[:80]!r}.")
    return memory
