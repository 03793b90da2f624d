"""The terms of the messages that were added last. They show whether an earlier search would now find more."""

from collections import deque
from collections.abc import Iterator
from collections.abc import Set as AbstractSet
from itertools import takewhile

from gateway.recall.keywords.postings import Run

MOST_MESSAGES = 512
MOST_POSTINGS = 2000  # added at once; more come from a load, an import or a paste


class Latest:
    def __init__(self) -> None:
        self._messages: deque[tuple[int, AbstractSet[int]]] = deque()  # each one's slot and keys, the newest first
        self.first_slot = 1  # from which it has every message

    def add(self, run: Run, slots: range) -> None:
        if len(run.rests) > MOST_POSTINGS:
            self._messages.clear()
            self.first_slot = slots.stop
            return
        self._messages.extendleft((slots[at], keys) for at, keys in sorted(run.keys_by_slot().items()))
        while len(self._messages) > MOST_MESSAGES:
            self.first_slot = self._messages.pop()[0] + 1

    def since(self, slot: int) -> Iterator[tuple[int, AbstractSet[int]]]:
        """Yield the slot and the keys of each message from that slot on."""
        return takewhile(lambda message: message[0] >= slot, self._messages)
