"""The terms of the messages that were added last. They show whether an earlier search would now find more."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable

from gateway.recall.keywords.postings import Run

MOST_POSTINGS = 50_000  # after which it starts again


class Latest:
    """It answers in a fraction of the time that the postings take, since it has few and they are Python's own."""

    def __init__(self) -> None:
        self.first_slot = 1  # from which it has every message
        self._slots: defaultdict[int, list[int]] = defaultdict(list)  # by key
        self._postings = 0

    def add(self, run: Run, slots: range) -> None:
        self._postings += len(run.rests)
        if self._postings > MOST_POSTINGS:
            self._slots.clear()
            self.first_slot, self._postings = slots.stop, 0
            return
        for key, at in run.keys_and_slots():
            self._slots[key].append(slots[at])

    def find(self, keys: Iterable[int], since: int) -> list[list[int]]:
        """Return each key's holders from that slot on."""
        return [slots[bisect_left(slots, since) :] for slots in (self._slots.get(key, []) for key in keys)]
