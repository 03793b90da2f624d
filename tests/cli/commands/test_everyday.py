"""The commands for sessions and memories, and the server as a real process."""

import io
import json
import socket
import stat
import sys
from asyncio import to_thread
from pathlib import Path

import pytest

from tests.support.provider import call
from tests.support.talk import Talk


def policy(home):
    return json.loads((home / "sessions.json").read_text())


def test_allow_exclude_and_their_undoing(cli, home):
    assert "is on" in cli("allow", "work").out
    assert "is off" in cli("exclude", "work").out
    assert "is on" in cli("exclude", "work", "--undo").out
    cli("allow", "work", "--undo")
    assert policy(home)["allow"] == policy(home)["exclude"] == []
    assert "not in the allow list" in cli("allow", "work", "--undo", ok=False).err


@pytest.mark.parametrize(
    ("before", "arguments", "cause"),
    [
        ('{"allow": ["a"], "allow_all": true}', ["a", "--undo"], "would switch every session on"),
        ('{"allow_all": true}', ["a"], "all the others off"),
        ('{"exlude": ["a"]}', ["b"], "exlude: unknown key"),
    ],
)
def test_a_change_that_would_reach_other_sessions_is_refused(cli, home, before, arguments, cause):
    home.mkdir()
    (home / "sessions.json").write_text(before)
    assert cause in cli("allow", *arguments, ok=False).err
    assert (home / "sessions.json").read_text() == before


def test_a_plugins_policy_file_keeps_its_spelling(cli, tmp_path):
    (path := tmp_path / "plugin.json").write_text('{"会话白名单": ["a"], "启用全部会话": false}', "utf-8")
    cli("allow", "b", "--policy", path)
    assert json.loads(path.read_bytes()) == {"会话白名单": ["a", "b"], "启用全部会话": False}


def test_remember_list_search_history_forget_and_restore(cli):
    old = cli("remember", "The kayak is in the garage", "--tag", "boat", "--json").json()["id"]
    new = cli("remember", "The kayak is at the lake", "--supersede", old[:7], "--json").json()["id"]
    assert [each["id"] for each in cli("list", "--json").json()] == [new]
    assert "at the lake" in cli("search", "kayak").out
    assert [each["id"] for each in cli("history", new, "--json").json()["versions"]] == [old, new]
    cli("forget", new)
    assert "Nothing matches" in cli("search", "kayak").out
    cli("restore", new)
    assert "#boat" in cli("list").out
    assert "Several ids" in cli("forget", "m_", ok=False).err
    assert "not a duration" in cli("remember", "x", "--ttl", "soon", ok=False).err


def test_a_memory_made_in_a_repository_belongs_to_its_root(cli, monkeypatch):
    root = Path.cwd()
    (root / ".git").mkdir()
    (root / "src").mkdir()
    monkeypatch.chdir("src")
    assert cli("remember", "Uses tabs", "--json").json()["workspace"] == root.as_posix()


def test_stored_text_stays_text_in_the_terminal(cli):
    cli("remember", "Kayak \x1b[2J\x9b[bold]x[/bold]\r\u202e")
    for command in (["list"], ["search", "kayak"], ["list", "--json"]):
        out = cli(*command).out
        assert "[bold]x[/bold]" in out
        assert not set(out) & set("\x1b\x9b\r\u202e")


async def test_a_served_session_from_its_first_request_to_its_receipt(serve, cli, home, tmp_path):
    (elsewhere := tmp_path / "policy.json").write_text('{"allow": ["old"]}')
    server = serve("--allow", "demo", "--policy", elsewhere)
    assert json.loads(elsewhere.read_text()) == {"allow": ["old", "demo"]}
    for expected in (f"{server.url}/s/demo/v1", str(elsewhere), "echo", "memory-gateway allow NAME"):
        assert expected in server.output

    talk = Talk(server.url, headers={"x-session-id": "abc-123"}, model="echo")
    await talk.say("My cat is called Pepper")
    [seen] = (await to_thread(cli, "sessions", "--json")).json()
    assert (seen["names"], seen["on"], seen["reason"]) == (["abc-123"], False, "not-allowed")
    await to_thread(cli, "allow", "abc-123")  # it follows the server's --policy
    for words in ("My cat is called Pepper", "What is my cat called?"):
        talk.history = []
        await talk.say(words)
    why = (await to_thread(cli, "why")).out
    assert talk.memory.rpartition("=")[2] in why
    assert "Pepper" in why
    assert "Pepper" not in server.output
    assert [path for path in (home, *home.rglob("*")) if stat.S_IMODE(path.stat().st_mode) & 0o077] == []
    await talk.client.close()


def test_mistakes_at_the_start_get_a_message(cli, home):
    assert "No gateway is running" in cli("sessions", ok=False).err
    assert "needs client keys" in cli("serve", "--host", "0.0.0.0", ok=False).err
    assert "http:// or https://" in cli("serve", "--upstream", "api.example.com", ok=False).err
    assert "no settings file" in cli("serve", "--config", "missing.toml", ok=False).err
    (home / "config.toml").write_text("[server]\nprot = 1")
    assert "server.prot: unknown key" in cli("serve", ok=False).err


def test_a_port_in_use_gets_a_message(serve):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(AssertionError, match="Try --port"):
        serve("--port", taken.getsockname()[1])


async def test_pending_approve_and_reject(gateway, provider, cli):
    gateway.configure("[writes]\napproval = true")
    provider.will(call("memory_write", content="Owns a kayak"), call("memory_write", content="Owns a yacht"))
    await gateway.talk(tools=True).say("Hello")
    kayak, yacht = (each["id"] for each in (await to_thread(cli, "pending", "--json")).json())
    await to_thread(cli, "approve", kayak)
    await to_thread(cli, "reject", yacht)
    assert "not pending" in (await to_thread(cli, "approve", yacht, ok=False)).err
    [memory] = (await to_thread(cli, "list", "--json")).json()
    assert memory["content"] == "Owns a kayak"
    assert "user: Hello" in (await to_thread(cli, "history", memory["id"])).out


def test_output_into_a_pipe_with_a_code_page_is_utf_8(cli, monkeypatch):
    cli("remember", "Oolong → 乌龙茶")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe := io.TextIOWrapper(io.BytesIO(), "cp1252"))
        cli("list", "--json")
        pipe.flush()
    assert json.loads(pipe.buffer.getvalue().decode())[0]["content"] == "Oolong → 乌龙茶"
