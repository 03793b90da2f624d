"""A use case gives the same result by every way in."""

import asyncio
import json
from dataclasses import replace

import pytest

from gateway.memory import lookup
from gateway.memory.actions import Actions, new_draft
from tests.api.calls import Api, add_turns, propose

RECORDS = [
    {"content": "Uses tabs", "createdAt": "2020-05-17T12:00Z"},
    {"Content": "Uses pnpm"},
    {"content": "Uses npm", "superseded": True},
]


@pytest.fixture
def api(gateway):
    return Api(gateway, gateway.admin)


@pytest.fixture
def command(cli):
    return lambda *arguments: asyncio.to_thread(cli, *arguments)


async def test_saving_a_duplicate_succeeds(gateway, api, command):
    id = gateway.remember("Uses tabs")
    assert (await api.post("put", content="Uses tabs"))["record"]["id"] == id
    assert f"Already remembered as {id}" in (await command("remember", "Uses tabs")).out


async def test_a_bundle_is_imported_whole_and_with_its_dates(api, command, tmp_path):
    (tmp_path / "bundle.json").write_text(text := json.dumps({"Version": "1", "records": RECORDS}))
    assert (await api.post("import", bundle=text))["imported"] == 3
    assert (await api.get("list"))["results"][-1]["createdAt"] == 1_589_716_800_000
    assert (await command("import", tmp_path / "bundle.json", "--json")).json()["memories"]["duplicates"] == 3


async def test_the_start_of_an_id_will_do(gateway, api):
    id = gateway.remember("Uses tabs")
    for route in ("forget", "restore"):
        assert (await api.post(route, id=id[:9]))["effects"][0]["id"] == id
    assert (await api.get("get", id=id[:9]))["record"]["id"] == id
    assert (await api.post("put", id=id[:9], content="Uses spaces"))["record"]["supersedes"] == id
    assert "Several ids" in (await api.post("forget", 400, id="m_"))["error"]
    waiting = propose(gateway, "Lunch is at noon")
    assert (await api.post("pending", id=waiting[:9], action="approve"))["result"]["id"] == waiting


@pytest.mark.parametrize("name", ["json", "bundle", "markdown", "MD"])
async def test_an_export_format_has_the_same_names(gateway, api, command, name):
    gateway.remember("Uses tabs")
    text = (await api.get("export", format=name))["bundle"]
    assert text.startswith("{" if name in ("json", "bundle") else "#")
    assert (await command("export", "--format", name)).out == text


async def test_dates_and_zones_are_read_alike(gateway, api, command):
    by_api = (await api.post("put", content="On leave", valid_until="31 Dec 2097"))["record"]
    by_command = (await command("remember", "Away", "--valid-until", "2097-12-31", "--json")).json()
    assert by_api["validUntil"] == by_command["valid_until"] * 1000
    await command("remember", "Abroad", "--valid-until", "December 31st, 2097")
    add_turns(gateway, (20 * 3600.0, "Hello", "Hi"))
    assert (await api.get("days", zone="+08:00"))["days"][0]["day"] == "1970-01-02"


def test_a_change_waits_once_however_often_it_is_asked_for_and_again_after_a_decision(services, owner):
    person = Actions.of_person(services, owner, "test")
    held = replace(person, author=replace(person.author, held="it must wait"))
    first, again, other = (held.remember(new_draft(text)).candidate for text in ("Has a cat", "Has a cat", "Has a dog"))
    assert [each.id for each in person.pending()] == [first, other] == [again, other]

    person.decide(first, approve=False)
    second, again = (held.remember(new_draft("Has a cat")).candidate for _ in range(2))
    assert [each.id for each in person.pending()] == [other, second] == [other, again]
    assert lookup.candidate(owner, first).reason == "rejected"
