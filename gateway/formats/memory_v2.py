"""The records of dsh-memory-v2: four collections, each a JSON array."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from gateway.core.reading import validated
from gateway.core.records import Kind, Memory
from gateway.core.times import parse_duration, parse_moment
from gateway.core.validation import Words
from gateway.formats.episodes import import_episodes
from gateway.formats.intake import Intake

ORIGIN = "import:dsh-memory-v2"
KIND_OF_COLLECTION: dict[str, Kind] = {"语义": "fact", "结论": "conclusion", "画像": "profile", "临时": "temporary"}
_CONFLICT_KEYS = ("id", "记录id", "with")


class _Earlier(BaseModel):
    model_config = ConfigDict(extra="allow")

    text: str
    archived: str | None = Field(None, alias="归档时间")


class _Record(BaseModel):
    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)

    id: str | None = None
    text: str
    quote: str | None = Field(None, alias="原话")
    source: str | None = Field(None, alias="来源")
    event_time: str | None = None
    last_confirmed: str | None = None
    last_recalled: str | None = None
    ttl: str | None = None
    uses: Annotated[int, Field(lt=10**9)] | None = Field(None, alias="被召回次数")
    entities: Words | None = Field(None, alias="实体")
    conflicts: list[str | dict[str, Any]] | None = Field(None, alias="冲突")
    state: str | None = Field(None, alias="状态")
    history: list[_Earlier] | None = Field(None, alias="历史")


def is_store(folder: Path) -> bool:
    return (folder / "当前").is_dir() or (folder / "情景").is_dir()


def import_store(intake: Intake, folder: Path) -> None:
    intake.found("dsh-memory-v2")
    if (folder / ".memory-v2-transaction.json").exists():
        intake.note("dsh-memory-v2 was stopped in the middle of a write. Start it once, then import again.")
    turn_of = import_episodes(intake, folder)
    collections = {name: intake.read_json(folder / "当前" / f"{name}.json", list) for name in KIND_OF_COLLECTION}
    import_collections(intake, collections, turn_of)
    if intake.read_json(folder / "当前" / "策略.json", dict):
        intake.skip("策略.json", "it is a free-form object; save what matters in it with `remember`")


def import_collections(intake: Intake, collections: Mapping[str, Iterable[Any]], turn_of: Mapping[str, str]) -> None:
    found: list[tuple[str, Memory]] = []
    for name, values in collections.items():
        for number, value in enumerate(values, start=1):
            place = f"{name}.json record {number}"
            try:
                record = validated(_Record, value)
                memory = _memory(intake, place, record, KIND_OF_COLLECTION.get(name, "fact"), turn_of)
                found += ((place, each) for each in _with_history(intake, memory, record.history or []))
            except ValueError as error:
                intake.skip(place, error)
    opposed: dict[str, list[str]] = {memory.id: [] for _, memory in found}
    for _, memory in found:
        for other in filter(opposed.__contains__, memory.conflicts):  # the plugin notes one side only
            opposed[memory.id].append(other)
            opposed[other].append(memory.id)
    mirrored = ((place, replace(each, conflicts=tuple(dict.fromkeys(opposed[each.id])))) for place, each in found)
    intake.add_memories(mirrored, ORIGIN)


def _memory(intake: Intake, place: str, record: _Record, kind: Kind, turn_of: Mapping[str, str]) -> Memory:
    ttl, written = None, intake.started
    try:
        ttl = parse_duration(record.ttl) if record.ttl else None
    except ValueError as error:
        intake.note(f"{place} was imported without its ttl: {error}")
    if stamp := record.event_time or record.last_confirmed:
        written = parse_moment(stamp, UTC)
    else:
        with suppress(ValueError):  # the source is free text, and often a time
            written = parse_moment(record.source or "", intake.zone)
    scope = intake.scope or ("user" if kind == "profile" else "global")
    extra = {"id": record.id, "来源": record.source, **(record.model_extra or {})}
    return Memory(
        id=intake.id_for("m", ORIGIN, record.id or record.text),
        time=written,
        confirmed=parse_moment(record.last_confirmed, UTC) if record.last_confirmed else written,
        content=record.text,
        scope=scope,
        workspace=intake.workspace_for_memories() if scope == "workspace" else "",
        kind=kind,
        entities=tuple(name for each in record.entities or () for name in re.split("[,，、|]", each)),
        conflicts=tuple(intake.id_for("m", ORIGIN, _id_in(each)) for each in record.conflicts or ()),
        ttl=ttl,
        status="active" if record.state in (None, "生效") else "forgotten",
        evidence=record.quote if record.quote and record.quote != record.text else "",
        origin=ORIGIN,
        source_turn=turn_of.get((record.source or "").strip()),
        uses=max(0, record.uses or 0),
        last_used=parse_moment(record.last_recalled, UTC) if record.last_recalled else None,
        extra={key: value for key, value in extra.items() if value not in (None, "", [])},
    )


def _id_in(conflict: str | dict[str, Any]) -> str:
    if isinstance(conflict, str):
        return conflict
    return next((str(conflict[key]) for key in _CONFLICT_KEYS if key in conflict), "")


def _with_history(intake: Intake, current: Memory, history: list[_Earlier]) -> list[Memory]:
    """Return a record's versions, the oldest first. An entry that repeats the text makes no version."""
    texts = [*(each.text for each in history), current.content]
    versions: list[Memory] = []
    written = current.time
    for earlier, following in zip(history, texts[1:], strict=True):
        if earlier.text != following:
            id = intake.id_for("m", current.id, str(len(versions)))
            old = replace(current, id=id, content=earlier.text, time=written, confirmed=written, status="superseded")
            versions.append(replace(old, conflicts=(), evidence="", uses=0, extra=earlier.model_extra or {}))
            written = parse_moment(earlier.archived, UTC) if earlier.archived else written
    # The source names the turn that the first version came from.
    source = None if versions else current.source_turn
    versions.append(replace(current, time=written, confirmed=max(written, current.confirmed), source_turn=source))
    ids = [None, *(each.id for each in versions), None]
    return [
        replace(each, version=at + 1, supersedes=ids[at], superseded_by=ids[at + 2]) for at, each in enumerate(versions)
    ]
