"""OpenAI Chat Completions: requests."""

import re
import time
from collections.abc import Sequence
from itertools import takewhile

from gateway.core.jsonio import Json
from gateway.core.records import ToolResult, new_id
from gateway.dialects import sse
from gateway.dialects.base import (
    SKIP_SIGNATURE,
    Dialect,
    Entry,
    ToolSpec,
    in_call_order,
    mapping,
    objects,
    string,
    texts_of,
)
from gateway.dialects.chat.reply import DONE, ChatReply
from gateway.dialects.reply import Reply


class Chat(Dialect):
    name = "chat"
    path = "/chat/completions"
    reply_paths = re.compile(r".*/chat/completions")  # such as Azure's, under /openai/deployments/NAME
    max_tools = 128

    def read(self, item: Json) -> Entry:
        role = item.get("role")
        if role == "user":
            return Entry("user", texts_of(item.get("content")))
        if role == "assistant":
            ids = [string(call.get("id")) for call in objects(item.get("tool_calls"))]
            return Entry("assistant", texts_of(item.get("content")), ids, only_text=not ids)
        return Entry("system", texts_of(item.get("content"))) if role in ("system", "developer") else Entry("other")

    def with_block(self, item: Json, block: str, *, before: bool) -> Json:
        # Some local servers take only a string.
        if isinstance(content := item.get("content"), str):
            return {**item, "content": f"{block}\n\n{content}" if before else f"{content}\n\n{block}"}
        return super().with_block(item, block, before=before)

    def client_tools(self, body: Json) -> list[str]:
        tools = objects(body.get("tools"))
        return [string(mapping(tool.get("function") or tool.get("custom")).get("name")) for tool in tools]

    def can_take_tools(self, body: Json) -> bool:
        plain_text = mapping(body.get("response_format")).get("type") in (None, "text")
        free_choice = body.get("tool_choice") in (None, "auto", "none") and not body.get("functions")
        return plain_text and free_choice and body.get("n") in (None, 1)

    def with_tools(self, body: Json, tools: Sequence[ToolSpec]) -> Json:
        return {**body, "tools": [*objects(body.get("tools")), *function_tools(tools)]}

    def with_results(
        self, following: Sequence[Json], results: Sequence[ToolResult], order: Sequence[str]
    ) -> list[Json]:
        theirs = list(takewhile(lambda item: item.get("role") == "tool", following))
        ours = [{"role": "tool", "tool_call_id": each.call_id, "content": each.text} for each in results]
        return [*in_call_order([*ours, *theirs], "tool_call_id", order), *following[len(theirs) :]]

    def without_signed(self, item: Json) -> Json | None:
        """Clean the two lists in which routers carry other providers' signed reasoning, and Gemini's calls."""
        if any(map(_google_signature, calls := objects(item.get("tool_calls")))):
            skipped = {"extra_content": {"google": {"thought_signature": SKIP_SIGNATURE}}}
            item = {**item, "tool_calls": [call | skipped if _google_signature(call) else call for call in calls]}
        for key in ("reasoning_details", "thinking_blocks"):
            blocks = objects(item.get(key))
            unsigned = [block for block in blocks if not block.get("signature") and not block.get("data")]
            if len(unsigned) < len(blocks):
                item = {name: value for name, value in item.items() if name != key}
                item |= {key: unsigned} if unsigned else {}
        return item

    def new_reply(self, hidden: frozenset[str]) -> Reply:
        return ChatReply(hidden)

    def error_event(self, error: Json) -> bytes:
        return sse.encode(error, named=False)

    def own_response(self, body: Json, text: str) -> Json:
        message = {"role": "assistant", "content": text}
        return {
            "id": f"chatcmpl-{new_id('g')}",
            "object": "chat.completion",
            "created": int(time.time()),
            "model": string(body.get("model")),
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0},
        }

    def as_stream(self, response: Json) -> bytes:
        head = {key: response[key] for key in ("id", "created", "model")} | {"object": "chat.completion.chunk"}
        steps: list[tuple[Json, str | None]] = [(response["choices"][0]["message"], None), ({}, "stop")]
        chunks = ({**head, "choices": [{"index": 0, "delta": delta, "finish_reason": end}]} for delta, end in steps)
        return b"".join(sse.encode(chunk, named=False) for chunk in chunks) + DONE


def function_tools(tools: Sequence[ToolSpec]) -> list[Json]:
    functions = ({"name": tool.name, "description": tool.description, "parameters": tool.schema} for tool in tools)
    return [{"type": "function", "function": function} for function in functions]


def _google_signature(call: Json) -> str:
    return string(mapping(mapping(call.get("extra_content")).get("google")).get("thought_signature"))
