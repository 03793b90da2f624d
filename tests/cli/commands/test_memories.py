"""`remember`, `correct`, `forget` and `undo`."""

import re
import shlex

import pytest

from tests.support.disk import message, write_lines
from tests.support.gateways import remember
from tests.support.provider import call

WRONG, RIGHT = "The staging database is on port 5433", "The staging database is on port 6543"
QUESTION = "Which port is the staging database on?"


@pytest.mark.parametrize(
    ("arguments", "scope", "kind"),
    [
        (["Never push to main"], "workspace", "rule"),
        (["Never push to main", "--scope", "global"], "global", "rule"),
        (["Never push to main", "--scope", "workspace"], "workspace", "rule"),
        (["Never push to main", "--scope", "global", "--kind", "fact"], "global", "fact"),
        (["Never push to main", "--scope", "user"], "user", "profile"),
        (["I am allergic to peanuts"], "workspace", "fact"),
        ([WRONG], "workspace", "fact"),
    ],
)
def test_remember_knows_a_rule_and_keeps_the_documented_scope(cli, arguments, scope, kind):
    saved = cli("remember", *arguments, "--workspace", "shop", "--json").json()
    assert (saved["scope"], saved["kind"]) == (scope, kind)


def test_remember_says_how_to_put_a_preference_in_the_profile(cli):
    options = re.search(r"With (.*), it opens", cli("remember", "I am allergic to peanuts").out)[1]
    cli("remember", "I am allergic to peanuts", *options.split())
    assert [(each["scope"], each["kind"]) for each in cli("list", "--json").json()] == [("user", "profile")]


@pytest.mark.parametrize(
    ("old", "new", "may_contradict"),
    [
        (WRONG, RIGHT, True),
        ("I live in Lisbon", "I live in Berlin", True),
        ("We deploy on Fridays", "We do not deploy on Fridays", True),
        ("我的猫叫胡椒", "我的猫叫盐巴", True),
        (WRONG, "The staging server needs a VPN and a hardware token", False),
        ("Connect to the staging database", RIGHT, False),
        (WRONG, f"{WRONG} and uses TLS", False),
    ],
)
def test_remember_shows_what_it_may_contradict_and_a_command_that_replaces_it(cli, old, new, may_contradict):
    cli("remember", old)
    offered = re.findall(r"To replace that: memory-gateway (.*)", cli("remember", new).out)
    assert len(offered) == may_contradict
    for each in offered:
        cli(*shlex.split(each))
        assert [memory["content"] for memory in cli("list", "--json").json()] == [new]


async def test_correct_replaces_a_turn_in_its_own_workspace(provider, said, command):
    turn = await said(WRONG)
    assert f"may contradict {turn}" in (await command("remember", "The staging database is on port 1")).out
    await command("forget", (await command("list", "--json")).json()[0]["id"])
    assert (await command("correct", turn[:8], RIGHT, "--json")).json()["workspace"] == "shop"
    await said(QUESTION)
    assert "6543" in provider.last.block
    assert "5433" not in provider.last.block
    assert "No memory or turn" in (await command("correct", "t_none", RIGHT, ok=False)).err


async def test_a_corrected_rule_still_opens_conversations(provider, said, command):
    await said("Never push to main")
    [statement] = (await command("profile", "--json")).json()
    await command("correct", statement["id"], "Never push to release")
    await said("Hello")
    assert "push to release" in provider.last.block
    assert "push to main" not in provider.last.block


def test_forget_takes_all_of_several_ids_or_none(cli):
    ids = [cli("remember", text, "--json").json()["id"] for text in ("Owns a kayak", "Plays the oboe")]
    cli("forget", *ids, "m_none", ok=False)
    assert len(cli("list", "--json").json()) == 2
    assert ", ".join(ids) in cli("forget", *ids).out
    assert cli("list", "--json").json() == []


async def test_undo_walks_back_through_every_kind_of_change(gateway, provider, said, command):
    turn, _ = await said(WRONG), await said("Never push to main")
    await said("From now on, always write British English")

    def state():
        owner = gateway.services.owners.get()
        memories = {each.content for each in owner.memories() if each.status == "active"}
        return memories, {(each.id, bool(each.silenced_by), each.dropped) for each in gateway.stored()}

    before = []

    async def change(*arguments):
        before.append(state())
        ran = await command(*arguments)
        assert state() != before[-1]
        return ran

    kayak = (await change("remember", "The kayak is in the garage", "--json")).json()["id"]
    twin = (await change("remember", WRONG, "--workspace", "shop", "--json")).json()["id"]
    moved = (await change("correct", kayak, "The kayak is at the lake", "--json")).json()["id"]
    await change("restore", kayak)
    await change("restore", moved)
    await change("forget", moved, twin)
    await change("restore", twin)
    await change("correct", turn, RIGHT)
    first, second = (await command("profile", "--json")).json()
    await change("profile", "drop", first["id"])
    await change("profile", "keep", second["id"])
    while before:
        await command("undo", "--yes")
        assert state() == before.pop()
    assert "no change" in (await command("undo", "--yes", ok=False)).err


async def test_undo_takes_the_persons_change_and_not_a_models(gateway, provider, command):
    chat = gateway.talk(tools=True)
    await chat.say("/memory remember Owns a kayak")
    provider.will(call("memory_write", content="Plays the oboe"))
    await chat.say("Note my hobby")
    ran = await command("undo", ok=False)
    assert "Owns a kayak" in ran.out
    assert "Add --yes" in ran.err
    await command("undo", "--yes")
    assert [each["content"] for each in (await command("list", "--json")).json()] == ["Plays the oboe"]


async def test_undo_takes_back_an_approval_in_the_order_of_the_persons_acts(gateway, provider, command):
    async def in_use():
        return {each["content"] for each in (await command("list", "--json")).json()}

    gateway.configure("[writes]\napproval = true")
    provider.will(call("memory_write", content="Plays the oboe"))
    await gateway.talk(tools=True).say("Note my hobby")
    await command("remember", "Owns a kayak")
    await command("approve", (await command("pending", "--json")).json()[0]["id"])

    assert "(approve)" in (await command("undo", "--yes")).out
    assert await in_use() == {"Owns a kayak"}
    await command("undo", "--yes")
    assert await in_use() == set()


def test_undo_restores_only_what_that_forget_took(cli):
    kayak, oboe = (cli("remember", text, "--json").json()["id"] for text in ("Owns a kayak", "Plays the oboe"))
    cli("forget", kayak)
    cli("forget", kayak, oboe)
    cli("undo", "--yes")
    assert [each["id"] for each in cli("list", "--json").json()] == [oboe]


def test_undo_does_not_reach_past_an_erase(cli):
    cli("remember", "Owns a kayak")
    cli("erase", cli("remember", "Plays the oboe", "--json").json()["id"], "--yes")
    assert "An erase is for good" in cli("undo", "--yes", ok=False).err
    assert len(cli("list", "--json").json()) == 1


def test_undo_leaves_an_import_to_its_own_command(cli, tmp_path):
    cli("remember", "Owns a kayak")
    cli("import", write_lines(tmp_path / "chat.jsonl", [message("We land at nine")]))
    assert "import --undo" in cli("undo", "--yes", ok=False).err
    cli("import", "--undo", "--yes")
    assert "Owns a kayak" in cli("undo", "--yes").out


def test_restore_says_when_a_memory_stays_forgotten_beside_its_twin(cli, services):
    cli("forget", id := remember(services, "Lunch is at noon"))
    remember(services, "Lunch is at noon")
    assert cli("restore", id).out == f"{id} stays forgotten, because another memory says the same already.\n"
