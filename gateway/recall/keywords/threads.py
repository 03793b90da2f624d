"""The turns of each conversation in order, and the branches that an edit or a swipe left behind."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from operator import attrgetter

from gateway.core.records import PAUSE_SECONDS, TurnCard

_order = attrgetter("time", "id")


class Threads:
    def __init__(self) -> None:
        self._turns: defaultdict[object, list[TurnCard]] = defaultdict(list)
        self._forked: set[object] = set()
        self._first_child: dict[str, str] = {}
        self.abandoned: set[str] = set()

    def add(self, card: TurnCard) -> None:
        turns = self._turns[key := _key(card)]
        turns.insert(bisect_left(turns, _order(card), key=_order), card)
        if card.parent and self._first_child.setdefault(card.parent, card.id) != card.id:
            self._forked.add(key)
        if key in self._forked:
            self._find_abandoned(turns)

    def remove(self, card: TurnCard) -> None:
        turns = self._turns[_key(card)]
        del turns[bisect_left(turns, _order(card), key=_order)]

    def neighbour(self, card: TurnCard, step: int) -> TurnCard | None:
        """Return the next turn of its conversation or, with a step of -1, the one before."""
        turns = self._turns[_key(card)]
        at = bisect_left(turns, _order(card), key=_order) + step
        if 0 <= at < len(turns) and (card.conversation or abs(turns[at].time - card.time) <= PAUSE_SECONDS):
            return turns[at]
        return None

    def walk(self, card: TurnCard, step: int) -> Iterator[TurnCard]:
        """Yield the turns after it or, with a step of -1, those before it, without abandoned ones."""
        while other := self.neighbour(card, step):
            if (card := other).id not in self.abandoned:
                yield card

    def last_turns(self) -> Iterator[TurnCard]:
        """Yield the last turn of every conversation."""
        for turns in self._turns.values():
            ends = turns[-1:] if turns and turns[-1].conversation else turns
            yield from (card for card in ends if self.neighbour(card, 1) is None)

    def _find_abandoned(self, turns: list[TurnCard]) -> None:
        """Of the turns that share a parent, the one whose branch was used last goes on."""
        parent_of = {card.id: card.parent for card in turns}
        continued_by: dict[str, str] = {}
        for card in reversed(turns):
            id = card.id
            while (parent := parent_of.get(id)) and parent not in continued_by:
                continued_by[parent], id = id, parent
        for card in turns:
            if card.parent and (continued_by[card.parent] != card.id or card.parent in self.abandoned):
                self.abandoned.add(card.id)
            else:
                self.abandoned.discard(card.id)


def _key(card: TurnCard) -> object:
    return card.conversation or card.sessions, card.workspace
