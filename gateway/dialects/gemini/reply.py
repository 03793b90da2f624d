"""Gemini's `generateContent`: replies."""

from collections.abc import Sequence
from itertools import groupby

from gateway.core.jsonio import Json
from gateway.core.records import Usage
from gateway.dialects import sse
from gateway.dialects.base import mapping, number, objects, string
from gateway.dialects.chunked import ChunkedReply
from gateway.dialects.gemini.parts import call_of, is_spoken, parts_of
from gateway.dialects.reply import Round
from gateway.dialects.sse import BrokenReply, Event


class GeminiFramer(sse.Framer):
    def _parse(self, framed: bytes) -> list[Event]:
        """An error in mid-stream comes as bare JSON, outside any event."""
        return [Event(raw, raw if raw.lstrip()[:1] == b"{" else data) for raw, data in super()._parse(framed)]


class GeminiReply(ChunkedReply):
    summed = ("candidatesTokenCount", "thoughtsTokenCount")

    def __init__(self, hidden: frozenset[str]) -> None:
        super().__init__(hidden)
        self._shown: list[Json] = []  # the parts that the client sees
        self._head: Json = {}  # the first round's id, which every chunk keeps
        self._last: Json = {}  # the chunk that ended the last round

    def _start_round(self) -> None:
        super()._start_round()
        self._parts: list[Json] = []
        self._round_usage: Json = {}

    def take(self, response: Json) -> None:
        if not objects(response.get("candidates")) and not response.get("promptFeedback"):
            raise BrokenReply("its reply holds no candidate")
        self._take_in(response)
        self._last, self.is_over = response, True

    def keep_alive(self) -> bytes:
        return self._encode(self._chunk({}, {}, []))

    def merged(self) -> Json:
        last = self._last_chunk()
        return self._chunk(last, _candidate(last), self._shown) if self._shown else last

    def _take_in(self, chunk: Json) -> Json | None:
        candidate = _candidate(chunk)
        self._head = self._head or {key: chunk[key] for key in ("responseId",) if key in chunk}
        self._round_usage = mapping(chunk.get("usageMetadata")) or self._round_usage
        parts = parts_of(mapping(candidate.get("content")))
        self._parts += parts
        shown = list(filter(None, map(self._visible, parts)))
        self._shown += shown
        if candidate.get("finishReason") or mapping(chunk.get("promptFeedback")).get("blockReason"):
            self._last, self.is_over = chunk, True
            candidate = {}  # its other fields go with the ending
        return self._chunk(chunk, candidate, shown) if shown else None

    def _visible(self, part: Json) -> Json | None:
        if call := call_of(part):
            return part if self._add_call(string(call.get("name")), call.get("args"), string(call.get("id"))) else None
        if is_spoken(part):
            return {**part, "text": self._add_text(part["text"])} if part != {"text": ""} else None
        return part

    def _end_round(self) -> Round:
        usage, parts = self._round_usage, _joined(self._parts)
        output = number(usage.get("candidatesTokenCount")) + number(usage.get("thoughtsTokenCount"))
        tokens = Usage(number(usage.get("promptTokenCount")), output, number(usage.get("cachedContentTokenCount")))
        candidate = _candidate(self._last)
        is_cut_short = not candidate or candidate.get("finishReason") not in ("STOP", None)
        return Round([{"role": "model", "parts": parts}] if parts else [], self._calls, tokens, usage, is_cut_short)

    def _last_chunk(self) -> Json:
        last, candidate = dict(self._last), _candidate(self._last)
        if usage := self._summed_usage():
            read = number(usage.get("promptTokenCount")) + number(usage.get("toolUsePromptTokenCount"))
            last["usageMetadata"] = {**usage, "totalTokenCount": read + self.output_tokens}
        return self._chunk(last, candidate, []) if candidate else last

    def _chunk(self, chunk: Json, candidate: Json, parts: list[Json]) -> Json:
        # The official chat clients throw a turn away if one of its chunks has no part.
        content = {"role": "model", "parts": parts or [{"text": ""}]}
        return {**chunk, **self._head, "candidates": [{"index": 0, **candidate, "content": content}]}

    def _encode(self, chunk: Json) -> bytes:
        return sse.encode(chunk, named=False)


def _candidate(response: Json) -> Json:
    return next((each for each in objects(response.get("candidates")) if not each.get("index")), {})


def _joined(parts: Sequence[Json]) -> list[Json]:
    """Join the pieces of each text and thought. A signed part must go back as it came."""
    joined: list[Json] = []
    for others, group in groupby(parts, lambda part: {key: part[key] for key in part if key != "text"}):
        if others.keys() - {"thought"}:
            joined += group
        elif text := "".join(string(part.get("text")) for part in group):
            joined.append({**others, "text": text})
    return joined
