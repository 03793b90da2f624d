"""The turns of each conversation in order, and the branches that an edit or a swipe left behind."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import filterfalse, pairwise
from operator import attrgetter

from gateway.core.records import PAUSE_SECONDS, TurnCard
from gateway.recall.keywords.records import Records

order_of = attrgetter("time", "id")


def thread_of(card: TurnCard) -> str:
    return ascii((card.conversation or card.sessions, card.workspace))


class Threads:
    """A turn is known here by its first slot."""

    def __init__(self, records: Records) -> None:
        self._records = records
        self._turns: dict[str, list[int]] = {}
        self._forked: set[str] = set()
        self.abandoned: set[str] = set()

    def add(self, thread: str, slots: list[int]) -> Iterable[tuple[int, int]]:
        """Add turns, given in order, and return the pairs of turns that have become neighbours."""
        records = self._records
        pairs: Iterable[tuple[int, int]]
        if turns := self._turns.get(thread):
            pairs = []
            for slot in slots:
                turns.insert(at := bisect_left(turns, records.order(slot), key=records.order), slot)
                pairs += pairwise(turns[max(0, at - 1) : at + 2])
        else:
            self._turns[thread] = turns = slots
            pairs = pairwise(slots)
        if any(map(records.parent, slots)):
            parents = list(filter(None, map(records.parent, turns)))
            if len(set(parents)) < len(parents):
                self._forked.add(thread)
        if thread in self._forked:
            self._find_abandoned(turns)
        return pairs if records.conversation(slots[0]) else filterfalse(self._is_pause, pairs)

    def remove(self, card: TurnCard) -> None:
        turns = self._turns[thread_of(card)]
        del turns[bisect_left(turns, order_of(card), key=self._records.order)]

    def neighbour(self, card: TurnCard, step: int) -> TurnCard | None:
        """Return the next turn of its conversation or, with a step of -1, the one before."""
        turns = self._turns.get(thread_of(card), [])
        at = bisect_left(turns, order_of(card), key=self._records.order) + step
        if 0 <= at < len(turns):
            other = self._records.card(turns[at])
            if card.conversation or abs(other.time - card.time) <= PAUSE_SECONDS:
                return other
        return None

    def walk(self, card: TurnCard, step: int) -> Iterator[TurnCard]:
        """Yield the turns after it or, with a step of -1, those before it, without abandoned ones."""
        while other := self.neighbour(card, step):
            if (card := other).id not in self.abandoned:
                yield card

    def last_turns(self) -> Iterator[TurnCard]:
        """Yield the last turn of every conversation."""
        records = self._records
        for turns in filter(None, self._turns.values()):
            if not records.conversation(turns[-1]):
                yield from (records.card(slot) for slot, _ in filter(self._is_pause, pairwise(turns)))
            yield records.card(turns[-1])

    def _is_pause(self, pair: tuple[int, int]) -> bool:
        (earlier, _), (later, _) = map(self._records.order, pair)
        return later - earlier > PAUSE_SECONDS

    def _find_abandoned(self, turns: list[int]) -> None:
        """Of the turns that share a parent, the one whose branch was used last goes on."""
        parent_of = {self._records.id(slot): self._records.parent(slot) for slot in turns}
        continued_by: dict[str, str] = {}
        for id in reversed(parent_of):
            child = id
            while (parent := parent_of.get(child)) and parent not in continued_by:
                continued_by[parent], child = child, parent
        for id, parent in parent_of.items():
            if parent and (continued_by[parent] != id or parent in self.abandoned):
                self.abandoned.add(id)
            else:
                self.abandoned.discard(id)
