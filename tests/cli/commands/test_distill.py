import io
import json

import pytest
from aiohttp import web

from gateway.store.tables import MEMORIES
from tests.support.provider import Say
from tests.support.rules import texts

DISTILL = ("distill", "--model", "small", "--yes")


@pytest.fixture
def configure(gateway, provider):
    def write(more="", local="true"):
        gateway.configure(f'{more}\n[upstreams.h]\nurl = "{provider.url}"\nlocal = {local}')

    write()
    return write


@pytest.fixture
def imported(command, tmp_path):
    """Imports exchanges, each given as a session, a day and the person's words."""

    async def run(*exchanges):
        lines = (
            {"session": session, "time": f"{day}T12:00:0{second}Z", "role": role, "text": text}
            for session, day, words in exchanges
            for second, (role, text) in enumerate([("user", words), ("assistant", "THE REPLY")])
        )
        (path := tmp_path / "chat.jsonl").write_text("\n".join(map(json.dumps, lines)))
        await command("import", path)

    return run


def facts(*contents, **fields):
    return json.dumps([{"content": each, "from": [1], "scope": "user", **fields} for each in contents])


def given(request):
    return json.loads(texts(request.history[0])[0].splitlines()[-1])


def active(gateway):
    return sorted(each.content for each in gateway.stored(MEMORIES) if each.status == "active")


async def test_it_counts_its_calls_first_and_reads_each_turn_once(
    gateway, provider, command, configure, imported, monkeypatch
):
    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
    await imported(("a", "2024-01-01", "Our flat is in Oslo"), ("b", "2025-01-01", "The kayak is red"))
    assert "Turns: 2. Calls: 2 of 2, to small at h (local)" in (await command(*DISTILL, "--dry-run")).out
    assert "add --yes" in (await command("distill", "--model", "small", ok=False)).err
    assert not provider.seen

    provider.will(facts("Lives in Oslo"), facts("Owns a red kayak", "Lives in Oslo"))
    assert "Added: 1," in (await command(*DISTILL, "--limit", 1)).out
    assert "Added: 1, replaced: 0, known: 1" in (await command(*DISTILL)).out
    assert "No turn is left" in (await command(*DISTILL)).out
    assert [[each["text"] for each in given(call)["said"]] for call in provider.seen] == [
        ["Our flat is in Oslo"],
        ["The kayak is red"],
    ]
    assert [(each["date"], each["content"]) for each in given(provider.last)["known"]] == [
        ("2024-01-01", "Lives in Oslo")
    ]
    assert not any("THE REPLY" in call.text for call in provider.seen)

    await command("import", "--undo")
    assert active(gateway) == []


@pytest.mark.parametrize(("day", "stays"), [("2025-01-01", "Lives in Bergen"), ("2023-01-01", "Lives in Oslo")])
async def test_only_later_words_replace_a_fact(gateway, provider, command, configure, imported, day, stays):
    await imported(("a", "2024-01-01", "Our flat is in Oslo"))
    provider.will(facts("Lives in Oslo"))
    await command(*DISTILL)
    await imported(("b", day, "We have a house in Bergen"))
    provider.will(facts("Lives in Bergen", replaces=gateway.stored(MEMORIES)[0].id))
    await command(*DISTILL)
    assert active(gateway) == [stays]


async def test_facts_wait_for_approval_and_go_with_their_turn(gateway, provider, command, configure, imported):
    configure("[writes]\napproval = true")
    await imported(("a", "2024-01-01", "Our flat is in Oslo"))
    provider.will(facts("Resides in Norway's capital"))
    assert "Waiting for approval: 1" in (await command(*DISTILL)).out
    assert active(gateway) == []
    await command("approve", (await command("pending", "--json")).json()[0]["id"])
    assert active(gateway) == ["Resides in Norway's capital"]
    await command("erase", gateway.stored()[0].id, "--yes")
    assert gateway.stored(MEMORIES) == []


async def test_what_is_withdrawn_or_local_is_not_sent(gateway, provider, command, configure, imported, said):
    await said("My salary is 61,000")  # to a model on this machine
    await imported(
        ("a", "2024-01-01", "Our flat is in Oslo"),
        ("a", "2024-01-02", "Off the record, I am leaving the firm"),
        ("a", "2024-01-03", "The kayak is red"),
        ("secret", "2024-01-04", "The merger closes in May"),
    )
    await command("forget", next(each.id for each in gateway.stored() if "kayak" in each.words))
    await command("exclude", "secret")
    configure(local="false")
    provider.will("[]")
    assert "local model is left out" in (await command(*DISTILL)).out
    assert [[each["text"] for each in given(call)["said"]] for call in provider.seen[1:]] == [["Our flat is in Oslo"]]


async def test_a_fact_from_a_local_conversation_stays_local(gateway, provider, command, configure, said):
    await said("My salary is 61,000")
    provider.will(facts("Earns 61,000"))
    await command(*DISTILL)
    assert [each.provenance.upstream for each in gateway.stored(MEMORIES)] == ["local"]


@pytest.mark.parametrize("failure", [lambda: web.Response(status=429), lambda: Say("I would rather not.")])
async def test_a_failed_call_is_made_again_next_time(gateway, provider, command, configure, imported, failure):
    await imported(("a", "2024-01-01", "Our flat is in Oslo"), ("b", "2025-01-01", "The kayak is red"))
    provider.will(failure(), facts("Owns a red kayak"), facts("Lives in Oslo"))
    assert "Calls that failed: 1" in (await command(*DISTILL, ok=False)).err
    await command(*DISTILL)
    assert active(gateway) == ["Lives in Oslo", "Owns a red kayak"]


async def test_it_names_what_is_missing(gateway, command, configure):
    assert "--model" in (await command("distill", ok=False)).err
    gateway.configure("")
    assert "upstream add" in (await command(*DISTILL, ok=False)).err
