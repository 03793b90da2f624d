"""One suite over all dialects, streamed and not, through the official clients."""

import asyncio
import json

import pytest
from aiohttp import web

from gateway.proxy import relay
from gateway.store.tables import CANDIDATES, MEMORIES, RECEIPTS
from tests.support.answers import OUTPUT_TOKENS, input_tokens
from tests.support.provider import Say, call
from tests.support.talk import ALL_DIALECTS, API_ERRORS, DIALECTS


def pytest_generate_tests(metafunc):
    """The store does not know the dialects, so PostgreSQL runs with only some."""
    if "talk" in metafunc.fixturenames:
        cases = [(dialect, stream, "sqlite") for dialect in ALL_DIALECTS for stream in (False, True)]
        cases += [(dialect, True, "postgresql") for dialect in DIALECTS]
        metafunc.parametrize(("dialect", "stream", "store_url"), cases, indirect=["store_url"])


@pytest.fixture
def talk(gateway, dialect, stream):
    return lambda **options: gateway.talk(dialect, stream=stream, **options)


def thinking(text="", *calls):
    return Say(text, list(calls), reasoning=True)


async def test_one_conversation_remembers_for_the_next(gateway, provider, talk):
    provider.will("Nice: 猫\u2028🐈 café.")
    first = talk()
    assert (await first.say("My cat is called Pepper")).text == "Nice: 猫\u2028🐈 café."
    assert provider.last.block == ""
    assert gateway.turns() == [("My cat is called Pepper", "Nice: 猫\u2028🐈 café.")]

    second = talk()
    await second.say("What is my cat called?")
    assert "user said: “My cat is called Pepper”" in provider.last.block
    assert second.memory == f"on; recalled=1; receipt={gateway.stored(RECEIPTS)[-1].id}"
    assert "long_term_memory" not in json.dumps(second.history) + str(gateway.turns())

    await talk().say("Write a haiku about autumn rain")
    assert provider.last.block == ""


async def test_ten_turns_with_signed_reasoning_stay_append_only_across_a_restart(gateway, provider, talk):
    topics = (
        "kayak",
        "violin",
        "espresso",
        "telescope",
        "bonsai",
        "marathon",
        "origami",
        "sourdough",
        "chess",
        "quilt",
    )
    for topic in topics:
        gateway.remember(f"The {topic} things are in the {topic} cupboard")
    chat = talk(tools=True)
    for number, topic in enumerate(topics):
        if number == 5:
            await gateway.restart()
        if number % 3 == 0:
            provider.will(thinking("Let me look.", ("memory_list", {"limit": 1})))
        provider.will(thinking(f"Answer {number}."))
        await chat.say(f"Where is the {topic}?")
    provider.assert_append_only()
    assert len(provider.last.blocks) >= 9
    assert len(gateway.turns()) == 10


async def test_a_hidden_round_reaches_the_client_as_one_reply(gateway, provider, talk):
    provider.will(
        thinking("One moment.", ("memory_write", {"content": "The boat is named Osprey"})), thinking("Saved.")
    )
    chat = talk(tools=True)
    heard = await chat.say("My boat is named Osprey")

    assert (heard.text, heard.calls) == ("One moment.\n\nSaved.", [])
    assert heard.stop in ("stop", "end_turn", "completed", "STOP")
    assert (heard.input_tokens, heard.output_tokens) == (input_tokens(2), 2 * OUTPUT_TOKENS)
    assert "memory_" not in str(heard.events) + json.dumps(chat.history)
    [memory], [turn], [receipt] = gateway.stored(MEMORIES), gateway.stored(), gateway.stored(RECEIPTS)
    assert provider.last.results == [{"status": "added", "id": memory.id, "scope": "global"}]
    assert (memory.source_turn, turn.reply) == (turn.id, "One moment.\n\nSaved.")
    assert (receipt.tool_calls, len(receipt.rounds)) == (("memory_write",), 2)
    numbers = [event.sequence_number for event in heard.events if hasattr(event, "sequence_number")]
    assert numbers == list(range(len(numbers)))


