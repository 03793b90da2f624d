"""`auto_summarize`: after a pause, asks a model what in the person's new words is worth keeping."""

import asyncio
import logging
from dataclasses import dataclass, field, replace

from gateway.core.errors import GatewayError
from gateway.core.records import Turn
from gateway.memory import model_help
from gateway.memory.write import writes
from gateway.tools.context import RequestContext
from gateway.upstream.asking import Model

log = logging.getLogger(__name__)

MAX_TURNS = 50
MAX_TURN_CHARS = 4000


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
                if turns := await asyncio.to_thread(_readable, context, ids):
                    answer = await model.ask(model_help.summary_prompt([turn.words[:MAX_TURN_CHARS] for turn in turns]))
                    await asyncio.to_thread(_save_facts, context, turns, answer)
            except GatewayError as error:
                log.warning("auto_summarize failed: %s", error)
                return
            waiting.turns = [id for id in waiting.turns if id not in ids]
            if not waiting.turns:
                self._waiting.pop(key, None)


def _readable(context: RequestContext, ids: list[str]) -> list[Turn]:
    turns = context.owner.turns(ids).values()
    if not context.can_write():
        return []
    return sorted((turn for turn in turns if not turn.silenced_by), key=lambda turn: turn.time)


def _save_facts(context: RequestContext, turns: list[Turn], answer: str) -> None:
    if (changes := model_help.summary_changes(answer, context.workspace)) is None:
        raise GatewayError("the model's answer was not the JSON list that was asked for")
    if len(_readable(context, [turn.id for turn in turns])) < len(turns):
        raise GatewayError("a turn was erased or forgotten meanwhile")
    rules = context.services.settings.current().writes
    for change in changes:
        # The model was given only the person's words.
        sources = model_help.source_turns(change.texts()[0], (replace(turn, reply="") for turn in turns))
        author = replace(context, persons_words=None).actions("auto_summarize").drawing_on(sources[1:]).author
        provenance = replace(author.provenance, read_tool_output=False)
        author = replace(author, turn=next(iter(sources), None), provenance=provenance)
        writes.apply(context.owner, [change], author, rules)
