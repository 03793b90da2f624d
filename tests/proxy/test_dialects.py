"""What only one dialect has."""

import json
import re

import anthropic
import pytest
from aiohttp import web

from gateway.store.tables import MEMORIES, REPLAY_RECORDS
from tests.support.provider import Say, call


@pytest.mark.parametrize("quirk", ["no-index", "one-index", "stop", "split-name", "one-chunk"])
async def test_chat_calls_as_real_providers_stream_them(gateway, provider, quirk):
    writes = [("memory_write", {"content": "Lives in Oslo"}), ("memory_write", {"content": "Owns a kayak"})]
    mixed = [("memory_list", {}), ("weather", {"city": "Oslo"}), ("weather", {"city": "Rome"})]
    provider.will(Say("Saving.", writes, True, quirk), Say("", mixed, True, quirk), Say("Sunny.", quirk=quirk))
    chat = gateway.talk(stream=True, tools=True)
    heard = await chat.say("Hello")
    assert (heard.text, heard.stop, {chunk.id for chunk in heard.events}) == ("Saving.", "tool_calls", {"chatcmpl-1"})
    calls = [(each["function"]["name"], each["function"]["arguments"]) for each in chat.history[-1]["tool_calls"]]
    assert calls == [("weather", '{"city": "Oslo"}'), ("weather", '{"city": "Rome"}')]
    assert [memory.content for memory in gateway.stored(MEMORIES)] == ["Lives in Oslo", "Owns a kayak"]
    assert (await chat.answer(heard)).text == "Sunny."
    provider.assert_append_only()


@pytest.mark.parametrize("path", ["chat/completions", "messages", "responses"])
async def test_a_stream_with_no_memory_call_is_the_providers_own_bytes(gateway, provider, path):
    body = {"input" if path == "responses" else "messages": [{"role": "user", "content": "Hi"}], "stream": True}
    provider.default = Say("Héllo 🐈", [("weather", {})], reasoning=True)
    on, off = [await (await gateway.http.post(f"/s/{name}/v1/{path}", json=body)).text() for name in ("work", "x")]
    assert re.sub(r"\d", "0", on) == re.sub(r"\d", "0", off)  # ids and counts differ by request


@pytest.mark.parametrize("stream", [False, True])
async def test_previous_response_id_follows_the_chain_through_hidden_rounds_and_commands(gateway, provider, stream):
    gateway.configure("[tools]\nmax_rounds = 1")
    gateway.remember("The kayak is in the garage")
    chat = gateway.talk("responses", stream=stream, tools=True)

    def continue_from(heard):
        chat.history, chat.extra = [], {"previous_response_id": heard.id}
        return heard

    provider.will(call("memory_list"), "Garage.", Say(calls=[("memory_list", {}), ("weather", {})]), "Sunny.")
    continue_from(await chat.say("Where is the kayak?"))
    await gateway.restart()
    continue_from(await chat.say("/memory list"))
    continue_from(await chat.answer(continue_from(await chat.say("Is it kayak weather?"))))
    provider.will(*[call("memory_list")] * 3)
    continue_from(await chat.say("Keep looking"))
    await chat.say("Thanks")
    provider.assert_append_only()
    assert len(provider.last.blocks) == 1
    assert gateway.turns()[:2] == [("Where is the kayak?", "Garage."), ("Is it kayak weather?", "Sunny.")]


async def test_a_chain_of_responses_stores_each_id_once_and_a_branch_knows_only_its_own_past(gateway, provider):
    async def say(words, after=None):
        earlier = {"previous_response_id": after} if after else {}
        return (await gateway.talk("responses", **earlier).say(words)).id

    kayak = gateway.remember("The kayak is in the garage")
    last = start = await say("Good morning")
    for words in ("Where is the kayak?", "Thanks", "One more thing"):
        last = await say(words, last)
    await gateway.restart()
    await say("Where did I leave the kayak?", last)
    assert len(provider.last.blocks) == 1
    assert sum(kayak in each.shown for each in gateway.stored(REPLAY_RECORDS) if each.provider_id) == 1

    await say("Where do I keep the kayak?", start)
    assert "garage" in provider.last.block


