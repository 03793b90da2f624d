"""Anthropic Messages: requests."""

import re
from collections.abc import Mapping, Sequence

from gateway.core.jsonio import Json
from gateway.core.records import ToolResult, new_id
from gateway.dialects import sse
from gateway.dialects.base import (
    VERSIONED,
    Dialect,
    Entry,
    ToolSpec,
    in_call_order,
    mapping,
    objects,
    string,
    texts_of,
)
from gateway.dialects.messages.reply import MessagesReply
from gateway.dialects.reply import Reply

_REASONING = ("thinking", "redacted_thinking")
_ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


class Messages(Dialect):
    name = "messages"
    path = "/messages"
    reply_paths = re.compile(r"(?:.*/v1)?/messages")
    history_paths = re.compile(r"(?:.*/v1)?/messages/count_tokens")
    max_tools = 10_000

    @classmethod
    def is_own_api(cls, path: str, headers: Mapping[str, str]) -> bool:
        return path.startswith(cls.path) or "Anthropic-Version" in headers

    def asks_for_reply(self, body: Json) -> bool:
        """With `max_tokens: 0` it only warms the cache."""
        return super().asks_for_reply(body) and body.get("max_tokens") != 0

    def is_subscription(self, headers: Mapping[str, str]) -> bool:
        return any("sk-ant-oat" in headers.get(name, "") for name in ("Authorization", "X-Api-Key"))

    def force_answer(self, body: Json) -> Json:
        return {**body, "tool_choice": {"type": "none"}}

    def instructions(self, body: Json) -> list[str]:
        return texts_of(body.get("system"))

    def read(self, item: Json) -> Entry:
        role, content = item.get("role"), item.get("content")
        if role == "assistant":
            blocks = objects(content)
            ids = [string(block.get("id")) for block in blocks if block.get("type") == "tool_use"]
            only_text = all(block.get("type") == "text" for block in blocks)
            # After `pause_turn`, the next message is the assistant's again.
            return Entry("assistant", texts_of(content), ids, only_text, ends_reply=not only_text)
        return Entry(role, texts_of(content)) if role in ("user", "system") else Entry("other")

    def standing_in(self, rounds: Sequence[Json], replaced: Sequence[Json]) -> list[Json]:
        """Move the client's cache marker to the end of the hidden rounds."""
        blocks = (block for item in replaced for block in objects(item.get("content")))
        marker = next((block["cache_control"] for block in blocks if block.get("cache_control")), None)
        return (marker and _marked_at_end(rounds, marker)) or list(rounds)

    def followed_by(self, items: Sequence[Json], rounds: Sequence[Json]) -> list[Json]:
        """Move the client's last cache marker to the end, so that no round pays in full for those before it."""
        for at in reversed(range(len(items) if rounds else 0)):
            blocks = objects(items[at].get("content"))
            if marked := [place for place, block in enumerate(blocks) if block.get("cache_control")]:
                blocks[marked[-1]] = block = dict(blocks[marked[-1]])
                if moved := _marked_at_end(rounds, block.pop("cache_control")):
                    return [*items[:at], {**items[at], "content": blocks}, *items[at + 1 :], *moved]
                break
        return [*items, *rounds]

    def can_take_tools(self, body: Json) -> bool:
        structured = body.get("output_format") or mapping(body.get("output_config")).get("format")
        return not structured and mapping(body.get("tool_choice")).get("type") in (None, "auto", "none")

    def with_tools(self, body: Json, tools: Sequence[ToolSpec]) -> Json:
        added = [{"name": tool.name, "description": tool.description, "input_schema": tool.schema} for tool in tools]
        return {**body, "tools": [*objects(body.get("tools")), *added]}

    def with_results(
        self, following: Sequence[Json], results: Sequence[ToolResult], order: Sequence[str]
    ) -> list[Json]:
        ours = [
            {"type": "tool_result", "tool_use_id": each.call_id, "content": each.text}
            | ({"is_error": True} if each.is_error else {})
            for each in results
        ]
        blocks = objects(following[0].get("content")) if following else []
        theirs = [block for block in blocks if block.get("type") == "tool_result"]
        if not theirs:
            return [{"role": "user", "content": ours}, *following]
        others = [block for block in blocks if block.get("type") != "tool_result"]
        content = [*in_call_order([*ours, *theirs], "tool_use_id", order), *others]
        return [{**following[0], "content": content}, *following[1:]]

    def without_signed(self, item: Json) -> Json | None:
        blocks = objects(item.get("content"))
        kept = [b for b in blocks if b.get("type") not in _REASONING or not (b.get("signature") or b.get("data"))]
        if len(kept) == len(blocks):
            return item
        return {**item, "content": kept} if kept else None

    def question(self, model: str, prompt: str) -> Json:
        return {**super().question(model, prompt), "max_tokens": 4096}

    def full_path(self, base: str, path: str, client_sent_v1: bool) -> str:
        """Anthropic-style base URLs are documented without their version."""
        return base + "/v1" * (not VERSIONED.search(base) and "/v1/" not in path) + path

    def key_header(self, key: str) -> tuple[str, str]:
        return "X-Api-Key", key

    def new_reply(self, hidden: frozenset[str]) -> Reply:
        return MessagesReply(hidden)

    def error_body(self, status: int, code: str, message: str) -> Json:
        kind = _ERROR_TYPES.get(status, "invalid_request_error" if status < 500 else "api_error")
        return {"type": "error", "error": {"type": kind, "message": message}}

    def error_event(self, error: Json) -> bytes:
        return sse.encode({**error, "type": "error"}, named=True)

    def own_response(self, body: Json, text: str) -> Json:
        return {
            "id": f"msg_{new_id('g')}",
            "type": "message",
            "role": "assistant",
            "model": string(body.get("model")),
            "content": [{"type": "text", "text": text}],
            "stop_reason": "end_turn",
            "stop_sequence": None,
            "usage": {"input_tokens": 0, "output_tokens": 0},
        }

    def as_stream(self, response: Json) -> bytes:
        text = response["content"][0]["text"]
        stop = {"stop_reason": "end_turn", "stop_sequence": None}
        events: list[Json] = [
            {"type": "message_start", "message": {**response, "content": [], "stop_reason": None}},
            {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
            {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 0}},
            {"type": "message_stop"},
        ]
        return b"".join(sse.encode(event, named=True) for event in events)


def _marked_at_end(items: Sequence[Json], marker: Json) -> list[Json] | None:
    """Put a cache marker on the last block that can hold one. None if there is no such block."""
    for at in reversed(range(len(items))):
        blocks = objects(items[at].get("content"))
        if able := [place for place, block in enumerate(blocks) if block.get("type") not in _REASONING]:
            blocks[able[-1]] = {**blocks[able[-1]], "cache_control": marker}
            return [*items[:at], {**items[at], "content": blocks}, *items[at + 1 :]]
    return None
