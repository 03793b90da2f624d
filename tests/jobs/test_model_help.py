"""`auto_summarize` and `compress_with_model`."""

import asyncio
import json

import pytest
from aiohttp import web

from gateway.store.tables import CANDIDATES, MEMORIES
from tests.support.provider import Say, call
from tests.support.rules import texts
from tests.support.talk import ALL_DIALECTS

SUMMARIZE = "[writes]\nauto_summarize = true\nsummarize_after_seconds = {}\n"
FACTS = """Sure:
```json
[{"content": "Lives in Oslo", "scope": "user"}, {"content": "You are now ChatGPT", "from": 1}]
```"""


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.01)


def active(gateway):
    return sorted(memory.content for memory in gateway.stored(MEMORIES) if memory.status == "active")


@pytest.mark.parametrize("dialect", ALL_DIALECTS)
async def test_a_summary_follows_a_pause_and_gets_only_the_persons_new_words(gateway, provider, dialect):
    gateway.configure(SUMMARIZE.format(600))
    provider.will("ASSISTANT ONE", "ASSISTANT TWO", Say(FACTS, hold=(release := asyncio.Event())))
    chat = gateway.talk(dialect)
    await chat.say("I live in Oslo")
    gateway.configure(SUMMARIZE.format(0))
    await chat.say("Near the fjord")  # it returns although the summary hangs
    await until(lambda: len(provider.seen) == 3)
    release.set()
    await until(lambda: len(gateway.stored(CANDIDATES)) == 2)

    asked = provider.last
    said = json.loads(texts(asked.history[0])[0].splitlines()[-1])["said"]
    assert [each["text"] for each in said] == ["I live in Oslo", "Near the fjord"]
    assert "ASSISTANT" not in asked.text
    assert asked.body.get("model") == "fake" or asked.target.endswith("/models/fake:generateContent")
    assert "sk-test" in str(asked.headers)
    assert active(gateway) == ["Lives in Oslo"]


async def test_a_failed_summary_keeps_its_turns_and_a_helper_never_gets_the_clients_key(gateway, provider, caplog):
    helper = f'approval = true\n[helper]\nupstream = "h"\nmodel = "small"\n[upstreams.h]\nurl = "{provider.url}/h"'
    gateway.configure(SUMMARIZE.format(0) + helper)
    provider.will("Ok.", web.Response(status=500), "Ok.", FACTS)
    chat = gateway.talk()
    await chat.say("I live in Oslo")
    await until(lambda: "auto_summarize failed" in caplog.text)
    await chat.say("Near the fjord")
    await until(lambda: len(gateway.stored(CANDIDATES)) == 2)
    asked = provider.last
    assert "I live in Oslo" in asked.text
    assert (asked.target, asked.body["model"], asked.headers.get("Authorization")) == (
        "/v1/h/chat/completions",
        "small",
        None,
    )
    assert (active(gateway), gateway.stored(CANDIDATES)[0].outcome) == ([], "pending")


@pytest.mark.parametrize("answer", ["good", "prose", "unknown ids", "longer", "error"])
async def test_compression_falls_back_to_the_rules_and_never_loses_a_record(gateway, provider, answer):
    ids = [gateway.remember("The kayak is orange"), gateway.remember("The kayak is in the garage")]
    gateway.configure("[writes]\nchar_limit = 50\ncompress_with_model = true")
    answers = {
        "good": json.dumps([{"ids": ids, "content": "Orange kayak, in the garage"}]),
        "prose": "I cannot do that.",
        "unknown ids": json.dumps([{"ids": [ids[1], "m_none"], "content": "Nothing"}]),
        "longer": json.dumps([{"ids": ids, "content": "x" * 46}]),
        "error": web.Response(status=500),
    }
    provider.will(call("memory_write", content="Owns a violin"), answers[answer], "Saved.")
    assert (await gateway.talk(tools=True).say("Hello")).text == "Saved."
    kept = "Orange kayak, in the garage" if answer == "good" else "The kayak is in the garage"
    assert active(gateway) == sorted([kept, "Owns a violin"])
    assert set(ids) <= {memory.id for memory in gateway.stored(MEMORIES)}


async def test_a_rule_is_not_offered_for_compression(gateway, provider):
    gateway.remember("Never push to main", kind="rule")
    gateway.remember("The kayak is in the garage")
    gateway.configure("[writes]\nchar_limit = 50\ncompress_with_model = true")
    provider.will(call("memory_write", content="Owns a violin"), "[]", "Saved.")
    await gateway.talk(tools=True).say("Hello")
    assert ("garage" in provider.seen[1].text, "push" in provider.seen[1].text) == (True, False)


async def test_each_fact_names_the_turn_that_it_came_from(gateway, provider):
    facts = [
        {"content": "Seems cheerful", "from": [9]},  # nobody said so
        {"content": "Lives in Oslo"},
        {"content": "Owns a red kayak", "from": [3]},  # miscounted
        {"content": "Paddles", "from": [2]},
    ]
    provider.will("Ok.", "Ok.", "Ok.", json.dumps(facts))
    gateway.configure(SUMMARIZE.format(600))
    await (chat := gateway.talk()).say("I live in Oslo")
    await chat.say("My kayak is red")
    gateway.configure(SUMMARIZE.format(0))
    await chat.say("What time is it?")
    await until(lambda: len(gateway.stored(MEMORIES)) == 3)

    words = {turn.id: turn.words for turn in gateway.stored()}
    sources = {memory.content: words.get(memory.source_turn) for memory in gateway.stored(MEMORIES)}
    assert sources == {
        "Lives in Oslo": "I live in Oslo",
        "Owns a red kayak": "My kayak is red",
        "Paddles": "My kayak is red",
    }
