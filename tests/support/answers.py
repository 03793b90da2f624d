"""A scripted answer in each dialect, whole and as events."""

import json

PATHS = {"chat": "/chat/completions", "responses": "/responses", "messages": "/messages"}
PATHS |= {"gemini": "/models/m:streamGenerateContent", "ollama": "/api/chat"}
OUTPUT_TOKENS = 7


def input_tokens(number):
    return 100 + number


def is_ending(event):
    return any(
        mark in event
        for mark in (b'"finish_reason": "', b"message_delta", b"response.completed", b"response.incomplete")
    )


def _event(payload, *, named=True):
    name = f"event: {payload['type']}\n" if named else ""
    return f"{name}data: {json.dumps(payload, ensure_ascii=False)}\n\n".encode("utf-8", "backslashreplace")


def _halves(text):
    return [piece for piece in (text[: len(text) // 2], text[len(text) // 2 :]) if piece]


def _calls(say, number):
    prefix = "thought" if say.reasoning else "call"
    for at, (name, arguments) in enumerate(say.calls):
        yield f"{prefix}_{number}_{at}", name, arguments if isinstance(arguments, str) else json.dumps(arguments)


def chat(say, number, body, signature):
    calls = [
        {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
        for id, name, arguments in _calls(say, number)
    ]
    thought = {"reasoning_content": f"Thought {number}."} if say.reasoning else {}
    if calls and say.reasoning:
        calls[0]["extra_content"] = {"google": {"thought_signature": signature}}
    message = {"role": "assistant", "content": say.text or None, **thought, **({"tool_calls": calls} if calls else {})}
    finish = "tool_calls" if calls and say.quirk != "stop" else "stop"
    finish = "length" if say.at_limit else finish
    head = {"id": f"chatcmpl-{number}", "created": number, "model": body.get("model")}
    tokens = input_tokens(number)
    usage = {"prompt_tokens": tokens, "completion_tokens": OUTPUT_TOKENS, "total_tokens": tokens + OUTPUT_TOKENS}
    usage["prompt_tokens_details"] = {"cached_tokens": 50}
    choice = {"index": 0, "message": message, "finish_reason": finish}
    whole = {**head, "object": "chat.completion", "choices": [choice], "usage": usage}

    deltas = [{"role": "assistant", **thought}, *({"content": piece} for piece in _halves(say.text))]
    for at, each in enumerate(calls):
        index = {"no-index": {}, "one-index": {"index": 0}}.get(say.quirk, {"index": at})
        name, arguments = each["function"].values()
        first, rest = (name[:4], name[4:]) if say.quirk == "split-name" else (name, "")
        deltas.append({"tool_calls": [{**index, **each, "function": {"name": first, "arguments": ""}}]})
        functions = [*([{"name": rest}] if rest else []), *({"arguments": piece} for piece in _halves(arguments))]
        deltas += ({"tool_calls": [{**index, "function": function}]} for function in functions)
    steps = [*((delta, None) for delta in deltas), ({}, finish)]
    if say.quirk == "one-chunk":
        indexed = {"tool_calls": [{"index": at, **each} for at, each in enumerate(calls)]} if calls else {}
        steps = [({}, None), ({**message, **indexed}, finish)]
    head["object"] = "chat.completion.chunk"
    chunks = [{**head, "choices": [{"index": 0, "delta": delta, "finish_reason": end}]} for delta, end in steps]
    if body.get("stream_options", {}).get("include_usage"):
        chunks.append({**head, "choices": [], "usage": usage})
    return whole, [*(_event(chunk, named=False) for chunk in chunks), b"data: [DONE]\n\n"]


def messages(say, number, body, signature):
    blocks = []  # each whole, as it starts, and its deltas
    if say.reasoning:
        block = {"type": "thinking", "thinking": f"Thought {number}.", "signature": signature}
        deltas = [{"type": f"{key}_delta", key: block[key]} for key in ("thinking", "signature")]
        blocks.append((block, {"thinking": "", "signature": ""}, deltas))
    if say.text:
        deltas = [{"type": "text_delta", "text": piece} for piece in _halves(say.text)]
        blocks.append(({"type": "text", "text": say.text}, {"text": ""}, deltas))
    for id, name, arguments in _calls(say, number):
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in _halves(arguments)]
        given = json.loads(arguments) if arguments.endswith("}") else {}
        blocks.append(({"type": "tool_use", "id": id, "name": name, "input": given}, {"input": {}}, deltas))
    stop = {"stop_reason": "tool_use" if say.calls else "end_turn", "stop_sequence": None}
    stop |= {"stop_reason": "max_tokens"} if say.at_limit else {}
    usage = {"input_tokens": input_tokens(number), "cache_read_input_tokens": 50, "output_tokens": OUTPUT_TOKENS}
    head = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": body.get("model")}
    whole = {**head, "content": [block for block, _, _ in blocks], **stop, "usage": usage}
    events = [{"type": "message_start", "message": {**head, "content": [], "usage": {**usage, "output_tokens": 1}}}]
    events.append({"type": "ping", "note": "no delta"})
    for index, (block, empty, deltas) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": {**block, **empty}})
        events += ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        events.append({"type": "content_block_stop", "index": index})
    events += [
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": OUTPUT_TOKENS}},
        {"type": "message_stop"},
    ]
    return whole, list(map(_event, events))


def responses(say, number, body, signature):
    items = []
    if say.reasoning:
        items.append({"type": "reasoning", "id": f"rs_{number}", "summary": [], "encrypted_content": signature})
    if say.text:
        part = {"type": "output_text", "text": say.text, "annotations": []}
        items.append({"type": "message", "id": f"msg_{number}", "role": "assistant", "content": [part]})
    for id, name, arguments in _calls(say, number):
        items.append({"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": name, "arguments": arguments})
    tokens = input_tokens(number)
    usage = {"input_tokens": tokens, "output_tokens": OUTPUT_TOKENS, "total_tokens": tokens + OUTPUT_TOKENS}
    usage |= {"input_tokens_details": {"cached_tokens": 50}, "output_tokens_details": {"reasoning_tokens": 0}}
    whole = {"id": f"resp_{number}", "object": "response", "created_at": number, "model": body.get("model")}
    whole |= {
        "status": "incomplete" if say.at_limit else "completed",
        "output": items,
        "tools": body.get("tools", []),
        "usage": usage,
    }
    opening = {**whole, "status": "in_progress", "output": [], "usage": None, "note": "no delta"}
    events = [{"type": "response.created", "response": opening}]
    for index, item in enumerate(items):
        at = {"output_index": index, "item_id": item["id"]}
        empty = {"reasoning": {"encrypted_content": "unfinished"}, "message": {"content": []}}.get(
            item["type"], {"arguments": ""}
        )
        events.append({"type": "response.output_item.added", "output_index": index, "item": {**item, **empty}})
        if item["type"] == "message":
            at["content_index"] = 0
            events.append({"type": "response.content_part.added", **at, "part": {**item["content"][0], "text": ""}})
            events += (
                {"type": "response.output_text.delta", **at, "delta": p, "logprobs": []} for p in _halves(say.text)
            )
        elif item["type"] == "function_call":
            pieces = _halves(item["arguments"])
            events += ({"type": "response.function_call_arguments.delta", **at, "delta": piece} for piece in pieces)
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    events.append({"type": f"response.{whole['status']}", "response": whole})
    return whole, [_event({**event, "sequence_number": at}) for at, event in enumerate(events)]


def _whole_calls(say, number):
    """Only a model that reasons gives ids, as only newer ones do."""
    for id, name, arguments in _calls(say, number):
        yield {"id": id} if say.reasoning else {}, name, json.loads(arguments) if arguments.endswith("}") else {}


def gemini(say, number, body, signature):
    """The first call carries the signature, or else a last part with no text. The ending comes with the last part."""
    thoughts = [{"text": f"Thought {number}.", "thought": True}] * say.reasoning
    last = [{"functionCall": {**id, "name": name, "args": args}} for id, name, args in _whole_calls(say, number)]
    last = last or [{"text": ""}]
    last[0] |= {"thoughtSignature": signature} if say.reasoning else {}
    tokens = input_tokens(number)
    usage = {"promptTokenCount": tokens, "cachedContentTokenCount": 50, "totalTokenCount": tokens + OUTPUT_TOKENS}
    usage |= {"candidatesTokenCount": OUTPUT_TOKENS - 2, "thoughtsTokenCount": 2}

    def response(parts, *, ends):
        ending = {"finishReason": "MAX_TOKENS" if say.at_limit else "STOP"} if ends else {}
        candidate = {"content": {"role": "model", "parts": parts}, **ending, "index": 0}
        counted = usage if ends else {"promptTokenCount": tokens, "totalTokenCount": tokens}
        return {"candidates": [candidate], "usageMetadata": counted, "modelVersion": "fake", "responseId": f"r{number}"}

    pieces = [*thoughts, *({"text": piece} for piece in _halves(say.text))]
    chunks = [*(response([piece], ends=False) for piece in (*pieces, *last[:-1])), response(last[-1:], ends=True)]
    whole = response([*thoughts, *[{"text": say.text}] * bool(say.text), *last], ends=True)
    return whole, [_event(chunk, named=False).replace(b"\n", b"\r\n") for chunk in chunks]


def ollama(say, number, body, signature):
    thought = {"thinking": f"Thought {number}."} if say.reasoning else {}
    calls = [
        {**id, "function": {"index": at, "name": name, "arguments": arguments}}
        for at, (id, name, arguments) in enumerate(_whole_calls(say, number))
    ]
    ending = {"done": True, "done_reason": "length" if say.at_limit else "stop", "total_duration": 1000}
    ending |= {"prompt_eval_count": input_tokens(number), "eval_count": OUTPUT_TOKENS}

    def line(fields, **others):
        message = {"role": "assistant", "content": "", **fields}
        return {"model": "fake", "created_at": "2026-01-01T00:00:00Z", "message": message, "done": False, **others}

    pieces = [thought, *({"content": piece} for piece in _halves(say.text)), *({"tool_calls": [c]} for c in calls)]
    lines = [*map(line, filter(None, pieces)), line({}, **ending)]
    whole = line({"content": say.text, **thought, **({"tool_calls": calls} if calls else {})}, **ending)
    return whole, [json.dumps(each).encode() + b"\n" for each in lines]


MAKERS = {"chat": chat, "messages": messages, "responses": responses, "gemini": gemini, "ollama": ollama}
