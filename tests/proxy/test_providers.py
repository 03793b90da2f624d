"""Where providers and their plans differ within one API."""

import json
import re

import pytest
from aiohttp import web

from gateway.dialects.registry import rejects_signed_reasoning
from gateway.store.tables import MEMORIES, RECEIPTS
from tests.support.provider import Say, call

QUESTION = {"role": "user", "content": "Where is the kayak?"}
WEATHER = {"type": "function", "name": "weather"}
LOOK = {"type": "function_call", "call_id": "c1", "name": "memory_list", "arguments": "{}"}
MARKER = {"cache_control": {"type": "ephemeral"}}


async def post(gateway, path, headers=None, **body):
    return await gateway.http.post(f"/s/work{path}", json=body, headers=headers)


def stream_of(*events):
    return web.Response(
        text="".join(f"data: {json.dumps(each)}\n\n" for each in events), content_type="text/event-stream"
    )


async def events_of(response):
    return [json.loads(data) for data in re.findall(r"data: (\{.*)", await response.text())]


def response_with(*items):
    return web.json_response({"id": "resp_0", "status": "completed", "output": items})


@pytest.mark.parametrize(
    ("path", "key_header"),
    [
        ("/openai/deployments/prod/chat/completions?api-version=2024-10-21", "Api-Key"),
        ("/openai/responses?api-version=preview", "Api-Key"),
        ("/openai/v1/responses", "Authorization"),
        ("/anthropic/v1/messages", "X-Api-Key"),
        ("/v1beta/openai/chat/completions", "Authorization"),
    ],
)
async def test_an_api_under_a_longer_path_gets_memory_and_its_own_key_header(start_gateway, provider, path, key_header):
    gateway = await start_gateway(None, environ={"KEY": "spare"})
    gateway.configure(f'[upstreams.a]\nurl = "{provider.url.removesuffix("/v1")}"\napi_key_env = "KEY"')
    gateway.remember("The kayak is in the garage")
    await post(gateway, path, **{"input" if "responses" in path else "messages": [QUESTION]})
    assert (provider.last.target, "garage" in provider.last.block) == (path, True)
    assert provider.last.headers[key_header].endswith("spare")


@pytest.mark.parametrize(("mode", "tools"), [("auto", 1), ("always", 12)])
async def test_a_claude_subscription_gets_recall_and_by_default_no_tools(gateway, provider, mode, tools):
    gateway.configure(f'[tools]\nmode = "{mode}"')
    gateway.remember("The kayak is in the garage")
    await gateway.talk("messages", tools=True, headers={"Authorization": "Bearer sk-ant-oat01-x"}).say("Kayak?")
    assert (len(provider.last.tool_names), "garage" in provider.last.block) == (tools, True)


@pytest.mark.parametrize(("theirs", "sent"), [(117, 128), (118, 118), (200, 211)])
async def test_our_tools_do_not_take_a_request_over_128(gateway, provider, theirs, sent):
    tools = [{"type": "function", "function": {"name": f"t{number}"}} for number in range(theirs)]
    await post(gateway, "/v1/chat/completions", messages=[QUESTION], tools=tools)
    assert len(provider.last.tool_names) == sent


@pytest.mark.parametrize(
    ("second_round", "code"),
    [
        (lambda: web.json_response({"error": {"type": "usage_limit_reached"}}, status=429), "usage_limit_reached"),
        (lambda: web.json_response([{"error": {"code": "down"}}], status=503), "down"),
        (lambda: stream_of({"type": "response.failed", "response": {"id": "b", "error": {"code": "busy"}}}), "busy"),
        (lambda: Say("Par", cut="eof"), "upstream_broke_off"),
    ],
)
async def test_a_responses_stream_fails_with_the_errors_code_under_its_first_id(gateway, provider, second_round, code):
    provider.will(call("memory_list"), second_round())
    last = (await events_of(await post(gateway, "/v1/responses", input="Hi", tools=[WEATHER], stream=True)))[-1]
    assert (last["type"], last["response"]["id"], last["response"]["error"]["code"]) == (
        "response.failed",
        "resp_1",
        code,
    )