async def test_responses_input_may_be_a_string(gateway, provider):
    gateway.remember("The kayak is in the garage")
    await gateway.talk("responses").client.responses.create(model="m", input="Where is the kayak?")
    assert "garage" in provider.last.block


async def test_tools_join_additional_tools_where_the_client_has_them_there(gateway, provider):
    provider.will(call("memory_list"))
    theirs = {"type": "namespace", "name": "functions", "tools": [{"type": "custom", "name": "exec"}]}
    chat = gateway.talk("responses", stream=True, store=False)
    chat.history = [{"type": "additional_tools", "role": "developer", "tools": [theirs]}]
    assert (await chat.say("Hello")).calls == []
    await chat.say("Again")
    provider.assert_append_only()
    assert "tools" not in provider.last.body
    assert provider.last.tool_names == ["functions"]
    assert [tool["name"] for tool in provider.last.body["input"][0]["tools"][0]["tools"]][:2] == [
        "exec",
        "memory_write",
    ]


async def test_messages_with_system_entries_and_a_moving_cache_marker(gateway, provider):
    gateway.remember("The kayak is in the garage")
    marker = {"cache_control": {"type": "ephemeral"}}
    system = [{"type": "text", "text": "Be brief.", **marker}] * 3
    provider.will(Say("", [("memory_list", {})], reasoning=True), Say("Garage.", reasoning=True))
    chat = gateway.talk("messages", stream=True, tools=True, system=system)
    question = {"type": "text", "text": "Where is the kayak?", **marker}
    chat.history = [{"role": "user", "content": [question]}, {"role": "system", "content": []}]
    await chat.ask()
    assert provider.seen[0].body["messages"][0]["content"][1:] == [question]
    assert provider.last.body["system"] == system

    chat.history[0]["content"] = "Where is the kayak?"
    chat.history[-1]["content"][-1] |= marker
    await chat.say("Thanks")
    provider.assert_append_only()
    assert provider.last.body["messages"][-2]["content"][-1] == {"type": "text", "text": "Garage.", **marker}
    assert json.dumps(provider.last.body).count("cache_control") == 4


async def test_words_after_a_tool_result_start_a_turn_and_the_results_stay_first(gateway, provider):
    gateway.remember("The kayak is in the garage")
    provider.will(Say(calls=[("weather", {}), ("memory_list", {"scope": "user"})]))
    chat = gateway.talk("messages", tools=True)
    [(id, _)] = (await chat.say("How is the weather?")).calls
    await chat.say(
        [{"type": "tool_result", "tool_use_id": id, "content": "sunny"}, {"type": "text", "text": "And my kayak?"}]
    )
    assert [block["type"] for block in provider.last.history[-1]["content"]] == ["tool_result"] * 2 + ["text"] * 2
    assert gateway.turns() == [("How is the weather?", ""), ("And my kayak?", "Reply 2.")]


async def test_a_prefill_does_not_hide_the_turn(gateway, provider):
    gateway.remember("The kayak is in the garage")
    provider.will(" there.")
    chat = gateway.talk("messages")
    chat.history = [{"role": "user", "content": "Where is the kayak?"}, {"role": "assistant", "content": "It is"}]
    await chat.ask()
    assert "garage" in provider.last.block
    assert gateway.turns() == [("Where is the kayak?", "It is there.")]
    chat.history[1:] = [{"role": "assistant", "content": "It is there."}]
    await chat.say("Thanks")
    assert provider.last.blocks == provider.seen[0].blocks


async def post(gateway, path, prefix="/s/work", **body):
    return await gateway.http.post(f"{prefix}/v1/{path}", json=body)


def chat_stream(*deltas, finish="tool_calls"):
    choices = [{"delta": delta} for delta in deltas]
    choices[-1]["finish_reason"] = finish
    events = (
        json.dumps({"id": "c", "object": "chat.completion.chunk", "choices": [{"index": 0, **each}]})
        for each in choices
    )
    return web.Response(
        text="".join(f"data: {each}\n\n" for each in (*events, "[DONE]")), content_type="text/event-stream"
    )


