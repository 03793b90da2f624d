"""Receipts, the chart, trying a prompt, and the archive."""

from datetime import datetime

import pytest

from tests.api.calls import add_turns, changes_made
from tests.support.gateways import everything_stored
from tests.support.talk import ALL_DIALECTS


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


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("dialect", ALL_DIALECTS)
async def test_a_receipt_gives_the_block_that_was_sent_until_it_is_erased(gateway, api, provider, dialect, stream):
    async def blocks():
        lines = (await api.get("receipts"))["receipts"]
        found = [(await api.get("receipt", id=each["id"]))["block"] for each in reversed(lines)]
        return [block and block.strip() for block in found]

    id = gateway.remember("The staging database listens on port 6432 behind zebra")
    talk = gateway.talk(dialect, stream=stream)
    await talk.say("Which port does the staging database use?")
    await api.post("put", id=id, content="The staging database listens on port 7000")
    await talk.say("Thanks")
    assert "zebra" in provider.last.blocks[0] and "7000" in provider.last.blocks[1]
    assert await blocks() == provider.last.blocks

    await api.post("erase", ids=[id], confirm=True)
    assert await blocks() == [None, None]
    assert "zebra" not in repr(everything_stored(gateway.services))


async def test_a_trial_in_an_excluded_workspace_gets_nothing(gateway, api):
    gateway.remember("Prefers short answers", scope="user")
    gateway.policy(allow=["work"], exclude_workspaces=["/hr"])
    assert [bool((await api.post("try", prompt="Hi", workspace=each))["block"]) for each in ("/shop", "/hr")] == [
        True,
        False,
    ]


async def test_a_trial_has_the_limits_of_the_only_upstream(gateway, api, provider):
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