async def test_without_output_index_calls_are_told_apart_by_their_ids(gateway, provider):
    items = [LOOK, {**LOOK, "call_id": "c2", "name": "weather"}]
    provider.will(
        stream_of(
            {"type": "response.created", "response": {"id": "a"}},
            *({"type": "response.output_item.added", "item": item} for item in items),
            *({"type": "response.function_call_arguments.delta", "item_id": each["call_id"]} for each in items),
            *({"type": "response.output_item.done", "item": item} for item in items),
            {"type": "response.completed", "response": {"id": "a", "output": items}},
        )
    )
    text = await (await post(gateway, "/v1/responses", input="Hi", tools=[WEATHER], stream=True)).text()
    assert (text.count('"c1"'), text.count('"c2"')) == (0, 4)


async def test_a_hosted_call_is_part_of_the_reply_and_not_the_clients(gateway, provider):
    hosted = {"type": "shell_call", "call_id": "sh", "environment": {"type": "container_reference"}}
    provider.will(response_with(hosted, {"type": "shell_call_output", "call_id": "sh"}, LOOK), "Monday.")
    reply = await (await post(gateway, "/v1/responses", input=[QUESTION], tools=[{"type": "shell"}])).json()
    history = [QUESTION, *reply["output"], {"role": "user", "content": "Thanks"}]
    await post(gateway, "/v1/responses", input=history, tools=[{"type": "shell"}])
    provider.assert_append_only()
    assert gateway.turns()[0] == ("Where is the kayak?", "Monday.")


async def test_a_tool_of_our_name_in_another_namespace_is_the_clients(gateway, provider):
    theirs = {**LOOK, "name": "memory_write", "namespace": "mcp__notes", "arguments": '{"content": "Their note"}'}
    provider.will(response_with(theirs, {**LOOK, "call_id": "c2", "namespace": "functions"}))
    tools = [{"type": "namespace", "name": "mcp__notes", "tools": [{"type": "function", "name": "memory_write"}]}]
    reply = await (await post(gateway, "/v1/responses", input="Hi", tools=tools)).json()
    assert (reply["output"], gateway.stored(MEMORIES)) == ([theirs], [])
    assert ("memory_list" in provider.last.tool_names, gateway.stored(RECEIPTS)[0].tool_calls) == (
        True,
        ("memory_list",),
    )


async def test_usage_covers_every_round_and_a_channel_is_not_sent_back(gateway, provider):
    def answer(message, cost):
        usage = {"prompt_tokens": 9, "completion_tokens": 5, "cost": cost, "is_byok": False}
        usage["completion_tokens_details"] = {"reasoning_tokens": 2, "audio_tokens": None}
        return web.json_response({"choices": [{"message": {"channel": "analysis", **message}}], "usage": usage})

    calls = [{"id": "c1", "function": {"name": "memory_list", "arguments": "{}"}}]
    provider.will(answer({"tool_calls": calls}, 0.25), answer({"content": "None."}, 0.5))
    tools = [{"function": {"name": "weather"}}]
    usage = (await (await post(gateway, "/v1/chat/completions", messages=[QUESTION], tools=tools)).json())["usage"]
    assert usage.pop("completion_tokens_details") == {"reasoning_tokens": 4, "audio_tokens": None}
    assert usage == {"prompt_tokens": 9, "completion_tokens": 10, "total_tokens": 19, "cost": 0.75, "is_byok": False}
    assert "channel" not in provider.last.text


@pytest.mark.parametrize("stop", ["refusal", "pause_turn", "schema_enforcement_failed"])
async def test_anthropics_endings_container_and_server_tools_outlast_a_hidden_round(gateway, provider, stop):
    use = {"type": "tool_use", "id": "t1", "name": "memory_list", "input": {}}
    usage = {"input_tokens": 9, "output_tokens": 5, "server_tool_use": {"web_search_requests": 1}}
    first = {"content": [use], "stop_reason": "tool_use", "usage": usage, "container": {"id": "box"}}
    provider.will(web.json_response(first), web.json_response({"content": [], "stop_reason": stop, "usage": usage}))
    reply = await (await post(gateway, "/v1/messages", messages=[QUESTION], tools=[WEATHER])).json()
    assert (reply["stop_reason"], reply["content"], reply["container"]) == (stop, [], {"id": "box"})
    assert (provider.last.body["container"], reply["usage"]["server_tool_use"]) == ("box", {"web_search_requests": 2})


async def test_the_last_cache_marker_moves_to_the_end_of_each_hidden_round(gateway, provider):
    provider.will(call("memory_list"), call("memory_list"), Say("", reasoning=True))
    await gateway.talk("messages", tools=True).say([{"type": "text", "text": "Hello", **MARKER}])
    for seen in provider.seen:
        assert (seen.raw.count(b"cache_control"), "cache_control" in seen.body["messages"][-1]["content"][-1]) == (
            1,
            True,
        )


