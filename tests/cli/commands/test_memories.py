"""`remember`, `correct`, `forget` and `undo`."""

import re
import shlex

import pytest

WRONG, RIGHT = "The staging database is on port 5433", "The staging database is on port 6543"
QUESTION = "Which port is the staging database on?"


@pytest.mark.parametrize(
    ("arguments", "scope", "kind"),
    [
        (["Never push to main"], "workspace", "rule"),
        (["Never push to main", "--scope", "global"], "global", "fact"),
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
