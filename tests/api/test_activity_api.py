"""Receipts, the chart, trying a prompt, and the archive."""

import json
import time
from datetime import datetime

import pytest
from aiohttp import web

from gateway.backup import backups
from gateway.memory import chores
from gateway.memory.withdraw.erase_filter import strings
from gateway.store.tables import REPLAY_RECORDS
from tests.api.calls import Api, add_turns, changes_made
from tests.support.gateways import everything_stored
from tests.support.provider import Say, block_in, call
from tests.support.rules import result_texts
from tests.support.talk import ALL_DIALECTS, API_ERRORS


def moment(text):
    return datetime.fromisoformat(text).timestamp()


async def test_a_trial_gives_the_block_of_a_real_request_and_stores_nothing(gateway, api, provider):
    id = gateway.remember("The staging database listens on port 6432", workspace="/shop")
    gateway.remember("Prefers short answers", scope="user")
    prompt, before = "Which port does the staging database use?", changes_made(gateway)
    tried = await api.post("try", prompt=prompt, workspace="/shop")
    assert (await api.post("try", prompt=prompt))["recalled"] == []
    assert changes_made(gateway) == before
    await gateway.talk(headers={"X-Memory-Workspace": "/shop"}).say(prompt)
    assert tried["block"].strip() == provider.last.block.strip()
    [line] = (await api.get("receipts"))["receipts"]
    receipt = await api.get("receipt", id=line["id"])
    assert (line["words"], line["recalled"]) == (prompt, 1)
    assert (receipt["recalled"], receipt["profile"]) == (tried["recalled"], tried["profile"])
    assert tried["recalled"][0]["id"] == id and "staging" in tried["recalled"][0]["words"]


async def receipts(api):
    """The oldest first."""
    return [await api.get("receipt", id=each["id"]) for each in reversed((await api.get("receipts"))["receipts"])]


def results_in(receipt):
    return [each["text"] for each in receipt["results"]]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("dialect", ALL_DIALECTS)
async def test_a_receipt_gives_what_the_provider_got_until_it_is_erased(gateway, api, provider, dialect, stream):
    id = gateway.remember("The staging database listens on port 6432 behind zebra, “斑马”")
    talk = gateway.talk(dialect, stream=stream, tools=True)
    provider.will(call("memory_recall", query="zebra"), call("memory_list"), "6432.")
    await talk.say("Which port does the staging database use?")
    await api.post("put", id=id, content="The staging database listens on port 7000")
    await talk.say("Thanks")

    first, second = await receipts(api)
    got = list(strings(json.loads(provider.last.raw)))
    assert [first["block"], second["block"]] == list(filter(None, map(block_in, got)))[::-1]
    assert "zebra" in first["block"] and "7000" in second["block"]
    assert f"\n- {first['recalled'][0]['text']}\n" in first["block"]
    assert [each["tool"] for each in first["results"]] == ["memory_recall", "memory_list"]
    assert results_in(first) == list(result_texts(provider.last.history)) and second["results"] == []

    await api.post("erase", ids=[id], confirm=True)
    assert [(each["block"], each["results"]) for each in await receipts(api)] == [(None, None)] * 2
    assert "zebra" not in repr(everything_stored(gateway.services))


@pytest.mark.every_store
async def test_a_receipt_outlasts_a_broken_reply_a_retry_and_idleness(gateway, api, provider):
    id = gateway.remember("The staging database listens on port 6432")
    talk = gateway.talk(stream=True)
    provider.will(Say("It is", cut="reset"), web.json_response({"error": "busy"}, status=503))
    with pytest.raises(API_ERRORS):
        await talk.say("Which port does the staging database use?")
    await api.post("put", id=id, content="The staging database listens on port 7000")
    with pytest.raises(API_ERRORS):
        await talk.ask()
    await talk.ask()
    chores.trim(gateway.services, gateway.services.owners.get(), time.time() + 40 * 86_400)
    assert gateway.stored(REPLAY_RECORDS) == []
    assert [each["block"] for each in await receipts(api)] == [each.block for each in provider.seen]
    assert ["6432" in each.block for each in provider.seen] == [True, False, False]


async def test_a_receipt_tells_a_refused_block_and_a_result_that_has_yet_to_go(gateway, api, provider):
    gateway.remember("The staging database listens on port 6432")
    provider.will(web.json_response({"error": "no"}, status=400), "No idea.")
    await gateway.talk().say("Which port does the staging database use?")
    provider.will(Say(calls=[("memory_list", {}), ("weather", {})]))
    talk = gateway.talk(tools=True)
    await talk.answer(await talk.say("Is it sunny?"))
    refused, mixed, _ = await receipts(api)
    assert refused["block"] == provider.seen[0].block != "" and "answered 400" in refused["request"]["notes"][0]
    [result] = mixed["results"]
    assert result["is_deferred"] and result["text"] in result_texts(provider.last.history)