@pytest.mark.parametrize("id", ["call_1", ""])
async def test_a_clients_call_in_the_finishing_chunk_with_no_index_or_id(gateway, provider, id):
    gateway.remember("The kayak is in the garage")
    whole = {"id": id, "type": "function", "function": {"name": "weather", "arguments": "{}"}}
    provider.will(chat_stream({"role": "assistant", "tool_calls": [whole]}), "Sunny.")
    chat = gateway.talk(stream=True, tools=True)
    heard = await chat.say("Is it kayak weather?")
    assert heard.stop == "tool_calls"
    await chat.answer(heard)
    provider.assert_append_only()
    assert gateway.turns() == [("Is it kayak weather?", "Sunny.")]


async def test_a_custom_tool_call_is_relayed_piece_by_piece(gateway, provider):
    pieces = [
        {"index": 0, "id": "c1", "type": "custom", "custom": {"name": "run", "input": "a"}},
        {"index": 0, "custom": {"input": "b"}},
    ]
    provider.will(chat_stream(*({"tool_calls": [piece]} for piece in pieces)))
    tools = [{"type": "custom", "custom": {"name": "run"}}]
    response = await post(
        gateway, "chat/completions", messages=[{"role": "user", "content": "Go"}], tools=tools, stream=True
    )
    chunks = map(json.loads, re.findall(r"data: (\{.*)", await response.text()))
    assert [each for chunk in chunks for each in chunk["choices"][0]["delta"]["tool_calls"]] == pieces


@pytest.mark.parametrize("stripped", [False, True])
async def test_reasoning_folded_into_each_round_is_not_archived(gateway, provider, stripped):
    provider.will(Say("<think>One.</think>Looking.", [("memory_list", {})]), "<think>Two.</think>Done.")
    chat = gateway.talk(tools=True)
    await chat.say("Hello")
    if stripped:
        chat.history[-1]["content"] = "Looking.Done."
    await chat.say("Thanks")
    provider.assert_append_only()
    assert gateway.turns()[0] == ("Hello", "Looking.\n\nDone.")


async def test_a_paused_turn_goes_on_and_stays_append_only(gateway, provider):
    gateway.remember("The kayak is in the garage")
    provider.default = Say("Searching.", reasoning=True)
    chat = gateway.talk("messages")
    await chat.say("Where is the kayak?")
    await chat.ask()
    await chat.say("Thanks")
    provider.assert_append_only()
    assert gateway.turns()[0] == ("Where is the kayak?", "Searching.\n\nSearching.")


async def test_the_same_words_twice_in_a_kept_conversation_are_two_turns(gateway):
    for _ in range(2):
        await post(gateway, "responses", input="Next", conversation="conv_1")
    assert gateway.turns() == [("Next", "Reply 1."), ("Next", "Reply 2.")]


@pytest.mark.parametrize("excluded", [False, True])
async def test_a_kept_history_stays_in_the_workspace_that_its_first_request_named(gateway, excluded):
    gateway.policy(allow=["work"], exclude_workspaces=["/code/boats" if excluded else "/code/other"])
    first = await post(gateway, "responses", input="One", instructions="Current working directory: /code/boats")
    id = (await first.json())["id"]
    await gateway.restart()
    await post(gateway, "responses", input="Two", previous_response_id=id)
    assert [turn.workspace for turn in gateway.stored()] == ([] if excluded else ["/code/boats"] * 2)


async def test_words_merged_with_an_unanswered_message_are_archived_once(gateway, provider):
    provider.will(Say("Par", cut="reset"), "Done.")
    chat = gateway.talk("messages", stream=True, headers={"User-Agent": "claude-cli/2"})
    with pytest.raises(anthropic.APIError):
        await chat.say([{"type": "text", "text": "First"}])
    chat.history[0]["content"] += [
        {"type": "text", "text": text} for text in ("[Request interrupted by user]", "Second")
    ]
    await chat.ask()
    assert gateway.turns() == [("First", "Par"), ("Second", "Done.")]
