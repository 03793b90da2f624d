"""Takes a request with memory on through its rounds with the provider, and gives the client one reply."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from aiohttp import web

from gateway.core import jsonio
from gateway.core.jsonio import Json
from gateway.core.records import ToolResult
from gateway.core.traffic import Counters
from gateway.dialects import sse
from gateway.dialects.base import Call, Round, mapping, parse_object, string
from gateway.dialects.registry import rejects_signed_reasoning
from gateway.dialects.sse import BrokenReply
from gateway.proxy import headers
from gateway.proxy.failures import report_failure
from gateway.proxy.pipeline import Exchange
from gateway.proxy.relay import Outbound, buffered, is_stream, relay
from gateway.tools.registry import run_tool
from gateway.upstream.client import Answer, UpstreamError

SAVE_WORDS_AFTER_SECONDS = 1.0  # of a stream, so that a crash during a long reply keeps the person's words
# Writes have threads of their own, so that those waiting for a lock keep no new request from its provider.
_WRITERS = ThreadPoolExecutor(8)
_AT_THE_CAP = '{"error":"No more memory calls in this reply. Answer the user now."}'
_NEVER_STOPPED = "(The model kept calling its memory tools and was stopped before it answered.)"
_SAID_NOTHING = "(The model used its memory tools and added no reply.)"


class Rounds:
    def __init__(
        self, outbound: Outbound, exchange: Exchange, counters: Counters, on_finish: Callable[[], None]
    ) -> None:
        self.outbound = outbound
        self.exchange = exchange
        self.counters = counters
        self.on_finish = on_finish
        self.reply = exchange.dialect.new_reply(frozenset(exchange.tools))
        self._stream: web.StreamResponse | None = None
        self._whole = b""  # the last round's body, when rounds come whole
        self._is_kept = True  # whether the store has all that there is to keep
        self._keeping: asyncio.Future[None] | None = None
        recalled = len(exchange.due.picked.items)
        self._status = f"on; recalled={recalled}; receipt={exchange.receipt_id}"
        if counters.write_failure:
            self._status = "degraded; reason=earlier-write-failed"

    async def run(self, first: Answer | None, edited: bytes | None) -> web.StreamResponse:
        """`first` is an answer that the gateway gives itself; `edited` the body, unless it is the client's own."""
        try:
            return await self._converse(first or await self._ask(edited))
        except (UpstreamError, BrokenReply) as error:
            await self._keep(finished=False)
            message = str(error) if isinstance(error, UpstreamError) else f"The upstream failed: {error}."
            if self._stream is None:
                raise UpstreamError(message) from None
            return await self._end(self.exchange.dialect.error_event("upstream_broke_off", message))
        finally:
            await self._keep(finished=False)  # the client has left, if anything is still to keep

    async def _converse(self, answer: Answer) -> web.StreamResponse:
        exchange, reply = self.exchange, self.reply
        cap = exchange.caller.settings.tools.max_rounds
        while True:
            try:
                if other := await self._read(answer):
                    return other
            finally:
                answer.close()
            round = reply.end_round()
            calls = [call for call in round.calls if reply.is_hidden(call)]
            items = exchange.dialect.for_next_round(exchange.conversation.body, round.items)
            if not calls:
                exchange.rounds += items if exchange.rounds else []
                break
            results = await self._run(calls, refuse=len(reply.rounds) > cap)
            if reply.call_ids:
                exchange.rounds, exchange.results = exchange.rounds + items, results
                break
            # Calls and results join the record together, so that a client leaving cannot part them.
            exchange.rounds += [*items, *exchange.dialect.with_results([], results, ())]
            if len(reply.rounds) > cap + 1:
                exchange.unsent = results
                exchange.rounds += await self._say(_NEVER_STOPPED)
                break
            answer = await self._ask(await asyncio.to_thread(self._body, must_answer=len(reply.rounds) > cap))
        if exchange.rounds and not reply.text.strip() and not reply.call_ids:
            exchange.rounds += await self._say(_SAID_NOTHING)
        return await self._finish(answer)

    def _body(self, *, must_answer: bool = False) -> bytes:
        body = self.exchange.request()
        return jsonio.dumps({**body, "tool_choice": self.exchange.dialect.no_calls} if must_answer else body)

    async def _ask(self, edited: bytes | None) -> Answer:
        answer = await self.outbound.send(edited, readable=True)
        if answer.status == 400:
            answer, reason = await buffered(answer)
            if rejects_signed_reasoning(400, reason) and await asyncio.to_thread(self.exchange.drop_signed_reasoning):
                return await self.outbound.send(await asyncio.to_thread(self._body), readable=True)
        return answer

    async def _read(self, answer: Answer) -> web.StreamResponse | None:
        """Takes in one round. Gives a response if the exchange ends here without a reply."""
        asked_for_stream = self.exchange.conversation.body.get("stream") and "Content-Type" not in answer.headers
        if answer.status == 200 and (is_stream(answer) or asked_for_stream) and not self._whole:
            await self._read_stream(answer)
            if not self.reply.failed:
                return None
            await self._keep(finished=False)
            return await self._end(b"")
        answer, body = await buffered(answer)
        response = parse_object(body) or {}
        if self._stream is not None:
            cause = string(mapping(response.get("error")).get("message"))[:500]
            raise BrokenReply(f"it answered {answer.status} after a memory call{f': {cause}' if cause else ''}")
        if answer.status == 200:
            await self._resume()
            with suppress(BrokenReply):
                self.reply.take(response)
                self._whole, self._is_kept = body, False
                return None
            self._status = "degraded; reason=unreadable-reply"
        await self._keep(finished=False, receipt_only=not self.reply.rounds)
        return await relay(self.outbound, answer, self._status, decoded=True)

    async def _read_stream(self, answer: Answer) -> None:
        self._is_kept = False
        if self._stream is None:
            sent = headers.without_encoding(answer.headers)
            sent[headers.STATUS] = self._status
            self._stream = web.StreamResponse(headers=sent)
            await self._stream.prepare(self.outbound.request)
            await self._resume()
        framer, feed = sse.Framer(), self.reply.feed
        timer = asyncio.get_running_loop().call_later(SAVE_WORDS_AFTER_SECONDS, self._keep_words)
        try:
            async for chunk in answer.chunks():
                if data := b"".join(map(feed, sse.events(framer.split(chunk)))):
                    await self._stream.write(data)
        except UpstreamError:
            if not self.reply.is_over:
                raise
        finally:
            timer.cancel()
        await self._last_write()  # it reads the rounds, which are about to change
        # Some servers leave out the last blank line. Half an event is dropped.
        for event in sse.events(framer.rest()):
            if event.data.strip() == b"[DONE]" or parse_object(event.data) is not None:
                await self._stream.write(feed(event._replace(raw=event.raw.rstrip() + b"\n\n")))

    async def _run(self, calls: list[Call], *, refuse: bool) -> list[ToolResult]:
        if refuse:
            return [ToolResult(call.id, _AT_THE_CAP, True) for call in calls]
        results = []
        for call in calls:
            self.counters.tool_calls.labels(call.name).inc()
            self.exchange.tool_calls.append(call.name)
            try:
                text, is_error = await asyncio.to_thread(run_tool, self.exchange.caller, call.name, call.arguments)
            except Exception as error:
                text, is_error = f'{{"error":"Memory failed ({report_failure(self.counters, error)})."}}', True
            results.append(ToolResult(call.id, text, is_error))
        return results

    async def _say(self, text: str) -> list[Json]:
        """Adds a round of the gateway's own, and gives it as items of the history."""
        dialect, reply = self.exchange.dialect, self.reply
        response = dialect.own_response(self.exchange.conversation.body, text)
        reply.own_round = True
        if self._stream is None:
            reply.take(response)
        else:
            await self._stream.write(b"".join(map(reply.feed, sse.events(dialect.as_stream(response)))))
        items, reply.own_round = reply.end_round().items, False
        return items

    async def _resume(self) -> None:
        """Opens a retry's reply with what its first try had said."""
        if not self.reply.rounds and (text := self.exchange.said_before_retry()):
            await self._say(text)

    async def _finish(self, last: Answer) -> web.StreamResponse:
        reply = self.reply
        await self._keep(finished=True)
        self.on_finish()
        self.counters.recalled.inc(len(self.exchange.due.picked.items))
        _count_tokens(self.counters, reply.rounds)
        if self._stream is not None:
            return await self._end(reply.closing())
        sent = headers.without_encoding(last.headers)
        sent[headers.STATUS] = self._status
        return web.Response(body=self._whole if reply.untouched else jsonio.dumps(reply.merged()), headers=sent)

    async def _end(self, data: bytes) -> web.StreamResponse:
        assert self._stream is not None
        await self._stream.write_eof(data)
        return self._stream

    async def _keep(self, *, finished: bool, receipt_only: bool = False) -> None:
        """A write runs to its end even if the client leaves meanwhile, and writes never overlap."""
        if self._is_kept and not receipt_only:
            return
        self._is_kept = True
        await self._last_write()
        self._keeping = asyncio.get_running_loop().run_in_executor(_WRITERS, self._write, finished, receipt_only)
        await asyncio.shield(self._keeping)

    def _keep_words(self) -> None:
        if self._keeping is None:
            self._keeping = asyncio.get_running_loop().run_in_executor(_WRITERS, self._write, False, False)

    async def _last_write(self) -> None:
        if self._keeping and not self._keeping.done():
            await asyncio.wait([self._keeping])

    def _write(self, finished: bool, receipt_only: bool) -> None:
        try:
            if receipt_only:
                self.exchange.keep_receipt_only(self.reply)
            else:
                self.exchange.keep(self.reply, finished=finished, archive_reply=not self.outbound.upstream.is_echo)
            self.counters.write_failure = ""
        except Exception as error:
            self.counters.write_failure = report_failure(self.counters, error)
            self._status = "degraded; reason=write-failed"


def _count_tokens(counters: Counters, rounds: list[Round]) -> None:
    for kind in ("input", "output", "cached"):
        counters.tokens.labels(kind).inc(max(0, sum(getattr(round.usage, kind) for round in rounds)))