@pytest.mark.parametrize("order", ["memory first", "client first"])
async def test_a_batch_that_mixes_memory_calls_with_the_clients(gateway, provider, talk, order):
    calls = [("memory_write", {"content": "Lives in Oslo"}), ("weather", {"city": "Oslo"}), ("memory_list", {})]
    provider.will(
        thinking("", *(calls if order == "memory first" else calls[1:] + calls[:1])), thinking("It is sunny.")
    )
    chat = talk(tools=True)
    heard = await chat.say("I live in Oslo. How is the weather?")
    assert [name for _, name in heard.calls] == ["weather"]
    stops = {"chat": "tool_calls", "messages": "tool_use", "responses": "completed", "gemini": "STOP", "ollama": "stop"}
    assert heard.stop == stops[chat.dialect]

    await chat.answer(heard)
    assert provider.last.results.index("sunny") == (1 if order == "memory first" else 0)
    assert len(provider.last.results) == 3
    await chat.say("Thanks")
    provider.assert_append_only()
    assert gateway.turns()[0] == ("I live in Oslo. How is the weather?", "It is sunny.")


async def test_a_tool_loop_extends_one_turn_and_keeps_results_out(gateway, provider, talk):
    provider.will(
        Say("Checking.", [("weather", {"city": "Oslo"})]), Say("", [("weather", {"city": "Rome"})]), "Both fine."
    )
    chat = talk(tools=True)
    heard = await chat.say("Compare Oslo and Rome")
    assert gateway.turns() == [("Compare Oslo and Rome", "Checking.")]
    await chat.answer(await chat.answer(heard, "tool output"), "tool output")
    assert gateway.turns() == [("Compare Oslo and Rome", "Checking.\n\nBoth fine.")]


async def test_a_model_that_never_stops_calling_ends_in_an_answer(gateway, provider, talk):
    gateway.configure("[tools]\nmax_rounds = 2")
    provider.default = call("memory_list")
    chat = talk(tools=True)
    heard = await chat.say("Hello there")
    assert "kept calling its memory tools" in heard.text
    assert (heard.calls, heard.input_tokens) == ([], input_tokens(4))
    assert "Answer the user now" in provider.last.results[-1]["error"]
    forced = {"messages": {"type": "none"}, "gemini": {"functionCallingConfig": {"mode": "NONE"}}, "ollama": None}
    assert provider.last.body.get("tool_choice", provider.last.body.get("toolConfig")) == forced.get(
        chat.dialect, "none"
    )

    provider.default = None
    await chat.say("And now?")
    provider.assert_append_only()


async def test_an_empty_answer_after_a_hidden_round_is_still_a_reply(provider, talk):
    provider.will(call("memory_list"), Say(""))
    chat = talk(tools=True)
    assert "added no reply" in (await chat.say("Hello there")).text
    await chat.say("And now?")
    provider.assert_append_only()


async def test_bad_arguments_give_an_error_that_the_model_can_act_on(gateway, provider, talk):
    provider.will(Say(calls=[("memory_write", '{"content": "cut of'), ("memory_write", {"text": "x"})]), "Sorry.")
    assert (await talk(tools=True).say("Save it")).text == "Sorry."
    first, second = provider.last.results
    assert "error" in first
    assert "content: Field required" in second["error"]
    assert gateway.stored(MEMORIES) == []


async def test_a_retry_after_a_failed_hidden_round_does_not_write_twice(gateway, provider, talk):
    limited = web.json_response({"error": {"message": "slow down"}}, status=429)
    provider.will(call("memory_write", content="The boat is named Osprey"), limited)
    chat = talk(tools=True)
    with pytest.raises(API_ERRORS, match="slow down"):
        await chat.say("My boat is named Osprey")

    # Asked afresh, a model would word the same fact differently.
    provider.will(lambda seen: "Saved." if seen.results else call("memory_write", content="Their boat: Osprey"))
    assert (await chat.ask()).text == "Saved."
    assert len(gateway.stored(MEMORIES)) == len(gateway.stored(CANDIDATES)) == 1
    assert gateway.turns() == [("My boat is named Osprey", "Saved.")]
    await chat.say("Thanks")
    provider.assert_append_only()


