"""What recall is asked."""

from collections.abc import Set as AbstractSet
from dataclasses import dataclass

from gateway.core.lifetimes import is_valid
from gateway.core.records import Memory, Scope, View
from gateway.recall.meaning.index import Sought

MOST_ITEMS = 4  # that one turn recalls


@dataclass(frozen=True, kw_only=True)
class Query:
    text: str
    now: float
    view: View
    previous: str = ""  # the person's words in the turn before
    utc_offset: float = 0  # seconds, for "yesterday"
    limit: int = MOST_ITEMS
    chars: int = 2400  # of all the items' texts together
    skip: AbstractSet[str] = frozenset()  # ids already in this conversation
    shown: AbstractSet[str] = frozenset()  # those of them that a block or a tool showed
    conversation: str = ""  # its own id; after a compaction, its earlier turns come first
    exchanges: bool = True  # an item is a whole exchange, with what amended it, and not only the side that matched
    held: AbstractSet[int] = frozenset()  # the digests of the messages in the request's history
    turns: bool = True  # False for memories only
    scope: Scope | None = None  # of memories
    explicit: bool = False  # a deliberate search: any shared word counts, and so does the same text
    sought: Sought | None = None  # for finding by meaning too

    def allows(self, memory: Memory) -> bool:
        wanted = memory.id not in self.skip and self.scope in (None, memory.scope)
        return wanted and is_valid(memory, self.now) and self.view.sees_memory(memory)
