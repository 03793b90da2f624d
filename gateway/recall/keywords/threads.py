"""The turns of each conversation in order, and the branches that an edit or a swipe left behind."""

from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator, MutableSequence, Sequence
from itertools import chain, pairwise
from operator import attrgetter

from gateway.core.records import PAUSE_SECONDS, TurnCard
from gateway.recall.keywords.records import Records

order_of = attrgetter("time", "id")


def thread_of(card: TurnCard) -> str:
    return ascii((card.conversation or card.sessions, card.workspace))


def share_a_parent(parents: Iterable[str]) -> bool:
    named = list(filter(None, parents))
    return len(set(named)) < len(named)


class Threads:
    """A turn is known here by its first slot."""

    def __init__(self, records: Records) -> None:
        self._records = records
        self._turns: dict[str, MutableSequence[int]] = {}
        self._forked: set[str] = set()
        self.abandoned: set[str] = set()

    def add(self, thread: str, slots: MutableSequence[int], *, has_fork: bool) -> Sequence[Sequence[int]]:
        """Add turns, given in order, and return the sequences of turns that now follow each other."""
        records = self._records
        if turns := self._turns.get(thread):
            for slot in slots:
                insort(turns, slot, key=records.order)
            places = (bisect_left(turns, records.order(slot), key=records.order) for slot in slots)
            sequences = [turns[max(0, at - 1) : at + 2] for at in places]
            has_fork = any(map(records.parent, slots)) and share_a_parent(map(records.parent, turns))
        else:
            self._turns[thread] = turns = slots
            sequences = [slots]
        if has_fork or thread in self._forked:
            self._forked.add(thread)
            self._find_abandoned(turns)
        return sequences if records.conversation(slots[0]) else [*chain.from_iterable(map(self._parted, sequences))]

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
        for turns in filter(None, self._turns.values()):
            for part in [turns] if self._records.conversation(turns[-1]) else self._parted(turns):
                yield self._records.card(part[-1])

    def _parted(self, turns: Sequence[int]) -> Iterator[Sequence[int]]:
        """Split turns that name no conversation at their pauses."""
        times = [self._records.order(slot)[0] for slot in turns]
        pauses = [at for at in range(1, len(turns)) if times[at] - times[at - 1] > PAUSE_SECONDS]
        return (turns[start:end] for start, end in pairwise([0, *pauses, len(turns)]))

    def _find_abandoned(self, turns: Sequence[int]) -> None:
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