async def test_a_retry_gets_the_text_that_came_before_the_failed_round(gateway, provider, talk):
    provider.will(thinking("It is 42.", ("memory_list", {})), web.Response(status=529), thinking("Done."))
    chat = talk(tools=True)
    with pytest.raises(API_ERRORS):
        await chat.say("What is the answer?")
    assert (await chat.ask()).text == "It is 42.\n\nDone."
    await chat.say("Thanks")
    provider.assert_append_only()
    assert gateway.turns()[0] == ("What is the answer?", "It is 42.\n\nDone.")


async def test_a_fact_written_then_corrected_is_seen_only_as_corrected(gateway, provider, talk):
    provider.will(call("memory_write", content="The user's cat is called Pepper"), "Pepper is a fine name.")
    first = talk(tools=True)
    await first.say("My cat is called Pepper")
    await first.say("Thanks")
    provider.assert_append_only()

    start = len(provider.seen)
    fix = call("memory_correct", claim="My cat is called Pepper", truth="The user's cat is called Saffron")
    provider.will("Your cat is Pepper.", fix, "Fixed: not Pepper, but Saffron.")
    second = talk(tools=True)
    await second.say("What is my cat called?")
    await second.say("No, my cat is not called Pepper. She is Saffron.")
    await second.say("Thanks a lot")
    provider.assert_append_only(provider.seen[start:])

    start = len(provider.seen)
    provider.will(call("memory_recall", query="cat called Pepper Saffron", limit=20), "Saffron.")
    await talk(tools=True).say("Remind me what my cat is called")
    provider.assert_append_only(provider.seen[start:])
    assert "Saffron" in provider.last.block
    assert "Pepper" not in provider.last.block
    recalled = json.dumps(provider.last.results)
    assert "Saffron" in recalled
    assert "Pepper" not in recalled


async def test_memory_commands_are_answered_without_the_model_and_left_out_later(gateway, provider, talk):
    chat = talk()
    await chat.say("Good morning")
    assert "Remembered as m_" in (await chat.say("/memory remember The spare key is under the flowerpot")).text
    assert "flowerpot" in (await chat.say("::memory list")).text
    assert len(provider.seen) == 1

    await chat.say("Where is the spare key?")
    provider.assert_append_only()
    assert len(provider.last.history) == 3
    assert "flowerpot" in provider.last.block
    assert [words for words, _ in gateway.turns()] == ["Good morning", "Where is the spare key?"]


@pytest.mark.parametrize("switch", ["on", "off"])
async def test_a_conversation_goes_on_when_memory_is_switched_in_the_middle(gateway, provider, talk, switch):
    gateway.remember("The kayak is in the garage")
    gateway.policy(allow=["work"] if switch == "off" else [])
    provider.default = thinking("Certainly.")
    chat = talk(tools=True)
    await chat.say("Where is the kayak?")
    gateway.policy(allow=["work"] if switch == "on" else [])
    assert (await chat.say("And the paddle?")).text == "Certainly."
    assert chat.memory.startswith(switch)
    assert len(provider.rejected) == (0 if chat.dialect in ("chat", "ollama") else 1)

    if switch == "on":
        provider.rejected.clear()
        await chat.say("And the helmet?")
        await chat.say("And the map?")
        provider.assert_append_only(provider.seen[-3:])
    if chat.dialect in ("chat", "ollama"):
        assert "Thought" in provider.last.text  # unsigned reasoning is never removed


