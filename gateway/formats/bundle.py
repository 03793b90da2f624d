"""The v1 bundle of dsh-long-term-memory, and memories as Markdown. Both hold only what is in use."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Annotated, Literal

from pydantic import BeforeValidator

from gateway.core.jsonio import Json
from gateway.core.records import SCOPES, Candidate, Memory, ScopeKey, Turn, is_own_id
from gateway.core.text import inert_markdown
from gateway.core.times import LAST_MOMENT
from gateway.memory.caches import newest_version
from gateway.store.tables import MEMORIES

DETAILS = "gateway"  # a record's other fields. The plugin passes over keys that it does not know.
_TIMES = ("time", "confirmed", "valid_until", "last_used", "reply_time")
FORMATS = {"json": "json", "bundle": "json", "markdown": "markdown", "md": "markdown"}


def format_named(name: object) -> str:
    """Return "json" or "markdown", for either name of each."""
    if (found := FORMATS.get(str(name).strip().lower())) is None:
        raise ValueError("the formats are json and markdown")
    return found


Format = Annotated[Literal["json", "markdown"], BeforeValidator(format_named)]


def render(memories: Sequence[Memory], format: str, versions: Mapping[str, Memory] | None = None) -> str:
    """Write the memories out. Without the store's `versions`, it holds only what the plugin's export would."""
    if format_named(format) == "json":
        return _as_bundle(memories, versions)
    return _as_markdown(memories, names_workspaces=versions is not None)


def _as_bundle(memories: Sequence[Memory], versions: Mapping[str, Memory] | None) -> str:
    replaced = defaultdict(list)
    for old in (versions or {}).values():
        if versions and old.superseded_by:
            replaced[newest_version(versions, old).id].append(old.id)
    records = []
    for memory in memories:
        record: Json = {"scope": memory.scope, "content": memory.content, "tags": memory.tags}
        if versions is not None:
            fields = MEMORIES.adapter.dump_python(memory, exclude=set(record), exclude_defaults=True)
            record[DETAILS] = fields | ({"replaces": replaced[memory.id]} if memory.id in replaced else {})
        records.append(record)
    text = json.dumps({"version": 1, "records": records}, ensure_ascii=False, indent=2) + "\n"
    return text.encode("utf-8", "backslashreplace").decode()  # half an emoji becomes its JSON escape


def _as_markdown(memories: Sequence[Memory], *, names_workspaces: bool) -> str:
    lines = ["# Long-term memory export"]
    ordered = sorted(memories, key=lambda memory: (SCOPES.index(memory.scope), memory.workspace))
    for (scope, workspace), entries in groupby(ordered, ScopeKey.of):
        name = inert_markdown(" ".join(workspace.split()))
        lines += ["", f"## {scope}: {name}" if name and names_workspaces else f"## {scope}", ""]
        for memory in entries:
            text = memory.content + (f" [{', '.join(memory.tags)}]" if memory.tags else "")
            # Later lines are quoted, so that none can pose as a heading or as another memory.
            lines.append("- " + "\n  > ".join(map(inert_markdown, text.splitlines())))
    return "\n".join(lines).encode("utf-8", "backslashreplace").decode() + "\n"


def require_sound(record: Memory | Turn | Candidate, prefix: str) -> None:
    """Refuse a row of our own exports whose id or times the gateway would not have written."""
    if not is_own_id(prefix, record.id):
        raise ValueError("its id was not made by the gateway")
    if not all(0 <= (getattr(record, name, None) or 0) < LAST_MOMENT for name in _TIMES):
        raise ValueError("one of its times is not a date")