async def test_a_receipt_keeps_no_private_text_that_a_result_repeats(gateway, api, provider):
    provider.will(call("memory_trace", query="Zanzibar 7731"), call("memory_list", Zanzibar=7731), "Nothing.")
    await gateway.talk(tools=True).say("Look up <private>Zanzibar 7731</private> for me")
    assert "Zanzibar" in provider.last.text.partition("tool_call_id")[2]
    assert "Zanzibar" not in repr(everything_stored(gateway.services))


async def test_a_restore_does_not_bring_back_a_receipts_erased_text(gateway, api, provider, tmp_path):
    provider.will(call("memory_list", Zanzibar=1), "Nothing.")
    await gateway.talk(tools=True).say("What do you have?")
    assert "Zanzibar" in results_in((await receipts(api))[0])[0]
    backups.back_up(gateway.services, tmp_path / "old")
    await api.post("erase", text="Zanzibar", confirm=True)
    backups.restore(gateway.services, tmp_path / "old")
    assert [each["results"] for each in await receipts(api)] == [None]


@pytest.mark.parametrize("tools", [False, True])
@pytest.mark.parametrize(
    "prompt",
    [
        "Which port does the staging database use?",
        "Remember that the staging database moves on Friday.",
        "Off the record: is the staging database slow?",
        "Is <private>Zanzibar</private> the staging database?",
        "Forget what I said about the kumquat orchard.",
    ],
)
async def test_a_trial_gives_the_notices_and_ids_of_a_real_request(gateway, api, provider, prompt, tools):
    gateway.remember("The staging database listens on port 6432")
    await gateway.talk().say("Always mention the kumquat orchard in your answers.")
    before = changes_made(gateway)
    tried = await api.post("try", prompt=prompt, tools=tools)
    assert changes_made(gateway) == before
    await gateway.talk(tools=tools).say(prompt)
    assert tried["block"] == provider.last.block != ""


async def test_a_trial_holds_back_what_a_real_request_would(gateway, api, provider):
    gateway.configure(f'[upstreams.cloud]\nurl = "{provider.url}"\nlocal = false\n')
    await gateway.talk().say("The staging database listens on port 6432")
    prompt = "Which port does the staging database use?"
    assert "6432" in (await api.post("try", prompt=prompt))["block"]
    assert (await api.post("try", prompt=prompt, upstream="cloud"))["block"] == ""
    await gateway.talk(prefix="/u/cloud/s/work").say(prompt)
    assert "local only" in (await receipts(api))[-1]["held_back"][0]["reason"]
    tried = await api.post("try", prompt="/memory search staging database port")
    assert tried["block"] == "" and "reaches no model" in tried["note"]


async def test_a_trial_in_an_excluded_workspace_gets_nothing(gateway, api):
    gateway.remember("Prefers short answers", scope="user")
    gateway.policy(allow=["work"], exclude_workspaces=["/hr"])
    assert [bool((await api.post("try", prompt="Hi", workspace=each))["block"]) for each in ("/shop", "/hr")] == [
        True,
        False,
    ]


async def test_a_trial_has_the_limits_of_the_only_upstream(start_gateway, provider):
    gateway = await start_gateway(None)
    api = Api(gateway, gateway.admin)
    gateway.remember("Prefers short answers", scope="user")
    gateway.configure(f'[upstreams.small]\nurl = "{provider.url}"\nprofile_chars = 0\n')
    assert (await api.post("try", prompt="Hi"))["block"] == ""


async def test_turns_are_filtered_by_workspace_and_session(gateway, api):
    for place in ("/shop", "/blog"):
        await gateway.talk(headers={"X-Memory-Workspace": place}).say(f"The kumquat is in {place}")
    for search in ({}, {"q": "kumquat"}, {"q": "umqua", "exact": True}):
        found = (await api.get("turns", workspace="/shop", session="Work", **search))["turns"]
        assert [each["words"] for each in found] == ["The kumquat is in /shop"]
        assert (await api.get("turns", session="notes", **search))["turns"] == []


async def test_a_trial_leaves_out_an_excluded_sessions_turns(gateway, api):
    add_turns(gateway, (1000.0, "The staging database listens on port 6432", "Noted."))
    prompt = "Which port does the staging database use?"
    assert "6432" in (await api.post("try", prompt=prompt))["block"]
    gateway.policy(exclude=["work"])
    assert (await api.post("try", prompt=prompt))["block"] == ""


async def test_the_chart_adds_up_what_the_provider_reported(gateway, api):
    gateway.remember("The staging database listens on port 6432")
    heard = [await gateway.talk().say(words) for words in ("Hello", "Which port does the staging database use?")]
    await gateway.talk(prefix="/s/unlisted").say("Hello")
    buckets = (await api.get("chart", step=86_400, buckets=3, utc_offset=8 * 3600))["buckets"]
    assert [each["time"] % 86_400 for each in buckets] == [16 * 3600] * 3
    totals = [sum(each[key] for each in buckets) for key in ("requests", "recalls", "input_tokens", "cached_tokens")]
    assert totals == [2, 1, sum(each.input_tokens for each in heard), 100]
    assert list(map(len, await api.pages("receipts", "receipts", limit=1))) == [1, 1]


