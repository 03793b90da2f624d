"""OpenAI Responses: requests."""

import time
from collections.abc import Sequence
from itertools import takewhile

from gateway.core.jsonio import Json
from gateway.core.records import ToolResult, new_id
from gateway.dialects import sse
from gateway.dialects.base import (
    Dialect,
    Entry,
    Reply,
    ToolSpec,
    in_call_order,
    mapping,
    objects,
    string,
    texts_of,
)
from gateway.dialects.responses_reply import ResponsesReply

_FROM_THE_MODEL = ("reasoning", "item_reference", "mcp_list_tools", "mcp_approval_request")


class Responses(Dialect):
    name = "responses"
    path = "/responses"
    history_key = "input"
    text_part = "input_text"

    def history(self, body: Json) -> list[Json] | None:
        if body.get("background"):  # its answer is fetched later, by another route
            return None
        text = body.get("input")
        return [{"role": "user", "content": text}] if isinstance(text, str) else super().history(body)

    def instructions(self, body: Json) -> list[str]:
        return texts_of(body.get("instructions"))

    def read(self, item: Json) -> Entry:
        kind, role = string(item.get("type")), item.get("role")
        if role in ("user", "assistant"):
            return Entry(role, texts_of(item.get("content")))
        if role in ("system", "developer"):
            return Entry("system", texts_of(item.get("content")))
        if kind in _FROM_THE_MODEL or kind.endswith("_call") or item.get("execution") == "server":
            ids = [string(item["call_id"])] if item.get("call_id") else []
            return Entry("assistant", call_ids=ids, only_text=False)
        return Entry("other")

    def client_tools(self, body: Json) -> list[str]:
        groups = [
            body,
            *(item for item in objects(body.get("input")) if item.get("type") == "additional_tools"),
        ]
        tools = [tool for group in groups for tool in objects(group.get("tools"))]
        return super().client_tools(
            {"tools": [each for tool in tools for each in objects(tool.get("tools")) or [tool]]}
        )

    def can_take_tools(self, body: Json) -> bool:
        # A `conversation` records every round itself, so the client would find the memory calls in it.
        plain_text = mapping(mapping(body.get("text")).get("format")).get("type") in (None, "text")
        return plain_text and body.get("tool_choice") in (None, "auto", "none") and not body.get("conversation")

    def with_tools(self, body: Json, tools: Sequence[ToolSpec]) -> Json:
        added = [
            {"type": "function", "name": tool.name, "description": tool.description}
            | {"parameters": tool.schema, "strict": False}
            for tool in tools
        ]
        items = objects(body.get("input"))
        at = next((at for at, item in enumerate(items) if item.get("type") == "additional_tools"), None)
        if at is None or body.get("tools"):
            return {**body, "tools": [*objects(body.get("tools")), *added]}
        items[at] = {**items[at], "tools": [*objects(items[at].get("tools")), *added]}
        return {**body, "input": items}

    def with_results(
        self, following: Sequence[Json], results: Sequence[ToolResult], order: Sequence[str]
    ) -> list[Json]:
        theirs = list(takewhile(lambda item: string(item.get("type")).endswith("_output"), following))
        ours = [{"type": "function_call_output", "call_id": each.call_id, "output": each.text} for each in results]
        return [*in_call_order([*ours, *theirs], "call_id", order), *following[len(theirs) :]]

    def without_signed(self, item: Json) -> Json | None:
        return None if item.get("type") == "reasoning" and item.get("encrypted_content") else item

    def for_next_round(self, body: Json, items: list[Json]) -> list[Json]:
        """With `store: false`, drop the reasoning items that are only an id, which the provider cannot look up."""
        if body.get("store") is not False:
            return items
        return [i for i in items if i.get("type") != "reasoning" or i.get("encrypted_content") or i.get("content")]

    def continues(self, body: Json) -> str:
        conversation = body.get("conversation")
        return string(body.get("previous_response_id") or mapping(conversation).get("id") or conversation)

    def continuing(self, body: Json, provider_id: str) -> Json:
        if body.get("previous_response_id") in (None, provider_id):
            return body
        others = {key: value for key, value in body.items() if key != "previous_response_id"}
        return others | ({"previous_response_id": provider_id} if provider_id else {})

    def provider_state_ids(self, body: Json, reply: Reply) -> list[str]:
        if body.get("conversation"):
            return [self.continues(body)]
        ids = [reply.rounds[0].id, next(round.id for round in reversed(reply.rounds) if not round.own)]
        return [] if body.get("store") is False else list(filter(None, dict.fromkeys(ids)))

    def question(self, model: str, prompt: str) -> Json:
        return {**super().question(model, prompt), "store": False}

    def new_reply(self, hidden: frozenset[str]) -> Reply:
        return ResponsesReply(hidden)

    def error_event(self, code: str, message: str) -> bytes:
        # The API's own fields are at the top; the official client raises only on a nested `error`.
        error = {"code": code, "message": message, "param": None}
        return sse.encode({"type": "error", **error, "error": {"type": "server_error", **error}}, named=True)

    def own_response(self, body: Json, text: str) -> Json:
        part = {"type": "output_text", "text": text, "annotations": []}
        message = {"type": "message", "id": f"msg_{new_id('g')}", "role": "assistant", "status": "completed"}
        usage = {"input_tokens": 0, "output_tokens": 0, "total_tokens": 0}
        details = {
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        }
        return {
            "id": f"resp_{new_id('g')}",
            "object": "response",
            "created_at": int(time.time()),
            "model": string(body.get("model")),
            "status": "completed",
            "output": [{**message, "content": [part]}],
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {**usage, **details},
        }

    def as_stream(self, response: Json) -> bytes:
        [message] = response["output"]
        [part] = message["content"]
        at = {"item_id": message["id"], "output_index": 0, "content_index": 0}
        events: list[Json] = [
            {
                "type": "response.created",
                "response": {**response, "status": "in_progress", "output": [], "usage": None},
            },
            {"type": "response.output_item.added", "output_index": 0, "item": {**message, "content": []}},
            {"type": "response.content_part.added", **at, "part": {**part, "text": ""}},
            {"type": "response.output_text.delta", **at, "delta": part["text"], "logprobs": []},
            {"type": "response.output_text.done", **at, "text": part["text"], "logprobs": []},
            {"type": "response.content_part.done", **at, "part": part},
            {"type": "response.output_item.done", "output_index": 0, "item": message},
            {"type": "response.completed", "response": response},
        ]
        return b"".join(sse.encode({**event, "sequence_number": n}, named=True) for n, event in enumerate(events))
