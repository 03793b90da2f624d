"""Ollama's `/api/chat`: replies. A stream is one JSON object a line."""

from gateway.core.jsonio import Json
from gateway.core.records import Usage
from gateway.dialects import sse
from gateway.dialects.base import mapping, number, objects, string
from gateway.dialects.chunked import ChunkedReply
from gateway.dialects.reply import Round
from gateway.dialects.sse import BrokenReply, Event


class LineFramer(sse.Framer):
    ending = b"\n"

    def _end_of_whole(self, start: int) -> int:
        return self._unfinished.rfind(b"\n", start) + 1

    def _parse(self, framed: bytes) -> list[Event]:
        return [Event(line, line) for line in framed.splitlines(keepends=True)]


def encode_line(payload: Json) -> bytes:
    return sse.one_line(payload) + b"\n"


class OllamaReply(ChunkedReply):
    summed = ("eval_count", "eval_duration", "load_duration", "total_duration")

    def __init__(self, hidden: frozenset[str]) -> None:
        super().__init__(hidden)
        self._shown: list[Json] = []  # the pieces of the message that the client sees
        self._last: Json = {}  # the latest line

    def _start_round(self) -> None:
        super()._start_round()
        self._pieces: list[Json] = []

    def take(self, response: Json) -> None:
        if not isinstance(response.get("message"), dict):
            raise BrokenReply("its reply holds no message")
        self._take_in(response)
        self.is_over = True

    def keep_alive(self) -> bytes:
        return self._encode(self._line(_message([])))

    def merged(self) -> Json:
        return {**self._last_chunk(), "message": _message(self._shown)}

    def _take_in(self, chunk: Json) -> Json | None:
        self._last = chunk
        self.is_over |= bool(chunk.get("done"))
        self._pieces.append(piece := mapping(chunk.get("message")))
        calls = list(filter(None, map(self._visible_call, objects(piece.get("tool_calls")))))
        shown = {**piece, "content": self._add_text(string(piece.get("content"))), "tool_calls": calls}
        shown = {key: value for key, value in shown.items() if value and key != "role"}
        self._shown.append(shown)
        logprobs = {"logprobs": chunk["logprobs"]} if chunk.get("logprobs") else {}
        return self._line(_message([]) | shown) | logprobs if shown else None

    def _visible_call(self, call: Json) -> Json | None:
        function, position = mapping(call.get("function")), len(self.client_call_ids)
        if not self._add_call(string(function.get("name")), function.get("arguments"), string(call.get("id"))):
            return None
        return {**call, "function": {**function, "index": position}} if "index" in function else call

    def _end_round(self) -> Round:
        last, message = self._last, _message(self._pieces)
        usage = {key: value for key, value in last.items() if key.endswith(("_count", "_duration"))}
        tokens = Usage(number(last.get("prompt_eval_count")), number(last.get("eval_count")), 0)
        items = [message] if message["content"] or self._calls else []
        return Round(items, self._calls, tokens, usage, last.get("done_reason") == "length")

    def _last_chunk(self) -> Json:
        return {**self._last, "message": _message([]), **self._summed_usage()}

    def _line(self, message: Json) -> Json:
        head: Json = {key: self._last[key] for key in ("model", "created_at") if key in self._last}
        return {**head, "message": message, "done": False}

    def _encode(self, chunk: Json) -> bytes:
        return encode_line(chunk)


def _message(pieces: list[Json]) -> Json:
    """Join the pieces of an assistant's message."""
    content, thinking = ("".join(string(piece.get(key)) for piece in pieces) for key in ("content", "thinking"))
    optional = {
        "thinking": thinking,
        "tool_calls": [call for each in pieces for call in objects(each.get("tool_calls"))],
    }
    return {"role": "assistant", "content": content, **{key: value for key, value in optional.items() if value}}
