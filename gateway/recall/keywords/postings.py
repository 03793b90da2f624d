"""Which messages hold which terms.

A posting is one 64-bit number: term key, slot, tally. Sorted, a run of them is its own look-up table.
Small runs merge into larger ones up to a cap, so no single addition ever sorts much.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gateway.recall.text.terms import Message

LARGEST_RUN = 1 << 20
LARGEST_MERGE = 1 << 19  # other requests wait for one
_TALLY_BITS = 4
_TALLY_MASK = (1 << _TALLY_BITS) - 1
_LOW_HALF = 0xFFFF_FFFF

Slots = NDArray[np.int64]
Floats = NDArray[np.float32]
Flags = NDArray[np.bool_]


class Holders(NamedTuple):
    """For one term after another: the messages that hold it, in slot order, and its tally in each."""

    slots: Slots
    tallies: NDArray[np.uint8]
    edges: list[int]  # where each term starts, and where the last one ends

    @property
    def spans(self) -> list[slice]:
        return list(map(slice, self.edges, self.edges[1:]))

    def by_term(self) -> list[Slots]:
        return [self.slots[span] for span in self.spans]

    def only(self, kept: Flags) -> "Holders":
        at = kept.nonzero()[0]
        return Holders(self.slots.take(at), self.tallies.take(at), at.searchsorted(self.edges).tolist())


class Postings:
    def __init__(self) -> None:
        self._runs: list[NDArray[np.int64]] = []

    def add(self, first_slot: int, messages: Sequence[Message], partitions: NDArray[np.int32]) -> None:
        """Adds messages in consecutive slots. Those in partition 0 are gone, and a merge leaves them out."""
        sizes = [len(message.tallies) for message in messages]
        run = np.frombuffer(b"".join([message.keys for message in messages]), "<u4").astype(np.int64)
        run <<= 32
        run |= (np.arange(first_slot, first_slot + len(messages), dtype=np.uint32) << _TALLY_BITS).repeat(sizes)
        run |= np.frombuffer(b"".join([message.tallies for message in messages]), np.uint8)
        run.sort()
        parts, size = [run], len(run)
        while self._runs and len(self._runs[-1]) <= min(4 * size, LARGEST_MERGE - size):
            parts.append(self._runs.pop())
            size += len(parts[-1])
        if len(parts) > 1:
            run = np.concatenate(parts)
            run.sort(kind="stable")  # merges what is already sorted, in linear time
            run = run.compress(partitions.take(run.astype(np.uint32) >> _TALLY_BITS))
        self._runs.append(run)

    def find(self, keys: Sequence[int], newest: int | None = None) -> Holders:
        """Return each key's holders, or only so many of the `newest`."""
        limits = np.array([key << 32 | low for key in keys for low in (0, _LOW_HALF)], np.uint64).view(np.int64)
        bounds = [(run, run.searchsorted(limits).tolist()) for run in self._runs]
        pieces, edges, size = [limits[:0]], [0], 0
        for at in range(0, len(limits), 2):
            too_many = sum(cuts[at + 1] - cuts[at] for _, cuts in bounds) - newest if newest else 0
            for run, cuts in bounds:
                start = cuts[at] + max(0, too_many)
                too_many -= cuts[at + 1] - cuts[at]
                if start < cuts[at + 1]:
                    pieces.append(run[start : cuts[at + 1]])
                    size += len(pieces[-1])
            edges.append(size)
        postings = np.concatenate(pieces)
        tallies = postings.astype(np.uint8)
        tallies &= _TALLY_MASK
        postings &= _LOW_HALF
        postings >>= _TALLY_BITS
        return Holders(postings, tallies, edges)
