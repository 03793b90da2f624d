"""What only Gemini's API has."""

import json

import pytest
from aiohttp import web

from gateway.store.tables import MEMORIES
from tests.support.provider import Say, call

WHOLE, STREAM = "models/m:generateContent", "models/m:streamGenerateContent?alt=sse"
QUESTION = {"role": "user", "parts": [{"text": "Where is the kayak?"}]}
TOOLS = [{"functionDeclarations": [{"name": "weather"}]}]


@pytest.fixture
async def gateway(start_gateway, provider):
    gateway = await start_gateway(provider.url.removesuffix("/v1"))
    gateway.remember("The kayak is in the garage")
    return gateway


async def post(gateway, path=f"/v1beta/{WHOLE}", **body):
    return await gateway.http.post(f"/s/work{path}", json={"contents": [QUESTION], **body})


@pytest.mark.parametrize(
    "path",
    [f"/v1/{WHOLE}", f"/v1beta/{STREAM}&key=AIza1", f"/v1beta1/projects/p/locations/l/publishers/google/{STREAM}"],
)
async def test_each_path_gets_memory_and_stays_as_it_is(gateway, provider, path):
    await (await post(gateway, path)).read()
    assert (provider.last.target, "garage" in provider.last.block) == (path, True)
    assert gateway.turns() == [("Where is the kayak?", "Reply 1.")]


@pytest.mark.parametrize("path", ["/v1beta/models/m:streamGenerateContent", "/v1internal:generateContent"])
async def test_an_array_stream_and_the_sign_in_service_pass_through(gateway, provider, path):
    assert (await post(gateway, path)).headers["X-Memory"] == "off; reason=other-path"
    assert provider.last.body == {"contents": [QUESTION]}


async def test_snake_case_and_lone_items_as_in_googles_curl_examples(gateway, provider):
    provider.will(web.json_response({"candidates": [{"content": {"parts": [{"text": "Garage."}]}}]}))
    provider.strict = False
    system = {"parts": {"text": "Primary working directory: /code/boats"}}
    tools = {"function_declarations": {"name": "weather"}}
    await post(gateway, contents={"parts": {"text": "Kayak?"}}, system_instruction=system, tools=tools)
    [[key, declared]] = provider.last.body["tools"][0].items()
    assert (key, [each["name"] for each in declared[:2]]) == ("function_declarations", ["weather", "memory_write"])
    assert "garage" in str(provider.last.body["contents"][0]["parts"])
    assert [(turn.words, turn.reply, turn.workspace) for turn in gateway.stored()] == [
        ("Kayak?", "Garage.", "/code/boats")
    ]


@pytest.mark.parametrize(
    ("fields", "offered"),
    [
        ({"tools": [{"googleSearch": {}}, *TOOLS]}, True),
        ({}, True),
        ({"tools": [{"googleSearch": {}}]}, False),
        ({"tools": TOOLS, "toolConfig": {"functionCallingConfig": {"mode": "ANY"}}}, False),
        ({"generationConfig": {"response_mime_type": "application/json"}}, False),
        ({"generationConfig": {"candidateCount": 2}}, False),
        ({"cachedContent": "cachedContents/a"}, False),
    ],
)
async def test_when_tools_are_offered(gateway, provider, fields, offered):
    gateway.configure('[tools]\nmode = "always"')
    await post(gateway, **fields)
    assert ("memory_write" in provider.last.tool_names, provider.rejected) == (offered, [])


async def test_a_picture_stays_and_makes_another_turn(gateway, provider):
    for data in ("YQ==", "Yg=="):
        picture = {"inlineData": {"mime_type": "image/png", "data": data}}
        await gateway.talk("gemini").say([picture, {"text": "Is this my kayak?"}])
        assert picture in provider.last.history[0]["parts"]
    assert len(gateway.turns()) == 2


@pytest.mark.parametrize("stream", [False, True])
async def test_the_official_chat_keeps_a_turn_with_a_hidden_round(gateway, provider, stream):
    gateway.configure('[tools]\nmode = "always"')
    provider.will(Say("", [("memory_list", {})], reasoning=True), Say("Garage.", reasoning=True))
    chat = gateway.talk("gemini").client.aio.chats.create(model="m")
    for words in ("Where is the kayak?", "Thanks"):
        if stream:
            assert [chunk async for chunk in await chat.send_message_stream(words)]
        else:
            await chat.send_message(words)
    provider.assert_append_only()
    assert len(provider.last.results) == 1


