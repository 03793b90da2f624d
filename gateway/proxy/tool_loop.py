"""Step 4 of 5: the rounds with the provider.

Each round sends the request and reads one answer. If the model called memory tools, they are run and the provider
is asked again with their results. The client sees none of those calls: it gets the rounds joined into one reply.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Protocol

from multidict import MultiMapping

from gateway.core.jsonio import Json
from gateway.core.records import SentResult, ToolResult
from gateway.dialects.base import parse_object
from gateway.dialects.reply import Call
from gateway.dialects.reply_text import visible_reply, without_calls
from gateway.dialects.sse import BrokenReply
from gateway.proxy import fitting
from gateway.proxy.failures import report_failure
from gateway.proxy.pipeline import build_body
from gateway.proxy.rows import exposure_of
from gateway.proxy.saver import TurnSaver
from gateway.proxy.state import Prepared, Progress
from gateway.proxy.workers import Workers
from gateway.tools.registry import run_tool
from gateway.upstream.answers import Answer, buffered, saying
from gateway.upstream.client import UpstreamError

Send = Callable[[bytes | None], Awaitable[Answer]]  # None sends the client's own bytes

_AT_THE_CAP = '{"error":"No more memory calls in this reply. Answer the user now."}'
_CUT_SHORT = '{"error":"This call was not run, since the reply was cut short."}'
_NEVER_STOPPED = "(The model kept calling its memory tools and was stopped before it answered.)"
_SAID_NOTHING = "(The model used its memory tools and added no reply.)"


class Sink(Protocol):
    """The client's end of a streamed reply."""

    @property
    def is_streaming(self) -> bool: ...

    async def start_stream(self, provider_headers: MultiMapping[str]) -> None: ...

    async def write(self, data: bytes) -> None: ...


class NoReply(Exception):
    """The provider answered with an error, or with no reply in it. `answer` is None if that was a stream's event."""

    def __init__(self, answer: Answer | None) -> None:
        self.answer = answer


async def run_tool_loop(
    prepared: Prepared, progress: Progress, send: Send, sink: Sink, saver: TurnSaver, workers: Workers
) -> Answer:
    """Go round until the model answers or calls a tool of the client's. Return the provider's last answer."""
    conversation, reply = prepared.conversation, progress.reply
    dialect, max_rounds = conversation.dialect, prepared.context.settings.tools.max_rounds
    rounds = _Rounds(prepared, progress, send, sink, saver, workers)
    while True:
        # The first `max_rounds` rounds have their calls run, the next one gets errors, and the last must answer.
        number = len(reply.rounds) + 1
        calls_refused, must_answer = number > max_rounds, number > max_rounds + 1
        answer = await rounds.read(await rounds.ask(must_answer=must_answer))
        round = reply.end_round()
        items = dialect.for_next_round(conversation.body, round.items)
        progress.read_tool_output |= any(map(dialect.is_tool_output, round.items))  # of the provider's own tools
        memory_calls = [call for call in round.calls if reply.is_hidden(call)]
        if not memory_calls:
            if progress.rounds_to_replay:  # without a hidden round, the client's own copy of the reply will do
                progress.rounds_to_replay += items
            break

        if calls_refused or round.is_cut_short:
            results = [ToolResult(call.id, _AT_THE_CAP if calls_refused else _CUT_SHORT, True) for call in memory_calls]
        else:
            results = [await rounds.run_call(call) for call in memory_calls]
        progress.unsent += (SentResult(call.name, each.text) for call, each in zip(memory_calls, results, strict=True))
        if reply.client_call_ids:  # our results go with those of the client's calls, in its next request
            progress.rounds_to_replay += items
            progress.results_for_next_request = results
            break
        # Calls and results are recorded together, so that a client leaving cannot part them.
        progress.rounds_to_replay += [*items, *dialect.with_results([], results, ())]
        if round.is_cut_short:
            progress.results_never_sent = results
            break
        if must_answer:  # it was told to answer, and called again
            progress.results_never_sent = results
            progress.rounds_to_replay += await rounds.say(_NEVER_STOPPED)
            break

    if progress.rounds_to_replay and not (reply.text.strip() or reply.client_call_ids or round.is_cut_short):
        progress.rounds_to_replay += await rounds.say(_SAID_NOTHING)
    if any(without_calls(text, prepared.tools.sent) != text for text in map(visible_reply, reply.round_texts)):
        progress.effects.notes.append(
            "the model wrote a memory call as text, which its server missed, so it was not run"
        )
        progress.status = "degraded; reason=call-as-text"
    return answer


