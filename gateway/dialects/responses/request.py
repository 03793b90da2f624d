"""OpenAI Responses: requests."""

import re
import time
from collections.abc import Sequence
from itertools import takewhile

from gateway.core.jsonio import Json
from gateway.core.records import ToolResult, new_id
from gateway.dialects import sse
from gateway.dialects.base import (
    Dialect,
    Entry,
    ToolSpec,
    in_call_order,
    mapping,
    objects,
    string,
    texts_of,
)
from gateway.dialects.reply import Reply
from gateway.dialects.responses.reply import OWN_NAMESPACE, ResponsesReply, error_fields, is_hosted

_FROM_THE_MODEL = ("reasoning", "item_reference", "mcp_list_tools", "mcp_approval_request")
_TOOL_LISTS = ("additional_tools", "tool_search_output")


class Responses(Dialect):
    name = "responses"
    path = "/responses"
    reply_paths = re.compile(r".*/responses")  # such as Azure's, under /openai
    history_paths = re.compile(r".*/responses/(?:input_tokens|compact)")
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
        if kind == "compaction":
            return Entry("summary", [string(item.get("encrypted_content"))])
        if kind in _FROM_THE_MODEL or is_hosted(item):
            return Entry("assistant", only_text=False)
        if kind.endswith("_call"):
            ids = [string(item["call_id"])] if item.get("call_id") else []
            return Entry("assistant", call_ids=ids, only_text=False)
        return Entry("other")

    def entries(self, items: Sequence[Json]) -> list[Entry]:
        """The output of a call that the provider ran is part of the reply."""
        hosted = {string(item["call_id"]) for item in items if item.get("call_id") and is_hosted(item)}
        within_reply = Entry("assistant", only_text=False)
        return [within_reply if hosted and string(item.get("call_id")) in hosted else self.read(item) for item in items]

    def without_blocks(self, response: Json, blocks: Sequence[str]) -> Json:
        """A compacted history keeps the person's messages."""

        def as_the_client_sent_it(item: Json) -> Json:
            parts = objects(item.get("content"))
            kept = [part for part in parts if not any(block in string(part.get("text")) for block in blocks)]
            return item if len(kept) == len(parts) else {**item, "content": kept}

        output = objects(response.get("output"))
        return {**response, "output": list(map(as_the_client_sent_it, output))} if output else response

    def client_tools(self, body: Json) -> list[str]:
        """A tool in another namespace is another tool, whatever its name."""
        groups = [body, *(item for item in objects(body.get("input")) if item.get("type") in _TOOL_LISTS)]
        names: list[str] = []
        for tool in (tool for group in groups for tool in objects(group.get("tools"))):
            prefix = f"{tool.get('name')}." if "tools" in tool and tool.get("name") != OWN_NAMESPACE else ""
            names += (
                prefix + string(each.get("name") or each.get("type")) for each in objects(tool.get("tools")) or [tool]
            )
        return names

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
            return _with_functions(body, added)
        items[at] = _with_functions(items[at], added)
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

    def error_event(self, error: Json) -> bytes:
        # The API's own fields are at the top; the official client raises only on a nested `error`.
        fields = error_fields(error)
        return sse.encode({"param": None, **fields, "type": "error", "error": fields}, named=True)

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


def _with_functions(holder: Json, added: list[Json]) -> Json:
    """Add functions to an object's `tools`: in the default namespace, if the client has spelt that out."""
    tools = objects(holder.get("tools"))
    for at, tool in enumerate(tools):
        if (tool.get("type"), tool.get("name")) == ("namespace", OWN_NAMESPACE):
            tools[at] = {**tool, "tools": [*objects(tool.get("tools")), *added]}
            return {**holder, "tools": tools}
    return {**holder, "tools": [*tools, *added]}