async def test_a_call_that_lost_its_signature_to_ours_goes_on_with_memory_off(gateway, provider):
    provider.will(Say("", [("memory_list", {}), ("weather", {})], reasoning=True), "Sunny.")
    chat = gateway.talk("gemini", tools=True)
    heard = await chat.say("How is the weather?")
    gateway.policy(allow=[])
    assert (await chat.answer(heard)).text == "Sunny."


async def test_a_stream_with_no_memory_call_is_the_providers_own_bytes(gateway, provider):
    sent = b'data: {"candidates": [{"content": {"parts": [{"text": "Hi"}]}, "finishReason": "STOP"}]}\r\n\r\n'
    sent += b'data: {"usageMetadata": {"promptTokenCount": 3}}\r\n\r\n'
    provider.will(web.Response(body=sent, content_type="text/event-stream"))
    assert await (await post(gateway, f"/v1beta/{STREAM}", tools=TOOLS)).read() == sent


async def test_a_bare_error_in_mid_stream_is_relayed_and_nothing_is_run(gateway, provider):
    part = {"functionCall": {"name": "memory_write", "args": {"content": "Owns a canoe"}}}
    error = {"error": {"code": 503, "message": "Overloaded.", "status": "UNAVAILABLE"}}
    sent = (
        f"data: {json.dumps({'candidates': [{'content': {'parts': [part]}}]})}\r\n\r\n{json.dumps(error, indent=2)}\n"
    )
    provider.will(web.Response(text=sent, content_type="text/event-stream"))
    assert json.loads(await (await post(gateway, f"/v1beta/{STREAM}", tools=TOOLS)).read()) == error
    assert len(gateway.stored(MEMORIES)) == 1


@pytest.mark.parametrize("path", [WHOLE, STREAM])
async def test_a_block_after_a_hidden_round_stays_a_block(gateway, provider, path):
    blocked = json.dumps({"promptFeedback": {"blockReason": "SAFETY"}})
    streamed = web.Response(text=f"data: {blocked}\n\n", content_type="text/event-stream")
    provider.will(call("memory_list"), streamed if path == STREAM else web.json_response(text=blocked))
    answer = json.loads((await (await post(gateway, f"/v1beta/{path}", tools=TOOLS)).text()).removeprefix("data: "))
    assert (answer["promptFeedback"], "candidates" in answer) == ({"blockReason": "SAFETY"}, False)


async def test_the_gateways_own_errors_have_googles_shape(gateway):
    error = (await (await gateway.http.get("/u/none/v1beta/models")).json())["error"]
    assert (error["code"], error["status"]) == (404, "NOT_FOUND")


async def test_a_gateway_key_in_the_query_names_the_owner_and_stops_here(start_gateway, provider):
    gateway = await start_gateway(None, environ={"KEY": "spare"})
    gateway.configure(f'[upstreams.a]\nurl = "{provider.url}beta"\napi_key_env = "KEY"')
    await (await post(gateway, f"/v1beta/{WHOLE}?key=AIza1")).read()
    key = gateway.services.keyring.create("sales", "key")[1]
    await (await post(gateway, f"/v1/{STREAM}&key={key}")).read()
    sent = [(seen.target, seen.headers.get("X-Goog-Api-Key")) for seen in provider.seen]
    assert sent == [(f"/v1beta/{WHOLE}?key=AIza1", None), (f"/v1beta/{STREAM}", "spare")]
    assert len(gateway.turns("sales")) == 1


async def test_gemini_clis_own_text_and_requests_are_not_the_persons(gateway):
    context = (
        "<session_context>\nThis is the Gemini CLI.\n- **Workspace Directories:**\n  - /code/boats\n</session_context>"
    )
    for texts, tools in (((context, "Find a kayak"), TOOLS), (("kayak prices",), [{"googleSearch": {}}])):
        body = {"contents": [{"role": "user", "parts": [{"text": text} for text in texts]}], "tools": tools}
        await gateway.http.post(f"/s/work/v1beta/{WHOLE}", json=body, headers={"User-Agent": "GeminiCLI/0.72.0/m"})
    assert [(turn.words, turn.workspace) for turn in gateway.stored()] == [("Find a kayak", "/code/boats")]