@pytest.mark.parametrize("cut", ["reset", "eof", "half"])
@pytest.mark.parametrize("hidden_round", [False, True])
@pytest.mark.parametrize("dialect", ALL_DIALECTS)
async def test_a_stream_that_breaks_ends_in_an_error_and_keeps_the_words(gateway, provider, dialect, cut, hidden_round):
    provider.will(*[call("memory_list")] * hidden_round, Say("Partial answer", cut=cut))
    with pytest.raises(API_ERRORS, match="upstream"):
        await gateway.talk(dialect, stream=True, tools=True).say("Tell me about herons")
    assert gateway.turns() == [("Tell me about herons", "Partial answer")]


@pytest.mark.parametrize("dialect", DIALECTS)
async def test_image_and_file_parts_pass_untouched(gateway, provider, dialect):
    gateway.remember("The kayak is in the garage")
    chat = gateway.talk(dialect)
    others = {
        "chat": [{"type": "image_url", "image_url": {"url": "data:,x"}}, {"type": "file", "file": {"file_id": "f"}}],
        "responses": [{"type": "input_image", "image_url": "data:,x"}, {"type": "input_file", "file_id": "f"}],
        "messages": [{"type": kind, "source": {"type": "file", "file_id": "f"}} for kind in ("image", "document")],
    }[chat.dialect]
    words = {"type": "input_text" if chat.dialect == "responses" else "text", "text": "Is this my kayak?"}
    await chat.say([others[0], words, others[1]])
    assert provider.last.history[0]["content"][1:] == [others[0], words, others[1]]
    assert "garage" in provider.last.block
    assert gateway.turns()[0][0] == "Is this my kayak?"


@pytest.mark.parametrize("calls", [[], [("memory_write", {"content": "The boat is na"})]], ids=["text", "call"])
async def test_a_round_that_meets_the_token_limit_runs_nothing_and_says_so(gateway, provider, talk, calls):
    provider.will(call("memory_list"), Say("The boat", calls, at_limit=True))
    chat = talk(tools=True)
    heard = await chat.say("Hello there")
    assert (heard.text, heard.calls) == ("The boat", [])
    assert heard.stop in ("length", "max_tokens", "incomplete", "MAX_TOKENS")
    assert (len(provider.seen), gateway.stored(MEMORIES)) == (2, [])
    await chat.say("Go on")
    provider.assert_append_only()


@pytest.mark.parametrize("dialect", ALL_DIALECTS)
async def test_events_keep_coming_while_a_memory_call_is_hidden(gateway, provider, monkeypatch, dialect):
    monkeypatch.setattr(relay, "KEEP_ALIVE_SECONDS", 0.005)
    write, release, sent = relay.ClientSink.write, asyncio.Event(), []

    async def release_after_three(sink, data):
        await write(sink, data)
        if data and len(provider.seen) == 1:
            sent.append(data)
            if sent[-3:] == [data] * 3 or b"".join(sent).count(b"keepalive") > 5:
                release.set()

    monkeypatch.setattr(relay.ClientSink, "write", release_after_three)
    provider.will(Say("Looking.", [("memory_list", {})] * 2, hold=release), "Nothing.")
    chat = gateway.talk(dialect, stream=True, tools=True)
    assert (await chat.say("Hello there")).text == "Looking.\n\nNothing."
    await chat.say("Thanks")
    provider.assert_append_only()


@pytest.mark.parametrize("dialect", ALL_DIALECTS)
async def test_an_error_after_a_hidden_round_is_the_providers_own(gateway, provider, dialect):
    body = {
        "messages": {"type": "error", "error": {"type": "rate_limit_error", "message": "No credit."}},
        "gemini": {"error": {"code": 429, "message": "No credit.", "status": "RESOURCE_EXHAUSTED"}},
        "ollama": {"error": "No credit."},
    }.get(dialect, {"error": {"type": "quota", "code": "insufficient_quota", "message": "No credit."}})
    provider.will(call("memory_list"), web.json_response(body, status=429))
    with pytest.raises(API_ERRORS) as raised:
        await gateway.talk(dialect, stream=True, tools=True).say("Hello there")
    error = raised.value.__cause__.details if dialect == "gemini" else getattr(raised.value, "body", None)
    assert (error or raised.value.error) in (body, body["error"])
