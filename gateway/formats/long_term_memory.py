"""Records of dsh-long-term-memory, from its JSONL files or a v1 bundle, and lines of our own editable files."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StrictFloat, ValidationError

from gateway.core.reading import validated
from gateway.core.records import EVERYTHING, Memory, Scope
from gateway.core.times import parse_moment
from gateway.core.validation import OneScope, Words, describe
from gateway.files.lines import parse_line
from gateway.formats import bundle
from gateway.formats.intake import Intake
from gateway.memory.caches import content_key
from gateway.memory.withdraw.claims import normalise
from gateway.memory.write.changes import Author
from gateway.memory.write.redact import redact
from gateway.store.tables import MEMORIES

ORIGIN = "import:dsh-long-term-memory"
PENDING_FILE = "memory-pending.jsonl"
SCOPE_OF_FILE: dict[str, Scope] = {"user.jsonl": "user", "global.jsonl": "global", "memory.jsonl": "workspace"}


class _Record(BaseModel):
    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)

    id: str | None = None
    content: str
    scope: OneScope = None
    tags: Words | None = None
    created: StrictFloat | str | None = Field(None, alias="createdAt")
    updated: StrictFloat | str | None = Field(None, alias="updatedAt")
    hits: Annotated[float, Field(lt=1e9)] | None = None
    superseded: bool | None = None
    superseded_by: str | None = Field(None, alias="supersededBy")


class _Details(BaseModel):
    replaces: list[str] = []


def import_records(
    intake: Intake, values: Iterable[tuple[str, Any]], file_name: str = "", project: str | None = None
) -> None:
    """Import records, each given with its place in the source. The file's name overrides their scope."""
    found = []
    for place, value in values:
        try:
            found.append((place, _memory(intake, value, intake.scope or SCOPE_OF_FILE.get(file_name.lower()), project)))
        except ValueError as error:
            intake.skip(place, error)
    if file_name.lower() == PENDING_FILE:
        intake.hold_memories(_as_versions(intake, found), ORIGIN, "it was waiting for approval in dsh-long-term-memory")
    else:
        intake.add_memories(_as_versions(intake, found), ORIGIN)


def _as_versions(intake: Intake, placed: list[tuple[str, Memory]]) -> list[tuple[str, Memory]]:
    """Link each memory to the one that it superseded. As in the plugin, the last line with an id wins."""
    found = {memory.id: (place, memory) for place, memory in placed}
    intake.report.memories.duplicates += len(placed) - len(found)
    for _, old in list(found.values()):
        if old.superseded_by in found and old.superseded_by != old.id:
            place, new = found[old.superseded_by]
            found[new.id] = (place, replace(new, supersedes=old.id, version=found[old.id][1].version + 1))
    return list(found.values())


def import_bundle(intake: Intake, values: Iterable[tuple[str, Any]]) -> None:
    """Import a bundle's records. It may be old, so what was corrected or forgotten here since stays so."""
    view = intake.author.view if intake.author else EVERYTHING
    stored: defaultdict[tuple[str, str], list[Memory]] = defaultdict(list)
    for each in filter(view.sees_memory, intake.owner.memories()):
        stored[each.scope, normalise(each.content)].append(each)
    found: list[tuple[str, Memory]] = []
    successors: dict[str, str] = {}
    for place, value in values:
        try:
            fields = {key.strip().lower(): each for key, each in value.items()} if isinstance(value, dict) else value
            details = fields.pop(bundle.DETAILS, None) if isinstance(value, dict) else None
            if is_ours := details is not None and not (intake.author and intake.author.by_model):
                memory, replaced = _own_memory(intake, fields, details)
                if memory.kind == "rule":  # a bundle may be anybody's, so its rules wait for approval
                    memory = replace(
                        memory, provenance=replace(memory.provenance, author="import", import_id=intake.id)
                    )
                successors |= dict.fromkeys(replaced, memory.id)
            else:
                memory = _memory(intake, fields, intake.scope, None)
        except ValueError as error:
            intake.skip(place, describe(error) if isinstance(error, ValidationError) else error)
            continue
        # The plugin's bundle names no workspace, so a copy in any of them is that record.
        is_placed = is_ours or bool(intake.workspace)
        copies = stored[memory.scope, normalise(redact(memory.content))] if memory.status == "active" else []
        copies = [each for each in copies if each.workspace == memory.workspace or not is_placed]
        active = [each for each in copies if each.status == "active"]
        withdrawn = [each for each in copies if each.status in ("superseded", "forgotten")]
        if withdrawn and not active and not (is_ours and all(each.time < memory.time for each in withdrawn)):
            intake.leave_out("memories that were corrected or forgotten here, which `restore` brings back")
            intake.report.memories.duplicates += 1
        else:
            found.append((place, replace(memory, workspace=active[0].workspace) if active else memory))
    intake.add_memories(_as_versions(intake, found), ORIGIN)
    intake.follow_corrections(successors)


def _own_memory(intake: Intake, fields: dict[str, Any], details: Any) -> tuple[Memory, list[str]]:
    """Return a memory as our export wrote it, and the ids of the versions that it replaced."""
    record, replaced = validated(_Record, fields), validated(_Details, details).replaces
    plain = {"content": record.content, "scope": record.scope or "global", "tags": record.tags or ()}
    written = MEMORIES.adapter.validate_python({key.strip().lower(): each for key, each in details.items()} | plain)
    bundle.require_sound(written, "m")
    scope = intake.scope or written.scope
    workspace = ""
    if scope == "workspace":
        is_named = written.scope == scope and not intake.workspace
        workspace = written.workspace if is_named else intake.workspace_for_memories()
    memory, known = replace(written, scope=scope, workspace=workspace), intake.owner.catalog.memories.get(written.id)
    if memory == written and (known is None or content_key(known) == content_key(memory)):
        return memory, replaced
    # It was edited in the file, or goes to another place, and so is a memory of its own.
    id = intake.id_for("m", ORIGIN, scope, workspace, memory.content)
    return replace(memory, id=id, supersedes=None, version=1), []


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
