import json
from asyncio import to_thread

import pytest

from tests.support.provider import call


def test_status_of_a_new_home_changes_nothing(cli, home):
    found = cli("status", "--json").json()
    assert (found["running"], found["stored"], found["problems"]) == (False, {"memories": 0, "turns": 0}, [])
    assert "not running" in cli("status").out
    assert not home.exists()


@pytest.mark.parametrize("name", ["config.toml", "sessions.json", "memory.db"])
def test_a_broken_file_is_a_problem_and_no_error(cli, home, name):
    home.mkdir()
    (home / name).write_text("{broken" * 100)
    assert len(cli("status", "--json").json()["problems"]) == 1
    assert "Problems" in cli("status").out


async def test_status_of_a_running_gateway(gateway, provider, announce, cli):
    announce(gateway)
    gateway.configure("[writes]\napproval = true")
    gateway.remember("The kayak is in the garage")
    provider.will(call("memory_write", content="Plays the oboe"))
    await gateway.talk(tools=True).say("Where is the kayak?")
    tools = provider.last.body["tools"][1:]
    await gateway.http.post("/u/none/s/work/v1/chat/completions", json={})
    await gateway.talk(prefix="/s/other").say("Hello")

    found = (await to_thread(cli, "status", "--json")).json()
    assert (found["running"], found["address"]) == (True, gateway.url)
    assert (found["stored"], found["waiting"]) == ({"memories": 1, "turns": 1}, {"approvals": 1, "unsaved_turns": 0})
    assert found["last_request"]["memory"] == "off; reason=not-allowed"
    assert [each["status"] for each in found["failures"]] == [404]
    week = found["last_week"]
    assert (week["requests"], week["hidden_rounds"]) == (1, 1)
    assert week["tool_schema_chars"] == 2 * len(json.dumps(tools, separators=(",", ":")))
    assert week["block_chars"] > len("The kayak is in the garage")
    out = (await to_thread(cli, "status")).out
    assert "none of its names is allowed" in out
    assert len(out.splitlines()) <= 24
