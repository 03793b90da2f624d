"""What only Ollama's API has."""

import json

import pytest
from aiohttp import web

from tests.support.provider import Say

QUESTION = {"role": "user", "content": "Where is the kayak?"}
TOOLS = [{"type": "function", "function": {"name": "weather"}}]


async def post(gateway, **body):
    return await gateway.http.post("/s/work/api/chat", json={"model": "m", "messages": [QUESTION], **body})


async def test_it_streams_by_default_and_is_found_beside_v1(gateway, provider):
    sent = b'{"message": {"content": "Gar"}, "done": false}\n{"message": {"content": "age."}, "done": true}\n'
    provider.will(web.Response(body=sent, content_type="application/x-ndjson"))
    assert await (await post(gateway, tools=TOOLS)).read() == sent
    assert gateway.turns() == [("Where is the kayak?", "Garage.")]
    for path in ("/api/tags", "/", "/v1/models"):
        await gateway.http.get(f"/s/work{path}")
    assert [seen.target for seen in provider.seen] == ["/api/chat", "/api/tags", "/", "/v1/models"]


@pytest.mark.parametrize("body", [{"model": "m", "messages": [], "keep_alive": 0}, {"model": "m"}])
async def test_a_request_that_only_loads_the_model_is_left_as_it_is(gateway, provider, body):
    gateway.remember("Prefers short answers", scope="user")
    gateway.configure('[tools]\nmode = "always"')
    provider.will(web.json_response(loaded := {"message": {"content": ""}, "done": True, "done_reason": "load"}))
    assert await (await gateway.http.post("/s/work/api/chat", json=body)).json() == loaded
    assert (provider.last.body, gateway.turns()) == (body, [])


async def test_a_small_window_gets_a_small_block_and_no_tools(gateway, provider):
    for part in ("paddle", "hull", "seat", "rudder"):
        gateway.remember(f"The kayak {part} " + " ".join(f"{part}{number}" for number in range(55)))
    await post(gateway, stream=False, tools=TOOLS, options={"num_ctx": 32_768})
    await post(gateway, stream=False, tools=TOOLS, options={"num_ctx": 1024})
    large, small = provider.seen
    assert 0 < len(small.block) < 1024 < len(large.block)
    assert (len(large.tool_names), small.tool_names, small.body["options"]) == (12, ["weather"], {"num_ctx": 1024})


async def test_structured_output_gets_no_tools_and_a_picture_stays(gateway, provider):
    gateway.remember("The kayak is in the garage")
    await post(gateway, stream=False, tools=TOOLS, format="json", messages=[{**QUESTION, "images": ["YQ=="]}])
    assert (provider.last.tool_names, provider.last.history[0]["images"]) == (["weather"], ["YQ=="])
    assert "garage" in provider.last.block


async def test_a_call_is_known_again_after_the_client_has_reshaped_it(gateway, provider):
    provider.will(Say("", [("memory_list", {}), ("weather", {"days": 2.0, "city": "Oslo", "unit": None})], True))
    reply = await (await post(gateway, stream=False, tools=TOOLS)).json()
    assert [call["function"]["index"] for call in reply["message"]["tool_calls"]] == [0]
    call = {"function": {"name": "weather", "arguments": {"city": "Oslo", "days": 2}}}
    result = {"role": "tool", "tool_name": "weather", "content": "sunny"}
    await post(
        gateway, stream=False, tools=TOOLS, messages=[QUESTION, {"role": "assistant", "tool_calls": [call]}, result]
    )
    assert [each.get("tool_call_id") for each in provider.last.history[2:]] == ["thought_1_0", None]


async def test_an_error_line_is_relayed_as_the_last(gateway, provider):
    sent = b'{"message": {"content": "Gar"}, "done": false}\n{"error": "out of memory"}\n'
    provider.will(web.Response(body=sent, content_type="application/x-ndjson"))
    assert await (await post(gateway)).read() == sent
    own = await gateway.http.post("/u/none/api/chat", json={})
    assert json.loads(await own.read())["error"].startswith("memory-gateway: No upstream")
