"""The lines of an editable file. A line keeps its id through every version, so a diff shows only the change."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated

from pydantic import BaseModel, ConfigDict, StrictFloat

from gateway.core.reading import json_of, numbered, validated
from gateway.core.records import Kind, Memory, Scope, ScopeKey
from gateway.core.times import iso_time, parse_duration, parse_moment
from gateway.core.validation import AnyCase, Words
from gateway.memory.caches import first_version

LINE_ID = "line_id"  # in `Memory.extra`, when the line's own id could not be the memory's
MAX_FILE_BYTES = 64 * 2**20
_UNITS = (("d", 86_400), ("h", 3600), ("m", 60))


@dataclass(frozen=True, slots=True, kw_only=True)
class Line:
    id: str = ""
    content: str
    kind: Kind
    tags: tuple[str, ...] = ()
    entities: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    ttl: float | None = None
    valid_until: float | None = None
    since: float | None = None  # when its first version was written

    def statement(self) -> str:
        """Return the editable fields in a canonical spelling, for comparing."""
        return _json(self._fields())

    def text(self) -> str:
        since = {} if self.since is None else {"since": iso_time(self.since)}
        return _json({"id": self.id, **self._fields(), **since})

    def _fields(self) -> dict[str, object]:
        fields = {name: getattr(self, name) for name in ("content", "kind", "tags", "entities", "aliases")}
        fields["ttl"] = self.ttl and _duration(self.ttl)
        fields["valid_until"] = self.valid_until and iso_time(round(self.valid_until, 3))
        return {name: value for name, value in fields.items() if value}


class _Written(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    id: str | None = None
    content: str
    kind: Annotated[Kind | None, AnyCase] = None
    tags: Words | None = None
    entities: Words | None = None
    aliases: Words | None = None
    ttl: str | None = None
    valid_until: StrictFloat | str | None = None
    since: StrictFloat | str | None = None
    # Allowed and ignored: which file it is in decides both.
    scope: object = None
    workspace: object = None


def parse_file(data: bytes, scope: Scope) -> dict[int, Line]:
    """Return the lines by number, or raise ValueError naming the first bad one."""
    lines = {}
    for number, raw in numbered(data.splitlines()):
        try:
            lines[number] = parse_line(json_of(raw), scope)
        except ValueError as error:
            raise ValueError(f"line {number}: {error}") from None
    return lines


def parse_line(value: object, scope: Scope) -> Line:
    written = validated(_Written, value)
    if not written.content.strip():
        raise ValueError("its content is empty")
    return Line(
        id=(written.id or "").strip(),
        content=written.content.strip(),
        kind=written.kind or ("profile" if scope == "user" else "fact"),
        tags=_labels(written.tags),
        entities=_labels(written.entities),
        aliases=_labels(written.aliases),
        ttl=parse_duration(written.ttl) if written.ttl else None,
        valid_until=parse_moment(written.valid_until, end_of_day=True) if written.valid_until else None,
        since=parse_moment(written.since) if written.since else None,
    )


def by_line_id(memories: Mapping[str, Memory], place: ScopeKey) -> dict[str, Memory]:
    """Return, for each line that the scope has ever had, the version in use or else the last."""
    found: dict[str, Memory] = {}
    here = (each for each in memories.values() if each.scope == place.scope and each.workspace == place.workspace)
    for memory in sorted(here, key=lambda each: (each.status == "active", each.time, each.id)):
        id = line_id(memories, memory)
        taken = id in found and found[id].status == "active"
        found[memory.id if taken else id] = memory
    return found


def line_id(memories: Mapping[str, Memory], memory: Memory) -> str:
    first = first_version(memories, memory)
    return str(first.extra.get(LINE_ID, first.id))


def line_of(memories: Mapping[str, Memory], id: str, memory: Memory) -> Line:
    return Line(
        id=id,
        content=memory.content,
        kind=memory.kind,
        tags=memory.tags,
        entities=memory.entities,
        aliases=memory.aliases,
        ttl=memory.ttl,
        valid_until=memory.valid_until,
        since=round(first_version(memories, memory).time, 3),
    )


def lines_in_use(memories: Mapping[str, Memory], place: ScopeKey) -> list[Line]:
    """Return the scope's lines, the oldest first, so that a new memory is a new last line."""
    found = by_line_id(memories, place).items()
    lines = (line_of(memories, id, memory) for id, memory in found if memory.status == "active")
    return sorted(lines, key=lambda line: (line.since, line.id))


def render(lines: Iterable[Line]) -> bytes:
    return "".join(f"{line.text()}\n" for line in lines).encode("utf-8", "backslashreplace")


def _labels(labels: list[str] | None) -> tuple[str, ...]:
    return tuple(dict.fromkeys(each.strip() for each in labels or () if each.strip()))


def _duration(seconds: float) -> str:
    whole = (f"{int(seconds // size)}{unit}" for unit, size in _UNITS if seconds % size == 0)
    return next(whole, f"{seconds:.3f}".rstrip("0").removesuffix(".") + "s")


_json = json.JSONEncoder(ensure_ascii=False).encode
