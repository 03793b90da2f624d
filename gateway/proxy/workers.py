"""The threads on which requests do whatever may block.

Work runs in a lane for each owner and kind, and a lane gets only a few threads. So requests that wait for one
owner's index, lock or helper model queue on the event loop, and leave the other threads to everyone else.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal, TypeVar, TypeVarTuple

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")
Kind = Literal["prepare", "body", "tools", "save"]

THREADS = 32  # each may hold one connection to the store
THREADS_PER_LANE = 4


class Workers:
    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(THREADS)
        self._lanes: dict[tuple[str, Kind], asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(THREADS_PER_LANE)
        )
        self._tasks: set[asyncio.Task[Any]] = set()

    async def run(self, owner: str, kind: Kind, work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        lane = self._lanes[owner, kind]
        await lane.acquire()
        running = asyncio.get_running_loop().run_in_executor(self._pool, work, *arguments)
        # A thread goes on when its client leaves, so its place is free only when it ends.
        running.add_done_callback(lambda _: lane.release())
        return await asyncio.shield(running)

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Run it as a task that outlives its request, and that `close` waits for."""
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

    async def close(self) -> None:
        await asyncio.gather(*self._tasks, return_exceptions=True)
        self._pool.shutdown(wait=False)
