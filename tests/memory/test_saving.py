"""A turn whose write fails is stored later, and no request costs another its reply."""

import asyncio
from unittest import mock

import pytest

from gateway.memory import spool
from gateway.memory.saving import store_all_waiting
from gateway.store.tables import RECEIPTS
from tests.robustness.helpers import post, problems, request_body
from tests.support.disk import eventually, files_holding
from tests.support.faults import away, write_locked
from tests.support.provider import Say, call

every_store = pytest.mark.every_store


def drain(gateway):
    store_all_waiting(gateway.services)
    assert gateway.services.spool.owners() == []


@every_store
async def test_a_conversation_goes_on_through_a_lock_and_a_restart(gateway, provider, store_key):
    gateway.remember("The kayak is in the garage")
    provider.will(Say("Checking.", [("weather", {})]), "Sunny.", "Yes.")
    talk = gateway.talk(tools=True)
    with write_locked(gateway.services):
        await talk.answer(await talk.say("Where is the kayak, Quillfeather?"))
        assert talk.memory == "degraded; reason=write-failed"
        assert await problems(gateway) == ["write-failed"]
        assert bool(files_holding(gateway.path / "spool", "Quillfeather")) == (store_key is None)
        await gateway.stop()
    await gateway.start()
    await talk.say("Is it dry?")

    assert gateway.turns() == [("Where is the kayak, Quillfeather?", "Checking.\n\nSunny."), ("Is it dry?", "Yes.")]
    assert (len(gateway.stored(RECEIPTS)), await problems(gateway)) == (3, [])
    assert "garage" in provider.last.text
    provider.assert_append_only()


@every_store
async def test_a_turn_is_kept_while_the_store_is_away(gateway, provider):
    talk = gateway.talk()
    await talk.say("One")
    await gateway.talk().say("Elsewhere")
    with away(gateway.services):
        await talk.say("Two")
        assert talk.memory == "degraded; reason=store-unavailable"
        await gateway.talk(prefix="/s/other").say("Quillfeather")
    drain(gateway)
    first, _, second = gateway.stored()
    assert (second.words, second.reply, second.parent, second.conversation) == ("Two", "Reply 3.", first.id, first.id)
    assert files_holding(gateway.path, "Quillfeather") == []


async def test_a_policy_file_that_is_broken_when_the_reply_ends_only_delays_the_turn(gateway, provider):
    provider.will(lambda seen: gateway.services.home.policy.write_text("{") and "Hello.")
    await (talk := gateway.talk()).say("Hi")
    assert (talk.memory, gateway.turns()) == ("degraded; reason=write-failed", [])
    gateway.policy(allow=["work"])
    drain(gateway)
    assert gateway.turns() == [("Hi", "Hello.")]


@every_store
@pytest.mark.parametrize("how", ["exclude", "erase", "erase while it cannot be stored"])
async def test_what_waits_is_reached_by_an_exclusion_and_an_erase(cli, gateway, how):
    with write_locked(gateway.services):
        await gateway.talk().say("My doctor is Quillfeather")
        await gateway.stop()
    if how == "exclude":
        gateway.policy(allow=["work"], exclude=["work"])
    else:
        if how != "erase":
            gateway.services.home.policy.write_text("{")
        await asyncio.to_thread(cli, "erase", "--text", "Quillfeather", "--yes")
        assert files_holding(gateway.path, "Quillfeather") == []
        gateway.policy(allow=["work"])
    await gateway.start()
    drain(gateway)
    assert (gateway.turns(), files_holding(gateway.path, "Quillfeather")) == ([], [])


async def test_what_waits_is_sealed_by_encryption_on(cli, gateway, start_gateway, provider, monkeypatch):
    from gateway.store.sealing import new_key, parse_key

    with write_locked(gateway.services):
        await gateway.talk().say("My doctor is Quillfeather")
        await gateway.stop()
    monkeypatch.setenv("MEMORY_GATEWAY_KEY", key := new_key())
    await asyncio.to_thread(cli, "encryption", "on")
    assert files_holding(gateway.path, "Quillfeather") == []
    gateway.key = parse_key(key)
    drain(await gateway.start())
    assert len(gateway.turns()) == 1


