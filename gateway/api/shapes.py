"""The request and response models that several routes share."""

import time
from collections.abc import Iterable
from itertools import islice
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from gateway.core.errors import BadInput
from gateway.core.lifetimes import is_expired, is_valid
from gateway.core.records import Candidate, Kind, Memory, Receipt, Scope, Status, Turn, TurnCard
from gateway.core.text import literal_pattern
from gateway.core.times import parse_moment
from gateway.store.rows import Position

Row = TypeVar("Row", Turn, Candidate, Receipt)

Seconds = Annotated[float, Field(description="Seconds since the epoch.")]
Milliseconds = Annotated[int, Field(description="Milliseconds since the epoch.")]
Moment = Annotated[
    float | None,
    BeforeValidator(
        lambda value: None if value is None else parse_moment(value), json_schema_input_type=float | str | None
    ),
    Field(description="Epoch seconds, or a date or time."),
]
NextCursor = Annotated[str | None, Field(description="Pass it as `cursor` for the next page. Null on the last.")]


class Strict(BaseModel):
    """For requests: a misspelt key is an error, and not a filter or a setting that is silently left out."""

    model_config = ConfigDict(extra="forbid")


class Paged(Strict):
    limit: int = Field(default=50, ge=1, le=500)
    cursor: str | None = Field(default=None, description="The `next_cursor` of the page before.")


class Named(BaseModel):
    id: str


class Done(BaseModel):
    ok: bool


class Error(BaseModel):
    error: str


class RunGranted(BaseModel):
    id: str
    workspace: str
    on: bool
    why: str


class RunEnded(BaseModel):
    used: bool


class Source(BaseModel):
    origin: str = Field(description="The tool, command or importer that wrote it.")
    turn: str | None


class Record(BaseModel):
    """One version of a memory: the fields of dsh-long-term-memory, and the gateway's own."""

    id: str
    scope: Scope
    content: str
    tags: tuple[str, ...]
    source: Source
    createdAt: Milliseconds
    updatedAt: Milliseconds
    hits: int = Field(description="Days on which it was recalled.")
    superseded: bool
    supersededBy: str | None = None
    workspace: str
    kind: Kind
    entities: tuple[str, ...]
    aliases: tuple[str, ...]
    conflicts: tuple[str, ...]
    status: Status
    version: int
    supersedes: str | None
    ttl: float | None = Field(description="Seconds from `updatedAt` until it may be out of date.")
    validUntil: Milliseconds | None
    valid: bool = Field(description="Whether it can be recalled.")
    expired: bool = Field(description="Its `ttl` has run out. It is still recalled, with a warning.")

    @classmethod
    def of(cls, memory: Memory, **more: Any) -> Self:
        now = time.time()
        same = ("id", "scope", "content", "tags", "workspace", "kind", "entities", "aliases", "conflicts")
        more |= {key: getattr(memory, key) for key in (*same, "status", "version", "supersedes", "ttl")}
        more |= {"supersededBy": memory.superseded_by} if memory.superseded_by else {}
        return cls(
            source=Source(origin=memory.origin, turn=memory.source_turn),
            createdAt=int(memory.time * 1000),
            updatedAt=int((memory.confirmed or memory.time) * 1000),
            hits=memory.uses,
            superseded=memory.status == "superseded",
            validUntil=int(memory.valid_until * 1000) if memory.valid_until else None,
            valid=is_valid(memory, now),
            expired=is_expired(memory, now),
            **more,
        )


class ArchivedTurn(BaseModel):
    """A person's words and the visible reply."""

    id: str
    time: Seconds
    sessions: tuple[str, ...]
    workspace: str
    words: str
    reply: str
    speaker: str = Field(description="A name, where an import gave one.")
    reply_speaker: str
    muted: bool = Field(description="Kept out of recall, since it or what it states was forgotten or corrected.")
    cut: bool = Field(description="Whether the texts are excerpts. `history` gives them whole.")

    @classmethod
    def of(cls, turn: Turn, words: str | None = None, reply: str | None = None) -> Self:
        words, reply = words or turn.words, reply or turn.reply
        same = {key: getattr(turn, key) for key in ("id", "time", "sessions", "workspace", "speaker", "reply_speaker")}
        cut = (words, reply) != (turn.words, turn.reply)
        return cls(words=words, reply=reply, muted=bool(turn.silenced_by), cut=cut, **same)


def excerpt(text: str, words: Iterable[str], chars: int) -> str:
    """Return about `chars` characters, starting a little before the first of `words` that the text holds."""
    if len(text) <= chars:
        return text
    places = (literal_pattern(word).search(text) for word in words)
    first = next((place.start() for place in places if place), 0)
    start = max(0, min(first - chars // 4, len(text) - chars))
    return "…" * (start > 0) + text[start : start + chars] + "…" * (start + chars < len(text))


def first_page(rows: Iterable[Row], limit: int) -> tuple[list[Row], str | None]:
    """Return the first rows, and the cursor of the next page if there is one."""
    found = list(islice(rows, limit + 1))
    return found[:limit], cursor_after(found[limit - 1]) if len(found) > limit else None


def cursor_after(row: Memory | Turn | TurnCard | Candidate | Receipt) -> str:
    return f"{row.time!r}~{row.id}"


def position(cursor: str | None) -> Position | None:
    if cursor is None:
        return None
    moment, _, id = cursor.partition("~")
    if not (moment.replace(".", "", 1).isdecimal() and id and id.isascii() and id.isprintable()):
        raise BadInput("cursor must be the next_cursor of an earlier page")
    return float(moment), id
