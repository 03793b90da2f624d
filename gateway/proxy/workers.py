"""The threads on which requests do whatever may block."""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal, TypeVar, TypeVarTuple

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")
Lane = Literal["prepare", "body", "tools", "save"]

THREADS = 16  # each may hold one connection to the store


class Workers:
    def __init__(self) -> None:
        # Writes have threads of their own, so that those waiting for a lock keep no new request from its provider.
        self._readers, self._writers = ThreadPoolExecutor(THREADS), ThreadPoolExecutor(8)
        self._tasks: set[asyncio.Task[Any]] = set()

    async def run(self, owner: str, lane: Lane, work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        pool = self._writers if lane == "save" else self._readers
        return await asyncio.get_running_loop().run_in_executor(pool, work, *arguments)

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Run it as a task that outlives its request, and that `close` waits for."""
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

    async def close(self) -> None:
        await asyncio.gather(*self._tasks, return_exceptions=True)
        self._readers.shutdown(wait=False)
        self._writers.shutdown(wait=False)