async def test_the_spool_is_bounded_and_an_entry_stored_twice_changes_nothing(gateway, provider):
    provider.will(Say("Checking.", [("weather", {})]), "Lost.", "Sunny.")
    talk = gateway.talk(tools=True)
    with write_locked(gateway.services), mock.patch.object(spool, "MOST_ENTRIES", 1):
        heard = await talk.say("Weather?")
        await gateway.talk().say("One too many")
        [(_, entry)] = gateway.services.spool.entries("default")
    await talk.answer(heard)
    gateway.services.spool.add("default", entry)  # as after a crash between the commit and the removal
    drain(gateway)
    assert gateway.turns() == [("Weather?", "Checking.\n\nSunny.")]


async def test_a_turn_that_waits_in_ram_is_stored_when_the_server_stops(gateway):
    with write_locked(gateway.services), mock.patch.object(spool, "write_atomically", side_effect=OSError("full")):
        await gateway.talk().say("Hello")
    await gateway.restart()
    assert gateway.turns() == [("Hello", "Reply 1.")]


async def test_one_owners_failed_write_does_not_mark_anothers_reply(gateway):
    keys = [gateway.services.keyring.create(name, "key")[1] for name in ("ann", "bob")]
    ann, bob = (gateway.talk(headers={"X-Memory-Key": key}) for key in keys)
    with mock.patch("gateway.jobs.upkeep.store_all_waiting"):
        with write_locked(gateway.services):
            await ann.say("Hello")
        await bob.say("Hello")
    assert (ann.memory[:8], bob.memory[:3]) == ("degraded", "on;")


@every_store
async def test_unlike_requests_are_never_retries(gateway):
    def with_system(text):
        return {"model": "m", "messages": [{"role": "system", "content": text}, {"role": "user", "content": "Sum up."}]}

    bodies = [
        with_system("A"),
        with_system("B"),
        {**with_system("B"), "model": "n"},
        *map(request_body, ("12 3", "1 23")),
    ]
    for body in (*bodies, {**bodies[0], "stream": True}):
        await (await post(gateway, body)).read()
    assert [reply for _, reply in gateway.turns()] == [f"Reply {number}." for number in (6, 2, 3, 4, 5)]


@every_store
@pytest.mark.parametrize("order", ["abab", "aabb", "abba"])
async def test_two_agents_with_one_task_keep_both_results(gateway, provider, order):
    talks, heard = {name: gateway.talk(tools=True) for name in "ab"}, {}
    for name in order:
        provider.will(f"Fixed {name}." if name in heard else Say(f"Taking {name}.", [("weather", {})]))
        heard[name] = await (
            talks[name].answer(heard[name], name) if name in heard else talks[name].say("Take a ticket")
        )
    assert sorted(gateway.turns()) == [("Take a ticket", f"Taking {name}.\n\nFixed {name}.") for name in "ab"]


@every_store
@pytest.mark.parametrize("cut", ["", "eof"])
async def test_a_stalled_first_try_neither_doubles_nor_overwrites_its_finished_retry(gateway, provider, cut):
    provider.will(Say("The release is", hold=(hold := asyncio.Event()), cut=cut), "The release is Heron.")
    body = request_body("Name the release.", stream=True)
    first = await post(gateway, body)
    await (await post(gateway, body)).read()
    hold.set()
    await first.read()
    assert gateway.turns() == [("Name the release.", "The release is Heron.")]


async def test_a_retry_after_a_memory_call_goes_on_only_for_the_same_request(gateway, provider):
    provider.will(call("memory_list"), Say(cut="eof"))
    tools = [{"type": "function", "function": {"name": "weather"}}]
    for document in "AB":
        messages = [{"role": "system", "content": document}, {"role": "user", "content": "Sum up."}]
        await post(gateway, {"model": "m", "messages": messages, "tools": tools})
    await eventually(lambda: len(provider.seen) == 3)
    assert provider.last.results == []
