"""Keeps one long job from holding up the server's other requests.

A request gives up the interpreter some hundred times, for NumPy, SQL and sockets. Beside a busy thread it has to
win it back each time. While that thread rests, it runs straight through.
"""

import threading
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

WORK_SECONDS = 0.003
REST_SECONDS = 0.002


def paced(steps: Iterable[T]) -> Iterable[T]:
    """The same steps, with rests between them. A command works on the main thread, where nobody is waiting."""
    return steps if threading.current_thread() is threading.main_thread() else _with_rests(steps)


def _with_rests(steps: Iterable[T]) -> Iterator[T]:
    rested = time.perf_counter()
    for step in steps:
        if time.perf_counter() - rested > WORK_SECONDS:
            time.sleep(REST_SECONDS)
            rested = time.perf_counter()
        yield step
