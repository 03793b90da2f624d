"""Records of dsh-long-term-memory, from its JSONL files or a v1 bundle, and lines of our own editable files."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StrictFloat

from gateway.core.reading import validated
from gateway.core.records import Memory, Scope
from gateway.core.times import parse_moment
from gateway.core.validation import AnyCase, Words
from gateway.files.lines import parse_line
from gateway.formats.intake import Intake
from gateway.memory.write.changes import Author

ORIGIN = "import:dsh-long-term-memory"
PENDING_FILE = "memory-pending.jsonl"
SCOPE_OF_FILE: dict[str, Scope] = {"user.jsonl": "user", "global.jsonl": "global", "memory.jsonl": "workspace"}


class _Record(BaseModel):
    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)

    id: str | None = None
    content: str
    scope: Annotated[Scope | None, AnyCase] = None
    tags: Words | None = None
    created: StrictFloat | str | None = Field(None, alias="createdAt")
    updated: StrictFloat | str | None = Field(None, alias="updatedAt")
    hits: Annotated[float, Field(lt=1e9)] | None = None
    superseded: bool | None = None
    superseded_by: str | None = Field(None, alias="supersededBy")


def import_records(
    intake: Intake, values: Iterable[tuple[str, Any]], file_name: str = "", project: str | None = None
) -> None:
    """Import records, each given with its place in the source. The file's name overrides their scope."""
    found: dict[str, tuple[str, Memory]] = {}
    for place, value in values:
        try:
            memory = _memory(intake, value, intake.scope or SCOPE_OF_FILE.get(file_name.lower()), project)
        except ValueError as error:
            intake.skip(place, error)
            continue
        intake.report.memories.duplicates += memory.id in found
        found[memory.id] = (place, memory)  # as in the plugin, the last line with an id wins
    for _, old in list(found.values()):
        if old.superseded_by in found and old.superseded_by != old.id:
            place, new = found[old.superseded_by]
            found[new.id] = (place, replace(new, supersedes=old.id, version=found[old.id][1].version + 1))
    if file_name.lower() == PENDING_FILE:
        intake.hold_memories(found.values(), ORIGIN, "it was waiting for approval in dsh-long-term-memory")
    else:
        intake.add_memories(found.values(), ORIGIN)


def _memory(intake: Intake, value: Any, scope: Scope | None, project: str | None) -> Memory:
    record = validated(_Record, value)
    author = intake.author or Author(origin=ORIGIN)
    if record.superseded and author.by_model:
        raise ValueError("it is marked as superseded")
    scope = scope or record.scope or ("workspace" if author.view.workspace else "global")
    workspace = intake.workspace_for_memories(project) if scope == "workspace" else ""

    def own_id(id: str) -> str:
        return intake.id_for("m", ORIGIN, scope, workspace, id)

    created = parse_moment(record.created, intake.zone) if record.created else intake.started
    memory = Memory(
        id=own_id(record.id or record.content.strip()),
        time=created,
        confirmed=parse_moment(record.updated, intake.zone) if record.updated and not record.superseded else created,
        content=record.content,
        scope=scope,
        workspace=workspace,
        kind="profile" if scope == "user" else "fact",
        tags=tuple(record.tags or ()),
        status="superseded" if record.superseded else "active",
        superseded_by=own_id(record.superseded_by) if record.superseded and record.superseded_by else None,
        origin=author.origin,
        uses=max(0, int(record.hits or 0)),
        extra={**({"id": record.id} if record.id else {}), **(record.model_extra or {})},
    )
    with suppress(ValueError):  # a line of our own says more
        line = parse_line(value, scope)
        labels: dict[str, Any] = {name: getattr(line, name) for name in ("kind", "entities", "aliases")}
        written = line.since or created
        return replace(
            memory, **labels, ttl=line.ttl, valid_until=line.valid_until, time=written, confirmed=written, extra={}
        )
    return memory
