"""`auto_summarize`: after a pause, distills a session's new turns."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from gateway.core.errors import GatewayError
from gateway.core.records import View
from gateway.memory import distilling
from gateway.memory.distilling import Batch
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.services import Services
from gateway.memory.write.changes import Result
from gateway.tools.context import RequestContext
from gateway.upstream.asking import Model

log = logging.getLogger(__name__)

MAX_TURNS = 50
ANSWER_SECONDS = 300  # nobody waits for it, and a local model is slow


@dataclass(slots=True)
class _Waiting:
    turns: list[str] = field(default_factory=list)  # ids, so that an erase meanwhile is honoured
    timer: asyncio.TimerHandle | None = None
    running: asyncio.Lock = field(default_factory=asyncio.Lock)


class Summaries:
    def __init__(self) -> None:
        self._waiting: dict[tuple[str, str, tuple[str, ...]], _Waiting] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def note_turn(self, context: RequestContext, model: Model) -> None:
        rules = context.settings.writes
        if not rules.auto_summarize or context.turn is None:
            return
        key = (context.owner.name, context.workspace, context.sessions)
        waiting = self._waiting.setdefault(key, _Waiting())
        waiting.turns = [*dict.fromkeys((*waiting.turns, context.turn))][-MAX_TURNS:]
        if waiting.timer:
            waiting.timer.cancel()

        def start() -> None:
            self._tasks.add(task := asyncio.create_task(self._summarize(key, waiting, context, model)))
            task.add_done_callback(self._tasks.discard)

        waiting.timer = asyncio.get_running_loop().call_later(rules.summarize_after_seconds, start)

    def close(self) -> None:
        for waiting in self._waiting.values():
            if waiting.timer:
                waiting.timer.cancel()
        for task in self._tasks:
            task.cancel()

    async def _summarize(
        self, key: tuple[str, str, tuple[str, ...]], waiting: _Waiting, context: RequestContext, model: Model
    ) -> None:
        """After a failure the turns stay, and go with the session's next one."""
        async with waiting.running:
            ids = list(waiting.turns)
            try:
                for batch in await asyncio.to_thread(_batches, context, ids):
                    view = partial(_view, context)
                    await distill_batch(context.services, context.owner, view, batch, model, "auto_summarize")
            except GatewayError as error:
                log.warning("auto_summarize failed: %s", error)
                return
            waiting.turns = [id for id in waiting.turns if id not in ids]
            if not waiting.turns:
                self._waiting.pop(key, None)


async def distill_batch(
    services: Services, owner: OwnerMemory, view: Callable[[], View], batch: Batch, model: Model, origin: str
) -> list[Result]:
    """Make one call, and save its facts. `view` is asked before and after it, since the policy may change."""
    if (asked := await asyncio.to_thread(distilling.question, owner, view(), batch)) is None:
        return []
    answer = await model.ask(asked.prompt, ANSWER_SECONDS)
    rules = services.settings.current().writes
    return await asyncio.to_thread(distilling.save, owner, view(), asked, answer, origin, rules)


def _batches(context: RequestContext, ids: list[str]) -> list[Batch]:
    return distilling.batches(context.owner, _view(context), context.owner.turns(ids).values())


def _view(context: RequestContext) -> View:
    """Return the session's view, which sees nothing once the session may no longer write."""
    return context.view() if context.can_write() else View(excluded=lambda sessions, workspace: True)
