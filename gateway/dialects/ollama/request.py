"""Ollama's `/api/chat`: requests."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from itertools import takewhile

from gateway.core.jsonio import Json
from gateway.core.records import ToolResult
from gateway.dialects import sse
from gateway.dialects.base import Dialect, Entry, ToolSpec, mapping, number, objects, string, texts_of
from gateway.dialects.chat.request import function_tools
from gateway.dialects.chunked import call_key, results_in_order
from gateway.dialects.ollama.reply import LineFramer, OllamaReply, encode_line
from gateway.dialects.reply import Reply

DEFAULT_WINDOW = 4096  # tokens, on a machine with under 24 GiB of video memory
_OWN_PATHS = re.compile(r"/?|/api/[a-z]+/?|/api/blobs/.*")


class Ollama(Dialect):
    name = "ollama"
    path = "/api/chat"
    reply_paths = re.compile(r".*/api/chat")
    stream_type = "application/x-ndjson"

    @classmethod
    def is_own_api(cls, path: str, headers: Mapping[str, str]) -> bool:
        return _OWN_PATHS.fullmatch(path) is not None

    def full_path(self, base: str, path: str, client_sent_v1: bool) -> str:
        """Its own API is beside `/v1`, so one upstream serves both."""
        return base.removesuffix("/v1") + path

    def wants_stream(self, body: Json) -> bool:
        return body.get("stream") is not False

    def is_stream(self, headers: Mapping[str, str], request: Json | None = None) -> bool:
        """Some servers label their lines as plain JSON."""
        is_json = "json" in headers.get("Content-Type", "").lower()
        return self.wants_stream(request) if request and is_json else super().is_stream(headers, request)

    def new_framer(self) -> sse.Framer:
        return LineFramer()

    def history(self, body: Json) -> list[Json] | None:
        return [] if body.get("messages") is None else super().history(body)

    def asks_for_reply(self, body: Json) -> bool:
        """With no messages it only loads or unloads the model."""
        return bool(body.get("messages"))

    def block_limit(self, body: Json) -> int | None:
        """Allow about a quarter of the window, past which the server drops the oldest messages without a word."""
        return _window(body)

    def read(self, item: Json) -> Entry:
        role, texts = string(item.get("role")).lower(), texts_of(item.get("content"))
        if role == "assistant":
            functions = (mapping(call.get("function")) for call in objects(item.get("tool_calls")))
            ids = [call_key(string(each.get("name")), each.get("arguments")) for each in functions]
            return Entry("assistant", texts, ids, only_text=not ids)
        if role == "user":
            return Entry("user", texts)
        return Entry("system", texts) if role == "system" else Entry("other")

    def attachments(self, item: Json) -> list[Json]:
        return [{"images": item["images"]}] if item.get("images") else []

    def with_block(self, item: Json, block: str, *, before: bool) -> Json:
        content = string(item.get("content"))
        return {**item, "content": f"{block}\n\n{content}" if before else f"{content}\n\n{block}"}

    def client_tools(self, body: Json) -> list[str]:
        return [string(mapping(tool.get("function")).get("name")) for tool in objects(body.get("tools"))]

    def can_take_tools(self, body: Json) -> bool:
        return self.asks_for_reply(body) and not body.get("format") and _window(body) >= DEFAULT_WINDOW

    def with_tools(self, body: Json, tools: Sequence[ToolSpec]) -> Json:
        return {**body, "tools": [*objects(body.get("tools")), *function_tools(tools)]}

    def force_answer(self, body: Json) -> Json:
        """It has no `tool_choice`, so only the last result asks for an answer."""
        return body

    def with_results(
        self, following: Sequence[Json], results: Sequence[ToolResult], order: Sequence[str]
    ) -> list[Json]:
        theirs = list(takewhile(lambda item: string(item.get("role")).lower() == "tool", following))
        return [*results_in_order(results, theirs, order, _result_message), *following[len(theirs) :]]

    def without_signed(self, item: Json) -> Json | None:
        return item

    def question(self, model: str, prompt: str) -> Json:
        return {**super().question(model, prompt), "stream": False}

    def new_reply(self, hidden: frozenset[str]) -> Reply:
        return OllamaReply(hidden)

    def error_body(self, status: int, code: str, message: str) -> Json:
        return {"error": message}

    def error_event(self, error: Json) -> bytes:
        """Its clients read only a text."""
        return encode_line({"error": string(error["error"]) or string(mapping(error["error"]).get("message")) or "?"})

    def own_response(self, body: Json, text: str) -> Json:
        return {
            "model": self.model(body),
            "created_at": datetime.now(UTC).isoformat(),
            "message": {"role": "assistant", "content": text},
            "done": True,
            "done_reason": "stop",
            "prompt_eval_count": 0,
            "eval_count": 0,
        }

    def as_stream(self, response: Json) -> bytes:
        """Some clients read no text from the last line."""
        text = {key: response[key] for key in ("model", "created_at", "message")}
        ending = {**response, "message": {"role": "assistant", "content": ""}}
        return encode_line({**text, "done": False}) + encode_line(ending)


def _window(body: Json) -> int:
    return max(0, number(mapping(body.get("options")).get("num_ctx"))) or DEFAULT_WINDOW


def _result_message(name: str, id: str, result: ToolResult) -> Json:
    return {"role": "tool", "tool_name": name, "content": result.text, **({"tool_call_id": id} if id else {})}
