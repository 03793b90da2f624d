"""What real providers reject."""

import hashlib
import json
import re


def texts(item):
    content = item.get("content", item.get("parts"))
    return [content] if isinstance(content, str) else [part["text"] for part in content or [] if "text" in part]


def parts(item, kind):
    return [part[kind] for part in item.get("parts", []) if kind in part]


def blocks(item):
    return item["content"] if isinstance(item.get("content"), list) else []


def result_texts(history):
    for item in history:
        if item.get("role") == "tool":
            yield item["content"]
        elif item.get("type") == "function_call_output":
            yield item["output"]
        yield from (block["content"] for block in blocks(item) if block["type"] == "tool_result")
        yield from (text for result in parts(item, "functionResponse") for text in result["response"].values())


def tool_names(body):
    added = [item for item in body["input"] if "tools" in item] if isinstance(body.get("input"), list) else []
    tools = [tool for group in (body, *added) for tool in group.get("tools", [])]
    tools = [each for tool in tools for each in tool.get("functionDeclarations", [tool])]
    return [tool.get("function", tool).get("name", tool.get("type", "built_in")) for tool in tools]


def normal_history(dialect, body):
    """Cache markers, and whether one text is a string or a list, are outside every comparison."""
    items = body.get("messages", body.get("input", body.get("contents")))
    items = [{"role": "user", "content": items}] if isinstance(items, str) else items
    if dialect in ("chat", "gemini", "ollama"):
        return items
    part = "text" if dialect == "messages" else "input_text"

    def normal(item):
        if isinstance(item.get("content"), str):
            return {**item, "content": [{"type": part, "text": item["content"]}]}
        unmarked = [{key: value for key, value in block.items() if key != "cache_control"} for block in blocks(item)]
        return {**item, "content": unmarked} if unmarked else item

    return list(map(normal, items))


def signature(body, prefix):
    signed = [body.get("system"), tool_names(body), prefix]
    return hashlib.sha256(json.dumps(signed, sort_keys=True).encode()).hexdigest()[:16]


def problem(dialect, body, history):
    names = tool_names(body)
    if len(set(names)) < len(names) or not all(re.fullmatch(r"[\w-]{1,64}", name) for name in names):
        return "Tool names must be unique and match ^[a-zA-Z0-9_-]{1,64}$."
    rules = {"chat": _chat, "messages": _messages, "responses": _responses, "gemini": _gemini, "ollama": _ollama}
    return next(rules[dialect](body, history), None)


def error_body(dialect, message):
    own = {
        "gemini": {"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}},
        "ollama": {"error": message},
    }
    return own.get(dialect, {"type": "error", "error": {"message": message}})


def _chat(body, history):
    for at, item in enumerate(history):
        if item["role"] == "system" and at:
            yield "System message must be at the beginning."
        if item["role"] == "tool" and not (history[at - 1]["role"] == "tool" or history[at - 1].get("tool_calls")):
            yield "A tool message must follow a message with tool_calls."
        if not (calls := item.get("tool_calls")):
            continue
        if not body.get("tools"):
            yield "Tool calls in the history need tools."
        if [each.get("tool_call_id") for each in history[at + 1 :][: len(calls)]] != [each["id"] for each in calls]:
            yield "Each tool call must be followed by its result, in order."
        if "thought" in calls[0]["id"] and not ("extra_content" in calls[0] and item.get("reasoning_content")):
            yield "The reasoning_content and the thought_signature must be passed back."
        for each in calls:
            try:
                json.loads(each["function"]["arguments"])
            except ValueError:
                yield "Tool call arguments must be JSON."


def _messages(body, history):
    if json.dumps(body).count('"cache_control"') > 4:
        yield "A maximum of 4 blocks with cache_control may be provided."
    for at, item in enumerate(history):
        content = blocks(item)
        if item["role"] != "system" and (not content or any(block.get("text") == "" for block in content)):
            yield "All messages must have non-empty content."
        if any(
            block["type"] == "thinking" and block["signature"] != signature(body, history[:at]) for block in content
        ):
            yield f"messages.{at}.content.0: Invalid `signature` in `thinking` block"
        asked = [block["id"] for block in blocks(history[at - 1]) if block["type"] == "tool_use"] if at else []
        answered = [block["tool_use_id"] for block in content if block["type"] == "tool_result"]
        if asked != answered or any(block["type"] != "tool_result" for block in content[: len(asked)]):
            yield "Each tool_use needs its tool_result first in the next message."
        if asked and not body.get("tools"):
            yield "Requests which include tool_use blocks must define tools."


def _responses(body, history):
    asked = [item["call_id"] for item in history if item.get("type") == "function_call"]
    if asked != [item["call_id"] for item in history if item.get("type") == "function_call_output"]:
        yield "No tool output found for function call."
    # What the provider keeps itself is not checked again.
    for at, item in enumerate(history):
        sent = item.get("type") == "reasoning" and not body.get("previous_response_id")
        if sent and item["encrypted_content"] != signature(body, history[:at]):
            yield f"The encrypted content for item {item['id']} could not be verified."


def _gemini(body, history):
    known = {
        "contents",
        "systemInstruction",
        "tools",
        "toolConfig",
        "generationConfig",
        "safetySettings",
        "cachedContent",
    }
    yield from (f'Unknown name "{key}": Cannot find field.' for key in body.keys() - known)
    for function in (each for tool in body.get("tools", []) for each in tool.get("functionDeclarations", [])):
        if "parameters" in function and not function["parameters"].get("properties"):
            yield "parameters.properties: should be non-empty for OBJECT type"
    for at, item in enumerate(history):
        if item.keys() - {"role", "parts"} or item.get("role") not in ("user", "model") or not item.get("parts"):
            yield "A content needs parts, and the role user or model."
        asked = parts(history[at - 1], "functionCall") if at else []
        answered = parts(item, "functionResponse")
        if [(each["name"], each.get("id")) for each in asked] != [(each["name"], each.get("id")) for each in answered]:
            yield "The function response parts must match the function call parts of the turn before."
        if not all(isinstance(each["response"], dict) for each in answered):
            yield "A function response must be an object."
        first_call = next((part for part in item["parts"] if "functionCall" in part), None)
        if (
            first_call
            and "thought" in first_call["functionCall"].get("id", "")
            and "thoughtSignature" not in first_call
        ):
            yield "Function call is missing a thought_signature in functionCall parts."
        if set(parts(item, "thoughtSignature")) - {signature(body, history[:at]), "skip_thought_signature_validator"}:
            yield "Corrupted thought signature."


def _ollama(body, history):
    """The real server checks only types. But a template pairs results with calls by their order, so that must hold."""
    for at, item in enumerate(history):
        if not isinstance(item.get("content", ""), str):
            yield "json: cannot unmarshal array into Go struct field ChatRequest.messages.content of type string"
        functions = [call["function"] for call in item.get("tool_calls", [])]
        if not all(isinstance(each["arguments"], dict) for each in functions):
            yield "json: cannot unmarshal string into Go struct field tool_calls.function.arguments"
        if [each.get("tool_name") for each in history[at + 1 :][: len(functions)]] != [
            each["name"] for each in functions
        ]:
            yield "Each tool call must be followed by its result, in order."
