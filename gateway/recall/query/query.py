"""What recall is asked, and what it answers."""

from collections.abc import Set as AbstractSet
from dataclasses import dataclass

from gateway.core.records import Memory, Mention, Scope, Side, Turn, View


@dataclass(frozen=True, kw_only=True)
class Query:
    text: str
    now: float
    view: View
    previous: str = ""  # the person's words in the turn before
    utc_offset: float = 0  # seconds, for "yesterday"
    limit: int = 4
    chars: int = 2400  # of all the items' texts together
    skip: AbstractSet[str] = frozenset()  # ids already in this conversation
    held: AbstractSet[int] = frozenset()  # the digests of the messages in the request's history
    turns: bool = True  # False for memories only
    scope: Scope | None = None  # of memories
    explicit: bool = False  # a deliberate search: any shared word counts, and so does the same text


@dataclass(frozen=True)
class Item:
    record: Memory | Turn
    side: Side | None
    text: str  # raw: a memory's content, or an excerpt of one side of a turn
    score: float
    words: tuple[str, ...]  # the person's words that matched, as typed
    reason: str


@dataclass(frozen=True)
class Picked:
    items: tuple[Item, ...] = ()
    passed_over: tuple[Mention, ...] = ()
