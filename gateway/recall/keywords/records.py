"""The record in each slot. A turn's card is made when it is asked for, since a large store's would fill the memory."""

import sys
from array import array
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import compress, repeat
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.dtypes import StringDType
from numpy.typing import NDArray

from gateway.core import jsonio
from gateway.core.records import Memory, Provenance, TurnCard

ORIGINS_KEPT = 8192
CARDS_KEPT = 2048

_provenance_fields = attrgetter(*Provenance.__match_args__)
_NO_TURN = TurnCard("", 0.0, (), "")


TurnLinks = tuple[float, str, str, str, tuple[str, ...]]  # its time, id, conversation and parent, and what it was shown
links_of = attrgetter("time", "id", "conversation", "parent", "shown")


class Facts(NamedTuple):
    """Some records' cards, as one list for each field. A memory has only its id there."""

    ids: list[str]
    times: list[float]
    unread: list[bool]
    silenced: list[bool]
    conversations: list[str]
    parents: list[str]
    shown: dict[str, Sequence[str]]  # by id, where there are any
    origins: list[int]  # places in the list below
    distinct_origins: list[str]  # each a turn's sessions, workspace and provenance, as JSON

    @classmethod
    def of(cls, records: Sequence[Memory | TurnCard]) -> "Facts":
        cards = [each if isinstance(each, TurnCard) else _NO_TURN for each in records]
        origins: dict[str, int] = {}
        return cls(
            [each.id for each in records],
            [each.time for each in cards],
            [each.unread for each in cards],
            [each.silenced for each in cards],
            [each.conversation for each in cards],
            [each.parent for each in cards],
            {each.id: each.shown for each in cards if each.shown},
            [origins.setdefault("" if each is _NO_TURN else _origin_of(each), len(origins)) for each in cards],
            list(origins),
        )


class Records:
    """Reads like a list by slot, with None for a record that has gone. Each has two slots, from slot 2 on."""

    def __init__(self) -> None:
        self.memories: dict[str, Memory] = {}
        self._ids: NDArray[Any] = np.zeros(1, StringDType())  # a quarter of a list's size
        self._parents: NDArray[Any] = self._ids.copy()
        self._conversations = [""]
        self._times, self._origins = array("d", [0]), array("i", [0])
        self._unread, self._silenced = bytearray(1), bytearray(1)
        self._shown: list[tuple[str, ...]] = [()]
        self._distinct_origins: list[str] = []
        self._origin_numbers: dict[str, int] = {}  # of the latest
        self.card = lru_cache(CARDS_KEPT)(self._make_card)  # a turn that changes gets a new slot

    def __len__(self) -> int:
        return 2 * len(self._times)

    def __getitem__(self, slot: int) -> Memory | TurnCard | None:
        if id := self._ids[slot >> 1]:
            return self.memories.get(id) or self.card(slot)
        return None

    def _make_card(self, slot: int) -> TurnCard:
        """Return the card in a slot that holds a turn."""
        row = slot >> 1
        sessions, workspace, provenance = _decoded(self._distinct_origins[self._origins[row]])
        return TurnCard(
            self._ids[row],
            self._times[row],
            sessions,
            workspace,
            self._unread[row] == 1,
            self._silenced[row] == 1,
            self._conversations[row],
            self._parents[row],
            self._shown[row],
            provenance,
        )

    def id(self, slot: int) -> str:
        return str(self._ids[slot >> 1])

    def parent(self, slot: int) -> str:
        return str(self._parents[slot >> 1])

    def conversation(self, slot: int) -> str:
        return self._conversations[slot >> 1]

    def order(self, slot: int) -> tuple[float, str]:
        return self._times[slot >> 1], self._ids[slot >> 1]

    def ids(self) -> list[str]:
        return list(filter(None, self._ids.tolist()))

    def links(self) -> Iterator[TurnLinks]:
        """Yield those of every turn as it is now, several times as fast as their cards are made."""
        ids, parents = (column[: len(self._times)].tolist() for column in (self._ids, self._parents))
        is_turn = [id and id not in self.memories for id in ids]
        columns = (self._times[:], ids, self._conversations[:], parents, self._shown[:])
        return compress(zip(*columns, strict=True), is_turn)

    def extend(self, facts: Facts) -> Sequence[int]:
        """Append the records, and return a number for each that only those of the same origin share."""
        if len(self._origin_numbers) > ORIGINS_KEPT:
            self._origin_numbers.clear()
        new = [each for each in facts.distinct_origins if each not in self._origin_numbers]
        self._origin_numbers.update((each, number) for number, each in enumerate(new, len(self._distinct_origins)))
        self._distinct_origins += new
        numbers = [self._origin_numbers[each] for each in facts.distinct_origins]
        self._origins += (origins := array("i", [numbers[each] for each in facts.origins]))
        rows = slice(start := len(self._times), start + len(facts.ids))
        self.make_room(2 * rows.stop)
        self._ids[rows], self._parents[rows] = facts.ids, facts.parents
        self._conversations += map(dict[str, str]().setdefault, facts.conversations, facts.conversations)  # one copy
        shown = {id: tuple(map(sys.intern, ids)) for id, ids in facts.shown.items()}
        self._shown += map(shown.get, facts.ids, repeat(()))
        self._times.fromlist(facts.times)
        self._unread.extend(facts.unread)
        self._silenced.extend(facts.silenced)
        return origins

    def make_room(self, slots: int) -> None:
        self._ids, self._parents = with_room(self._ids, slots // 2), with_room(self._parents, slots // 2)

    def remove(self, slot: int) -> None:
        self.memories.pop(self.id(slot), None)
        self._ids[slot >> 1] = ""


def with_room(column: NDArray[Any], size: int) -> NDArray[Any]:
    """Return the column or, if it is shorter than that, a copy with room to spare."""
    if size <= len(column):
        return column
    larger = np.zeros(size + size // 16, column.dtype)
    larger[: len(column)] = column
    return larger


def _origin_of(card: TurnCard) -> str:
    return jsonio.dumps((card.sessions, card.workspace, _provenance_fields(card.provenance))).decode()


@lru_cache(maxsize=ORIGINS_KEPT)
def _decoded(origin: str) -> tuple[tuple[str, ...], str, Provenance]:
    sessions, workspace, (author, said_in, *rest) = jsonio.loads(origin)
    return tuple(sessions), workspace, Provenance(author, tuple(said_in), *rest)