@dataclass(frozen=True, slots=True)
class _Rounds:
    """The steps of the loop above."""

    prepared: Prepared
    progress: Progress
    send: Send
    sink: Sink
    saver: TurnSaver
    workers: Workers

    async def ask(self, *, must_answer: bool) -> Answer:
        """Send the next round. If the provider refuses what memory added, send the client's own bytes."""
        prepared, progress = self.prepared, self.progress
        if prepared.local_answer is not None:  # a `/memory` command, which `prepare` has run
            return saying(prepared.conversation.dialect, prepared.conversation.body, prepared.local_answer)
        body, answer = await self._send(must_answer=must_answer)
        if body and not progress.sends_own_bytes:
            answer, refusal = await fitting.find_refusal(answer, prepared.conversation)
            if refusal:
                fitting.fall_back(prepared, progress, refusal, len(body))
                body, answer = await self._send(must_answer=False)
        if answer.status == 200:
            progress.fit = replace(progress.fit, taken=max(progress.fit.taken, len(body or b"")))
        return answer

    async def _send(self, *, must_answer: bool) -> tuple[bytes | None, Answer]:
        """Return the body with its answer. If the provider names a part that it refuses, try once without that."""
        progress = self.progress
        body = await self._body(must_answer=must_answer)
        progress.note_sending(self.prepared.injection)
        answer = await self.send(body)
        if answer.status not in (400, 422):
            return body, answer
        refusal = await buffered(answer)
        note = fitting.mend(self.prepared, progress, refusal)
        if not note or (mended := await self._body(must_answer=must_answer)) == body:
            return body, refusal
        progress.effects.notes.append(note)
        return mended, await self.send(mended)

    async def read(self, answer: Answer) -> Answer:
        """Take one answer into the reply, and pass it on as it comes if it is a stream."""
        conversation, progress = self.prepared.conversation, self.progress
        is_stream = conversation.dialect.is_stream(answer.headers, conversation.body)
        # A reply that began as a whole response cannot go on as a stream.
        if answer.status == 200 and is_stream and (self.sink.is_streaming or not progress.reply.rounds):
            try:
                await self._read_stream(answer)
            finally:
                answer.close()
            return answer

        whole = await buffered(answer)
        if whole.status == 200 and not self.sink.is_streaming:
            await self._repeat_first_try()
            try:
                progress.reply.take(parse_object(whole.body) or {})
            except BrokenReply:
                progress.status = "degraded; reason=unreadable-reply"
            else:
                progress.stage = "answering"
                return whole
        if progress.stage == "unanswered":
            progress.stage = "provider-refused"
        raise NoReply(whole)

    async def run_call(self, call: Call) -> ToolResult:
        """Run one memory call. A failure becomes its result, so that the reply can go on."""
        context, effects, counters = self.prepared.context, self.progress.effects, self.progress.counters
        context = replace(
            context, read_tool_output=self.progress.read_tool_output, exposure=exposure_of(self.prepared, self.progress)
        )
        counters.tool_calls.labels(call.name).inc()
        effects.calls.append(call.name)
        try:
            text, is_error = await self.workers.run(
                context.owner.name, "tools", run_tool, context, effects, call.name, call.arguments
            )
        except Exception as error:
            text, is_error = f'{{"error":"Memory failed ({report_failure(counters, error)})."}}', True
        return ToolResult(call.id, text, is_error)

    async def say(self, text: str) -> list[Json]:
        """Add a round in which the gateway itself speaks, and return it as items of the history."""
        dialect, reply = self.prepared.conversation.dialect, self.progress.reply
        response = dialect.own_response(self.prepared.conversation.body, text)
        reply.own_round = True
        if self.sink.is_streaming:
            await self.sink.write(b"".join(map(reply.feed, dialect.new_framer().events(dialect.as_stream(response)))))
        else:
            reply.take(response)
        items = reply.end_round().items
        reply.own_round = False
        return items

    async def _body(self, *, must_answer: bool) -> bytes | None:
        def build() -> bytes | None:
            while True:
                body = build_body(self.prepared, self.progress, must_answer=must_answer)
                if fitting.has_room(self.progress, body) or not fitting.make_room(self.prepared, self.progress):
                    return body

        return await self.workers.run(self.prepared.context.owner.name, "body", build)

    async def _read_stream(self, answer: Answer) -> None:
        reply, framer = self.progress.reply, self.prepared.conversation.dialect.new_framer()
        self.progress.stage = "answering"
        if not self.sink.is_streaming:
            await self.sink.start_stream(answer.headers)
            await self._repeat_first_try()
        async with self.saver.saving_if_slow():
            try:
                async for chunk in answer.chunks():
                    await self.sink.write(b"".join(map(reply.feed, framer.events(chunk))))
            except UpstreamError:
                if not reply.is_over:  # a connection that breaks after the last event does no harm
                    raise
        await self.sink.write(b"".join(map(reply.feed, framer.last_events())))
        if reply.failed:
            raise NoReply(None)

    async def _repeat_first_try(self) -> None:
        """Open a retry's reply with the text of its first try, which the model takes as said."""
        if self.progress.reply.rounds:
            return
        entries = map(self.prepared.conversation.dialect.read, self.progress.rounds_to_replay)
        if text := "\n\n".join(filter(None, ("".join(each.texts) for each in entries if each.role == "assistant"))):
            await self.say(text)