@pytest.mark.parametrize(
    ("dialect", "path", "fields"),
    [
        ("messages", "/messages/count_tokens", {}),
        ("messages", "/messages", {"max_tokens": 0}),
        ("responses", "/responses/input_tokens", {}),
        ("responses", "/responses/compact", {}),
    ],
)
async def test_a_request_for_no_reply_gets_replay_and_leaves_nothing(gateway, provider, dialect, path, fields):
    gateway.remember("The kayak is in the garage")
    gateway.remember("The violin is in the attic")
    provider.will(call("memory_list"), "Garage.", web.json_response({"input_tokens": 7}))
    chat, key = gateway.talk(dialect, tools=True), "input" if dialect == "responses" else "messages"
    await chat.say("Where is the kayak?")
    before = provider.last.body
    history = [*chat.history, {"role": "user", "content": "And the violin?"}]
    response = await post(gateway, f"/v1{path}", tools=before["tools"][:1], **{key: history}, **fields)
    assert await response.json() == {"input_tokens": 7}
    sent = provider.last.body
    assert (sent[key][:3], sent[key][-1], sent["tools"]) == (before[key], history[-1], before["tools"])
    assert (len(gateway.turns()), len(gateway.stored(RECEIPTS))) == (1, 1)


async def test_a_compacted_history_comes_back_without_blocks_and_is_not_archived_again(gateway, provider):
    gateway.remember("The kayak is in the garage")
    chat = gateway.talk("responses")
    await chat.say("Where is the kayak?")
    compaction = {"type": "compaction", "encrypted_content": "sealed"}
    provider.will(lambda seen: response_with(seen.body["input"][0], compaction))
    chat.history = (await (await post(gateway, "/v1/responses/compact", input=chat.history)).json())["output"]
    assert ("garage" in str(provider.last.body), "garage" in str(chat.history)) == (True, False)
    await chat.say("Is the kayak dry?")
    assert [words for words, _ in gateway.turns()] == ["Where is the kayak?", "Is the kayak dry?"]
    assert provider.last.blocks == [provider.last.block] != [""]


async def test_a_count_that_is_refused_with_replay_goes_as_the_client_sent_it(gateway, provider):
    gateway.remember("The kayak is in the garage")
    chat = gateway.talk("messages")
    await chat.say("Where is the kayak?")
    provider.will(web.Response(status=400))
    response = await post(gateway, "/v1/messages/count_tokens", messages=chat.history)
    assert (response.status, response.headers["X-Memory"]) == (200, "degraded; reason=replay-refused")
    assert provider.last.body == {"messages": chat.history}


@pytest.mark.parametrize(
    "message",
    [
        "messages.1.content.0: Invalid `data` in `redacted_thinking` block",
        "Corrupted thought signature.",
        json.dumps({"metadata": {"raw": json.dumps({"message": "Thought signature is not valid."})}}),
    ],
)
def test_wordings_that_reject_signed_reasoning(message):
    assert rejects_signed_reasoning(400, json.dumps({"error": {"message": message}}).encode())


async def test_geminis_rejected_signature_in_chat_gives_way_to_the_one_for_a_lost_one(gateway, provider):
    provider.will(Say("", [("weather", {})], reasoning=True))
    chat = gateway.talk(tools=True)
    heard = await chat.say("How is the weather?")
    provider.will(web.json_response([{"error": {"message": "Corrupted thought signature."}}], status=400), "Sunny.")
    assert (await chat.answer(heard)).text == "Sunny."
    assert "skip_thought_signature_validator" in provider.last.text


async def test_after_a_change_of_model_a_field_that_it_refuses_leaves_the_hidden_rounds(gateway, provider):
    def like_groq(seen):
        error = {"message": "property 'reasoning_content' is unsupported"}
        return web.json_response({"error": error}, status=400) if b"reasoning_content" in seen.raw else "Fine."

    provider.will(Say("", [("memory_list", {})], reasoning=True), "None.")
    chat = gateway.talk(tools=True)
    await chat.say("Any notes?")
    del chat.history[-1]["reasoning_content"]
    provider.default, provider.strict = like_groq, False
    for words in ("And now?", "Thanks"):
        assert ((await chat.say(words)).text, chat.memory[:2]) == ("Fine.", "on")
    assert (len(provider.seen), b"tool_calls" in provider.last.raw) == (5, True)
