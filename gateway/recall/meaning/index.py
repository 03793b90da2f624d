"""One space's vectors, in memory. Not thread-safe.

A vector is kept as one byte a dimension, and its signs again as bits. The share of signs in which two vectors differ
estimates their angle, at a small part of a dot product's cost. So only those that may be close are multiplied.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gateway.core.records import Embedding
from gateway.recall.meaning.space import Vectors

SLACK = 3  # standard deviations of that estimate


class Neighbour(NamedTuple):
    id: str  # of the memory or turn
    digest: int  # of the passage
    cosine: float


def pack(vectors: Vectors) -> bytes:
    """Return unit vectors as they are stored."""
    largest = np.maximum(np.abs(vectors).max(axis=1, keepdims=True), 1e-12)
    packed: bytes = np.rint(vectors * (127 / largest)).astype(np.int8).tobytes()
    return packed


class VectorIndex:
    def __init__(self, dimensions: int) -> None:
        self._dimensions = dimensions
        self._rows: dict[str, tuple[int, Embedding]] = {}  # by source: where its vectors start
        self._passages: list[tuple[str, int]] = []  # the source and digest of each vector
        self._values = np.zeros((0, dimensions), np.int8)
        self._signs = _signs_of(self._values).T
        self._kinds = np.zeros(0, np.intp)
        self._times = np.zeros(0, np.float64)

    def passages(self, id: str) -> tuple[tuple[int, int], ...]:
        """Return the kind and digest of each passage that a memory or turn has a vector for."""
        return self._rows[id][1].passages if id in self._rows else ()

    def put(self, rows: Sequence[tuple[Embedding, bytes]]) -> None:
        """Add or replace rows, each with its packed vectors."""
        values = np.frombuffer(b"".join(packed for _, packed in rows), np.int8).reshape(-1, self._dimensions)
        new = slice(len(self._passages), len(self._passages) + len(values))
        self._make_room(new.stop)
        self._values[new], self._signs[:, new] = values, _signs_of(values).T
        self._kinds[new] = [kind for row, _ in rows for kind, _ in row.passages]
        self._times[new] = [row.time for row, _ in rows for _ in row.passages]
        for row, _ in rows:
            self.remove(row.source)
            self._rows[row.source] = len(self._passages), row
            self._passages += ((row.source, digest) for _, digest in row.passages)

    def remove(self, id: str) -> None:
        if id in self._rows:
            start, row = self._rows.pop(id)
            gone = slice(start, start + len(row.passages))
            self._values[gone] = self._signs[:, gone] = 0

    def near(self, vector: Vectors, least: Vectors) -> Iterator[Neighbour]:
        """Yield those that reach the `least` cosine for their kind: the furthest past it first, then the newest."""
        size = len(self._passages)
        differing = np.zeros(size, np.uint16)
        for theirs, ours in zip(self._signs, _signs_of(vector[np.newaxis])[0], strict=True):
            differing += np.bitwise_count(theirs[:size] ^ ours)
        most = self._dimensions * np.arccos(least) / math.pi + SLACK * math.sqrt(self._dimensions) / 2
        rows = (differing <= most.astype(np.uint16).take(self._kinds[:size])).nonzero()[0]

        values = self._values[rows].astype(np.float32)
        # Not `@`: BLAS would wake its threads, and may sum two equal rows in different orders.
        lengths = np.sqrt(np.einsum("ij,ij->i", values, values))
        cosines = np.einsum("ij,j->i", values, vector) / np.maximum(lengths, 1)
        margins = cosines - least.take(self._kinds[rows])
        close = (margins >= 0).nonzero()[0]
        for at in close[np.lexsort((-self._times[rows[close]], -margins[close]))].tolist():
            id, digest = self._passages[rows[at]]
            yield Neighbour(id, digest, cosines.item(at))

    def _make_room(self, size: int) -> None:
        if size > len(self._kinds):
            more = (0, size + size // 4 - len(self._kinds))
            self._values, self._signs = np.pad(self._values, (more, (0, 0))), np.pad(self._signs, ((0, 0), more))
            self._signs = np.ascontiguousarray(self._signs)
            self._kinds, self._times = np.pad(self._kinds, more), np.pad(self._times, more)


def _signs_of(values: Vectors | NDArray[np.int8]) -> NDArray[np.uint64]:
    bits = np.zeros((len(values), math.ceil(values.shape[1] / 64) * 64), np.bool_)
    bits[:, : values.shape[1]] = values > 0
    return np.packbits(bits, axis=1).view(np.uint64)


class Sought(NamedTuple):
    """A request's vector, and those to compare it with."""

    vector: Vectors
    among: VectorIndex
