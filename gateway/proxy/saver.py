"""Step 5 of 5: when a request's turn is stored. What is stored is up to `commit` in pipeline.py.

It is stored once when the reply ends, however it ends, and also if the client leaves before it begins. A long stream
is also stored once along the way. What the store cannot take waits in the spool.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from gateway.proxy.failures import report_failure
from gateway.proxy.pipeline import commit
from gateway.proxy.state import Prepared, Progress
from gateway.proxy.workers import Workers

SLOW_STREAM_SECONDS = 1.0


class TurnSaver:
    """Its writes never overlap, and each runs to its end even if the client leaves meanwhile."""

    def __init__(self, prepared: Prepared, progress: Progress, workers: Workers) -> None:
        self._prepared = prepared
        self._progress = progress
        self._workers = workers
        self._write: asyncio.Task[None] | None = None  # the latest
        self._has_ended = False

    async def save(self, *, finished: bool) -> None:
        """Store the request as it has ended. Only the first call counts."""
        if self._has_ended:
            return
        self._has_ended = True
        await asyncio.shield(self._start_write(finished=finished))
        if finished:
            self._progress.count_tokens()
            self._progress.counters.recalled.inc(len(self._prepared.injection.picked.items))

    def give_up(self) -> None:
        """Store nothing, because the request never reached a model with memory."""
        self._has_ended = True

    @asynccontextmanager
    async def saving_if_slow(self) -> AsyncIterator[None]:
        """Wrap the reading of a stream, so that a crash during a long reply does not lose the person's words."""

        def save_words() -> None:
            if self._write is None:
                self._start_write(finished=False)

        timer = asyncio.get_running_loop().call_later(SLOW_STREAM_SECONDS, save_words)
        try:
            yield
        finally:
            timer.cancel()
        if self._write:  # it reads the progress, which the loop is about to change
            await asyncio.wait([self._write])

    def _start_write(self, *, finished: bool) -> asyncio.Task[None]:
        self._write = self._workers.start(self._commit_after(self._write, finished=finished))
        return self._write

    async def _commit_after(self, earlier: asyncio.Task[None] | None, *, finished: bool) -> None:
        """A failure is logged and shown in `X-Memory`, and never reaches the client as an error."""
        prepared, progress, counters = self._prepared, self._progress, self._progress.counters
        if earlier:
            await earlier
        try:
            owner = prepared.context.owner.name
            decision = await self._workers.run(owner, "save", lambda: commit(prepared, progress, finished=finished))
            if not decision.on:  # switched off while the model answered
                progress.status = f"off; reason={decision.reason}"
        except Exception as error:
            report_failure(counters, error)
            if not prepared.is_offline:
                progress.status = "degraded; reason=write-failed"