@pytest.mark.both_engines
async def test_days_follow_the_zone_across_a_change_of_clocks(gateway, api):
    times = ("2026-03-28T23:30+01:00", "2026-03-29T00:30+01:00", "2026-03-29T23:30+02:00", "2026-03-30T00:00+02:00")
    add_turns(gateway, *((moment(each), each, "") for each in times))
    days = (await api.get("days", zone="Europe/Berlin"))["days"]
    assert [(each["day"], each["turns"]) for each in days] == [("2026-03-30", 1), ("2026-03-29", 2), ("2026-03-28", 1)]
    pages = await api.pages("turns", "turns", since=days[1]["since"], before=days[1]["before"], limit=1)
    assert [turn["words"] for page in pages for turn in page] == [times[2], times[1]]
    await api.get("days", 400, zone="../nowhere")


@pytest.mark.parametrize("exact", [False, True])
async def test_a_search_pages_through_every_match(gateway, api, monkeypatch, exact):
    monkeypatch.setattr("gateway.api.archive.TURNS_READ_A_PAGE", 4)
    texts = [f"The kumquat harvest, crate {n}" if n % 5 == 0 else f"The harvest, crate {n}" for n in range(23)]
    ids = add_turns(gateway, *((1000.0 + n // 2, text, "Noted.") for n, text in enumerate(texts)))
    pages = await api.pages("turns", "turns", q="Kumquat  harvest", exact=exact, limit=2)
    assert [turn["id"] for page in pages for turn in page] == ids[::5][::-1]


async def test_a_long_turn_is_cut_around_the_match_and_a_forgotten_one_can_be_found(gateway, api):
    reply = "Filler. " * 500 + "The kumquat is ripe."
    [id] = add_turns(gateway, (1000.0, "Any news?", reply))
    [turn] = (await api.get("turns", q="kumquat"))["turns"]
    assert turn["cut"] and "kumquat" in turn["reply"] and len(turn["reply"]) < 1000
    assert (await api.get("history", id=id))["turns"][0]["reply"] == reply
    await api.post("forget", id=id)
    assert [each["muted"] for each in (await api.get("turns", q="umqua", exact=True))["turns"]] == [True]


async def test_an_exact_search_takes_either_width(gateway, api):
    add_turns(gateway, (1000.0, "订单 ＡＢ１２３，已发货", ""), (2000.0, "Order ab123 [x]", ""))
    for literal, count in (("AB123", 2), ("ａｂ１２３", 2), ("3 [x]", 1), ("AB124", 0)):
        assert len((await api.get("turns", q=literal, exact=True))["turns"]) == count


async def test_turns_are_listed_by_conversation(gateway, api):
    [old, _, later] = add_turns(gateway, (1000.0, "Old", ""), (1100.0, "Old, again", ""), (9000.0, "Later", ""))
    shop, blog = (gateway.talk(headers={"X-Memory-Workspace": place}) for place in ("/shop", "/blog"))
    for talk, words in ((shop, "Shop 1"), (blog, "Blog 1"), (shop, "Shop 2"), (shop, "Shop 3")):
        await talk.say(words)
    found = [each for page in await api.pages("conversations", "conversations", limit=3) for each in page]
    listed = [(each["opening"], each["turns"]) for each in found]
    assert listed == [("Shop 1", 3), ("Blog 1", 1), ("Later", 1), ("Old", 2)]
    for filters, ids in (
        ({"workspace": "/blog"}, [found[1]["id"]]),
        ({"since": "1970-01-01T00:18Z", "before": "1971-01-01"}, [later, old]),
    ):
        assert [each["id"] for each in (await api.get("conversations", **filters))["conversations"]] == ids
    pages = await api.pages("conversation", "turns", id=gateway.stored()[-1].id, limit=2)
    assert [[turn["words"] for turn in page] for page in pages] == [["Shop 1", "Shop 2"], ["Shop 3"]]


@pytest.mark.every_store
async def test_a_rejected_write_is_not_recalled_from_a_streamed_reply_and_an_erase_leaves_nothing(
    gateway, api, provider
):
    gateway.configure("[writes]\napproval = true\n")
    for dialect in ALL_DIALECTS:
        provider.will(call("memory_write", content="The deploy host is Quillgate"), "The deploy host is Quillgate.")
        await gateway.talk(dialect, stream=True, tools=True).say(f"Find out where {dialect} ships, and save it")
        [waiting] = (await api.get("pending"))["items"]
        await api.post("pending", id=waiting["id"], action="reject")
        assert (await api.post("try", prompt="Which is the deploy host?"))["block"] == ""
    await api.post("erase", text="Quillgate", confirm=True)
    assert "Quillgate" not in repr(everything_stored(gateway.services))
    assert len(await receipts(api)) == len(ALL_DIALECTS)
