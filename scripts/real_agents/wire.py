"""A mock model's answer as each API puts it on the wire, whole and as events."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Call:
    name: str
    arguments: Json
    namespace: str = ""  # Responses only


@dataclass(frozen=True)
class Answer:
    number: int
    text: str
    calls: tuple[Call, ...] = ()
    input_tokens: int = 100

    def numbered_calls(self) -> list[tuple[str, Call]]:
        return [(f"call_{self.number}_{at}", call) for at, call in enumerate(self.calls)]


def encode(path: str, request: Json, answer: Answer) -> tuple[str, bytes]:
    """The content type and the body."""
    if "/models/" in path:
        return _gemini(answer, streamed=":stream" in path)
    make = _chat if path.endswith("/completions") else _responses if path.endswith("/responses") else _messages
    whole, events = make(request["model"], answer)
    if not request.get("stream"):
        return "application/json", json.dumps(whole).encode()
    lines = [
        (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}" for event in events
    ]
    return "text/event-stream", "\n\n".join([*lines, *["data: [DONE]"] * (make is _chat), ""]).encode()


def from_gemini(request: Json) -> Json:
    """Return a request to Gemini in the shape of one to Messages, which is all that the checks read."""

    def block(part: Json) -> Json:
        return {"type": "tool_result", **part} if "functionResponse" in part else part

    messages = [{"role": each["role"], "content": list(map(block, each["parts"]))} for each in request["contents"]]
    return {**request, "messages": messages, "system": request.get("systemInstruction", {}).get("parts")}


def _gemini(answer: Answer, *, streamed: bool) -> tuple[str, bytes]:
    calls: list[Json] = [{"functionCall": {"name": call.name, "args": call.arguments}} for call in answer.calls]
    for first in calls[:1]:
        first["thoughtSignature"] = "c2lnbmVk"
    parts = [{"text": "**Hm**", "thought": True}, {"text": answer.text}, *calls]
    pieces = [[part] for part in parts] if streamed else [parts[1:]]
    chunks: list[Json] = [{"candidates": [{"content": {"role": "model", "parts": each}}]} for each in pieces]
    chunks[-1]["candidates"][0]["finishReason"] = "STOP"
    chunks[-1]["usageMetadata"] = {"promptTokenCount": answer.input_tokens, "candidatesTokenCount": 5}
    if not streamed:
        return "application/json", json.dumps(chunks[0]).encode()
    return "text/event-stream", "".join(f"data: {json.dumps(chunk)}\r\n\r\n" for chunk in chunks).encode()


def _chat(model: str, answer: Answer) -> tuple[Json, Iterator[Json]]:
    calls = [
        {"id": id, "type": "function", "function": {"name": call.name, "arguments": json.dumps(call.arguments)}}
        for id, call in answer.numbered_calls()
    ]
    head = {"id": f"chat_{answer.number}", "created": 1, "model": model}
    usage = {"prompt_tokens": answer.input_tokens, "completion_tokens": 5, "total_tokens": answer.input_tokens + 5}
    finish = "tool_calls" if calls else "stop"

    def events() -> Iterator[Json]:
        chunk = {**head, "object": "chat.completion.chunk"}
        deltas: list[Json] = [{"role": "assistant", "content": answer.text}]
        for delta in deltas + [{"tool_calls": [{"index": at, **call}]} for at, call in enumerate(calls)]:
            yield {**chunk, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
        yield {**chunk, "choices": [{"index": 0, "delta": {}, "finish_reason": finish}]}
        yield {**chunk, "choices": [], "usage": usage}

    message = {"role": "assistant", "content": answer.text, **({"tool_calls": calls} if calls else {})}
    choice = {"index": 0, "message": message, "finish_reason": finish}
    return {**head, "object": "chat.completion", "choices": [choice], "usage": usage}, events()


def _responses(model: str, answer: Answer) -> tuple[Json, Iterator[Json]]:
    number, part = answer.number, {"type": "output_text", "text": answer.text, "annotations": []}
    items: list[Json] = [
        {"type": "reasoning", "id": f"rs_{number}", "summary": [], "encrypted_content": f"sealed-{number}"},
        {"type": "message", "id": f"msg_{number}", "role": "assistant", "status": "completed", "content": [part]},
    ]
    for id, call in answer.numbered_calls():
        item = {"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": call.name, "status": "completed"}
        place = {"namespace": call.namespace} if call.namespace else {}
        items.append({**item, **place, "arguments": json.dumps(call.arguments)})
    usage = {"input_tokens": answer.input_tokens, "output_tokens": 5, "total_tokens": answer.input_tokens + 5}
    details = {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    whole = {"id": f"resp_{number}", "object": "response", "created_at": 1, "model": model, "status": "completed"}
    whole |= {"output": items, "usage": {**usage, **details}}

    def events() -> Iterator[Json]:
        yield {"type": "response.created", "response": {**whole, "status": "in_progress", "output": [], "usage": None}}
        for at, item in enumerate(items):
            is_message = item["type"] == "message"
            empty = {**item, "content": []} if is_message else item
            yield {"type": "response.output_item.added", "output_index": at, "item": empty}
            if is_message:
                place = {"item_id": item["id"], "output_index": at, "content_index": 0}
                yield {"type": "response.content_part.added", **place, "part": {**part, "text": ""}}
                yield {"type": "response.output_text.delta", **place, "delta": answer.text}
            yield {"type": "response.output_item.done", "output_index": at, "item": item}
        yield {"type": "response.completed", "response": whole}

    return whole, events()


def _messages(model: str, answer: Answer) -> tuple[Json, Iterator[Json]]:
    blocks: list[Json] = [
        {"type": "thinking", "thinking": "Hm.", "signature": f"signed-{answer.number}"},
        {"type": "text", "text": answer.text},
        *({"type": "tool_use", "id": id, "name": c.name, "input": c.arguments} for id, c in answer.numbered_calls()),
    ]
    stop = {"stop_reason": "tool_use" if answer.calls else "end_turn", "stop_sequence": None}
    usage = {"input_tokens": answer.input_tokens, "output_tokens": 5}
    head = {"id": f"msg_{answer.number}", "type": "message", "role": "assistant", "model": model, "usage": usage}

    def events() -> Iterator[Json]:
        yield {"type": "message_start", "message": {**head, "content": [], "stop_reason": None}}
        for at, block in enumerate(blocks):
            if block["type"] == "tool_use":
                empty: Json = {"input": {}}
                deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
            else:
                empty = {key: "" for key in block if key != "type"}
                deltas = [{"type": f"{key}_delta", key: block[key]} for key in empty]
            yield {"type": "content_block_start", "index": at, "content_block": {**block, **empty}}
            yield from ({"type": "content_block_delta", "index": at, "delta": delta} for delta in deltas)
            yield {"type": "content_block_stop", "index": at}
        yield {"type": "message_delta", "delta": stop, "usage": usage}
        yield {"type": "message_stop"}

    return {**head, "content": blocks, **stop}, events()
