"""A provider that refuses what memory added gets the client's own request, and is not given the cause again."""

import json

import pytest
from aiohttp import web

from tests.robustness.helpers import post, request_body
from tests.support.provider import call
from tests.support.talk import DIALECTS

TOO_LONG = "This model's maximum context length is 8192 tokens."


def refusal(message, status=400):
    return web.json_response({"error": {"message": message}}, status=status)


@pytest.mark.every_store
async def test_a_conversation_that_fits_by_itself_goes_on_and_gets_memory_where_there_is_room(gateway, provider):
    for number in range(24):
        gateway.remember(f"Crate zq{number}x holds " + "rope and tar " * 25)
    provider.default = lambda seen: refusal(TOO_LONG) if len(seen.raw) > 4000 else "Fine."
    talk, statuses, blocks = gateway.talk(), [], 0
    for number in range(24):
        assert (await talk.say(f"What is in zq{number}x?")).text == "Fine."
        statuses.append(talk.memory)
        blocks += f"zq{number}x holds" in provider.last.block

    assert 1 <= statuses.count("degraded; reason=provider-refused") == len(provider.seen) - 24 <= 3
    assert blocks >= 20
    assert len(gateway.turns()) == 24


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("stream", [False, True])
async def test_refused_tools_are_not_sent_again_and_recall_goes_on(gateway, provider, dialect, stream):
    gateway.remember("The kayak is in the garage")
    provider.default = lambda seen: refusal("Bad schema.", 422) if "memory_write" in seen.tool_names else "Fine."
    talk = gateway.talk(dialect, tools=True, stream=stream)
    assert (await talk.say("Hello")).text == "Fine."
    assert talk.memory == "degraded; reason=provider-refused"
    await talk.say("Where is the kayak?")
    await talk.say("Thanks")

    assert (len(provider.seen), talk.memory[:3], len(gateway.turns())) == (4, "on;", 3)
    assert "garage" in provider.last.text
    provider.assert_append_only(provider.seen[1:])


async def test_a_provider_that_takes_no_block_is_soon_given_none(gateway, provider):
    gateway.remember("Is called Ann", scope="user")
    provider.default = lambda seen: refusal("Not allowed.", 403) if seen.blocks else "Fine."
    talk = gateway.talk()
    for number in range(6):
        await talk.say(f"Question {number}")
    assert len(provider.seen) == 6 + 2


@pytest.mark.parametrize("stream", [False, True])
async def test_a_refusal_after_a_memory_call(gateway, provider, stream):
    provider.will(call("memory_list"), refusal(TOO_LONG), "Fine.")
    talk = gateway.talk(tools=True, stream=stream)
    assert (await talk.say("Hello")).text == "Fine."
    await talk.say("Thanks")
    assert [seen.tool_names for seen in provider.seen[2:]] == [["weather"]] * 2


async def test_the_clients_own_bytes_go_once_and_their_refusal_is_relayed(gateway, provider):
    gateway.remember("Is called Ann", scope="user")
    provider.will(refusal("First."), refusal("Second."))
    raw = json.dumps(request_body(), indent=3).encode()
    response = await post(gateway, raw)
    assert (response.status, (await response.json())["error"]["message"]) == (400, "Second.")
    assert ([seen.raw == raw for seen in provider.seen], gateway.turns()) == ([False, True], [])


@pytest.mark.parametrize("status", [401, 429, 500, 503])
async def test_an_error_that_is_not_about_the_content_is_not_tried_again(gateway, provider, status):
    gateway.remember("Is called Ann", scope="user")
    provider.will(refusal("No.", status))
    assert ((await post(gateway, request_body())).status, len(provider.seen)) == (status, 1)


FAILED = {"type": "response.failed", "response": {"error": {"code": "context_length_exceeded", "message": "Too much."}}}


@pytest.mark.parametrize(
    ("dialect", "events"),
    [
        ("chat", [{"error": {"message": TOO_LONG}}]),
        ("responses", [{"type": "response.created", "response": {}}, FAILED]),
    ],
)
async def test_a_refusal_that_comes_as_a_streams_first_event(gateway, provider, dialect, events):
    gateway.remember("Is called Ann", scope="user")
    stream = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
    provider.will(web.Response(text=stream, content_type="text/event-stream"), "Fine.")
    assert (await (talk := gateway.talk(dialect, stream=True)).say("Hello")).text == "Fine."
    assert (talk.memory, provider.last.blocks) == ("degraded; reason=provider-refused", [])
