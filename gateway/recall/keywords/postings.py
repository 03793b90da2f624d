"""Which messages hold which terms.

A posting is one 64-bit number: term key, slot, tally. Sorted, a run of them is its own look-up table. Neighbours in a
run mostly share their high 48 bits, which are therefore kept once, as in a Roaring bitmap.
Small runs merge into larger ones up to a cap, so no single addition ever sorts much.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gateway.recall.text.terms import Message

LARGEST_RUN = 1 << 20
LARGEST_MERGE = 1 << 19  # other requests wait for one
_TALLY_BITS = 4
_TALLY_MASK = (1 << _TALLY_BITS) - 1
_LOW_HALF = 0xFFFF_FFFF
_HIGH_BITS = ~0xFFFF

Slots = NDArray[np.int64]
Floats = NDArray[np.float32]
Flags = NDArray[np.bool_]


class Holders(NamedTuple):
    """For one term after another: the messages that hold it, in slot order, and its tally in each."""

    slots: Slots
    tallies: NDArray[np.uint8]
    edges: list[int]  # where each term starts, and where the last one ends

    @classmethod
    def of(cls, by_term: Sequence[Sequence[int]]) -> "Holders":
        """Make one with no tallies."""
        slots = np.fromiter(chain.from_iterable(by_term), np.int64)
        return cls(slots, np.zeros(len(slots), np.uint8), [0, *accumulate(map(len, by_term))])

    @property
    def spans(self) -> list[slice]:
        return list(map(slice, self.edges, self.edges[1:]))

    def by_term(self) -> list[Slots]:
        return [self.slots[span] for span in self.spans]

    def only(self, kept: Flags) -> "Holders":
        at = kept.nonzero()[0]
        return Holders(self.slots.take(at), self.tallies.take(at), at.searchsorted(self.edges).tolist())


class Run(NamedTuple):
    """Sorted postings, in groups. Each posting is its group's base plus its own rest."""

    bases: NDArray[np.int64]
    starts: NDArray[np.int32]  # of each group in `rests`, and the end of the last
    rests: NDArray[np.uint16]

    @classmethod
    def of(cls, messages: Sequence[Message]) -> "Run":
        """Return the postings of messages whose slots count from 0."""
        sizes = [len(message.tallies) for message in messages]
        postings = np.frombuffer(b"".join([message.keys for message in messages]), "<u4").astype(np.int64)
        postings <<= 32
        postings |= (np.arange(len(messages), dtype=np.uint32) << _TALLY_BITS).repeat(sizes)
        postings |= np.frombuffer(b"".join([message.tallies for message in messages]), np.uint8)
        postings.sort()
        return cls.packed(postings)

    @classmethod
    def packed(cls, postings: NDArray[np.int64]) -> "Run":
        bases = postings & _HIGH_BITS
        is_edge = np.ones(len(postings) + 1, np.bool_)
        is_edge[1:-1] = bases[1:] != bases[:-1]
        starts = is_edge.nonzero()[0]
        return cls(bases.take(starts[:-1]), starts.astype(np.int32), postings.astype(np.uint16))

    def unpacked(self) -> NDArray[np.int64]:
        return self.bases.repeat(self.starts[1:] - self.starts[:-1]) + self.rests

    def keys_and_slots(self) -> Iterator[tuple[int, int]]:
        postings = self.unpacked().view(np.uint64)
        return zip((postings >> 32).tolist(), ((postings & _LOW_HALF) >> _TALLY_BITS).tolist(), strict=True)


class Postings:
    def __init__(self) -> None:
        self._runs: list[Run] = []

    def add(self, run: Run, first_slot: int, partitions: NDArray[np.int32]) -> None:
        """Add a run, whose slots then count from that one. A merge leaves out partition 0, whose messages are gone."""
        parts, size = [run._replace(bases=run.bases + (first_slot << _TALLY_BITS))], len(run.rests)
        while self._runs and len(self._runs[-1].rests) <= min(4 * size, LARGEST_MERGE - size):
            parts.append(self._runs.pop())
            size += len(parts[-1].rests)
        if len(parts) > 1:
            postings = np.concatenate([part.unpacked() for part in parts])
            postings.sort(kind="stable")  # merges what is already sorted, in linear time
            parts = [Run.packed(postings.compress(partitions.take(postings.astype(np.uint32) >> _TALLY_BITS)))]
        self._runs += parts

    def find(self, keys: Sequence[int], newest: int | None = None) -> Holders:
        """Return each key's holders, or only so many of the `newest`."""
        limits = np.array([key << 32 | low for key in keys for low in (0, _LOW_HALF)], np.uint64).view(np.int64)
        bounds = []
        for run in self._runs:
            groups = run.bases.searchsorted(limits)
            bounds.append((run, groups.tolist(), run.starts.take(groups).tolist()))
        bases, starts, ends, rests = [_EMPTY.bases], [_EMPTY.starts[:0]], [_EMPTY.starts[:0]], [_EMPTY.rests]
        edges, size = [0], 0
        for at in range(0, len(limits), 2):
            too_many = sum(cuts[at + 1] - cuts[at] for _, _, cuts in bounds) - newest if newest else 0
            for run, groups, cuts in bounds:
                start = cuts[at] + max(0, too_many)
                too_many -= cuts[at + 1] - cuts[at]
                if start < cuts[at + 1]:
                    first, last = groups[at], groups[at + 1]
                    group_edges = run.starts[first : last + 1]
                    group_edges = np.maximum(group_edges, start) if start > cuts[at] else group_edges
                    bases.append(run.bases[first:last])
                    starts.append(group_edges[:-1])
                    ends.append(group_edges[1:])
                    rests.append(run.rests[start : cuts[at + 1]])
                    size += len(rests[-1])
            edges.append(size)
        all_rests = np.concatenate(rests)
        first_slots = (np.concatenate(bases) & _LOW_HALF) >> _TALLY_BITS
        slots = first_slots.repeat(np.concatenate(ends) - np.concatenate(starts))
        slots += all_rests >> _TALLY_BITS
        tallies = all_rests.astype(np.uint8)
        tallies &= _TALLY_MASK
        return Holders(slots, tallies, edges)


_EMPTY = Run.of([])
