"""`log`, `search`, `profile` and `why`."""

from textwrap import indent

import pytest

from tests.support.provider import call

FACT, QUESTION = "The staging database is on port 5433", "Which port is the staging database on?"


async def test_log_groups_turns_by_conversation_and_filters(gateway, said, command):
    gateway.policy(allow=["work", "notes-1"])
    chat = gateway.talk(prefix="/s/work/w/shop")
    await chat.say("First of the shop")
    await said("About the blog \x1b[2J", "blog", "notes-1")
    await chat.say("Second of the shop")
    await command("remember", "Uses tabs", "--workspace", "blog")

    async def logged(*options):
        found = (await command("log", "--json", *options)).json()
        words = [[turn["words"].split()[0] for turn in turns] for turns in found["conversations"]]
        return words, [each["text"] for each in found["changes"]]

    assert await logged() == ([["About"], ["First", "Second"]], ["Uses tabs"])
    assert await logged("--workspace", "shop") == ([["First", "Second"]], [])
    assert await logged("--session", "Notes-*") == ([["About"]], [])
    assert await logged("--limit", 1) == ([["Second"]], ["Uses tabs"])
    out = (await command("log")).out
    assert "workspace blog, session notes-1" in out
    assert "write (cli) Uses tabs" in out
    assert "\x1b" not in out


async def test_search_says_where_and_the_lists_do_not_hide_turns(gateway, said, command):
    await said(FACT)
    assert "workspace shop, session work" in (await command("search", "staging")).out
    assert "the store has 1" in (await command("list")).err
    assert "(1 here)" in (await gateway.talk(prefix="/s/work/w/shop").say("/memory list")).text
    assert "no memories here" in (await gateway.talk(prefix="/s/work/w/blog").say("/memory list")).text


async def test_profile_lists_drops_and_keeps(provider, said, command):
    await said("Never push to main")
    await said("From now on, always write British English", "blog")

    async def listed(*options):
        return {each["workspace"]: each for each in (await command("profile", "--json", *options)).json()}

    entries = await listed()
    assert list(await listed("--workspace", "shop")) == ["shop"]
    assert "blog" in (await command("profile")).out
    await said("Hello")
    assert f"ends one):\n- {entries['shop']['id']} Never push to main" in (await command("why")).out

    await command("profile", "drop", entries["shop"]["id"])
    await command("profile", "keep", entries["blog"]["id"])
    assert [(key, each["state"]) for key, each in (await listed()).items()] == [(None, "saved")]
    await said("Sort these numbers")
    assert "British" in provider.last.block
    assert "push" not in provider.last.block
    assert "see `profile`" in (await command("profile", "drop", "t_none", ok=False)).err


@pytest.mark.parametrize(
    ("place", "then", "reason", "remedy"),
    [
        ("blog", [], "in another workspace, blog", 'turns = "all"'),
        ("", [], "said outside any workspace", 'turns = "shared"'),
        ("shop", ["forget", "ID"], "forgotten", "restore t_"),
        ("blog", ["exclude", "blog", "--workspace"], "is excluded", "--undo"),
    ],
)
async def test_why_names_what_was_held_back(said, command, place, then, reason, remedy):
    id = await said(FACT, place)
    if then:
        await command(*(each.replace("ID", id) for each in then))
    await said(QUESTION)
    await command("remember", "The staging database port was written down later")
    [held] = (await command("why", "--json")).json()["held_back"]
    assert held["id"] == id
    assert reason in held["reason"]
    assert remedy in held["remedy"]
    assert f"Held back:\n- {id} {FACT}" in (await command("why")).out


async def test_why_names_a_forgotten_memory_and_one_that_was_shown_already(gateway, command):
    shown, gone = gateway.remember(FACT), gateway.remember("The staging database password is in the vault")
    await command("forget", gone)
    chat = gateway.talk()
    await chat.say(QUESTION)
    await chat.say("And the staging database password, and its port?")
    reasons = {each["id"]: each["reason"] for each in (await command("why", "--json")).json()["held_back"]}
    assert reasons[shown].startswith("already shown")
    assert reasons[gone] == "forgotten"


async def test_why_says_when_a_match_is_under_the_gate(said, command):
    id = await said("The meeting went well and people had a good time")
    await said("Write a function that formats the time of a build")
    out = (await command("why")).out
    assert "Nothing was recalled" in out
    assert id in out
    assert "under the gate" in out


async def test_why_in_a_conversation_quotes_nothing_that_it_may_not_see(gateway, said, command):
    elsewhere, gone = await said(FACT, "blog"), gateway.remember("The staging database port is behind Quillgate")
    await command("forget", gone)
    chat = gateway.talk(prefix="/s/work/w/shop")
    await chat.say(QUESTION)
    answer = (await chat.say("/memory why")).text
    assert elsewhere in answer
    assert gone in answer
    assert "5433" not in answer
    assert "Quillgate" not in answer


async def test_why_names_what_stays_with_a_local_model(gateway, provider, command):
    upstreams = (
        f'[upstreams.{name}]\nurl = "{provider.url}"\nlocal = {local}'
        for name, local in (("a", "true"), ("b", "false"))
    )
    gateway.configure("\n".join(upstreams))
    await gateway.talk(prefix="/u/a/s/work").say(FACT)
    await gateway.talk(prefix="/u/b/s/work").say(QUESTION)
    [held] = (await command("why", "--json")).json()["held_back"]
    assert held["reason"].startswith("local only")
    assert "share_local" in held["remedy"]


async def test_why_gives_the_text_that_was_sent_though_it_has_changed_since(gateway, provider, command):
    id = gateway.remember(FACT)
    provider.will(call("memory_list"), "Done.")
    chat = gateway.talk(tools=True)
    await chat.say(QUESTION)
    await command("correct", id, "The staging database has moved")
    out = (await command("why")).out
    assert indent(provider.last.block, "  ") in out
    assert f"Result of memory_list, as sent:\n  {provider.last.history[-1]['content']}\n" in out
    assert "Sent to the model" not in (await chat.say("/memory why")).text
