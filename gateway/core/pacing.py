"""Keeps one long job from holding up the server's other requests.

A request gives up the interpreter some hundred times, for NumPy, SQL and sockets. Beside a busy thread it has to
win it back each time. While that thread rests, it runs straight through.
"""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

WORK_SECONDS = 0.003
REST_SECONDS = 0.002
# One transaction holds the write lock for as long as a batch takes, and requests wait for it.
BATCH_RECORDS = 100
BATCH_CHARS = 250_000


def paced(steps: Iterable[T]) -> Iterable[T]:
    """Yield the same steps with rests between them, except on a command's main thread, where nobody waits."""
    return steps if threading.current_thread() is threading.main_thread() else _with_rests(steps)


def _with_rests(steps: Iterable[T]) -> Iterator[T]:
    rested = time.perf_counter()
    for step in steps:
        if time.perf_counter() - rested > WORK_SECONDS:
            time.sleep(REST_SECONDS)
            rested = time.perf_counter()
        yield step


def batches(records: Iterable[T], size: Callable[[T], int]) -> Iterator[list[T]]:
    batch: list[T] = []
    chars = 0
    for record in records:
        batch.append(record)
        chars += size(record)
        if len(batch) >= BATCH_RECORDS or chars >= BATCH_CHARS:
            yield batch
            batch, chars = [], 0
    if batch:
        yield batch
