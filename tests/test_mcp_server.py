"""`memory-gateway mcp`, through the official SDK's client."""

import json
import sys
from contextlib import asynccontextmanager

import pytest

from gateway.core.records import Turn
from gateway.memory import archive
from gateway.tools import registry
from tests.support.gateways import everything_stored, remember, stored

mcp = pytest.importorskip("mcp", reason="the mcp extra is not installed")


@asynccontextmanager
async def connected(home, folder, *arguments, **options):
    command = mcp.StdioServerParameters(
        command=sys.executable,
        args=["-m", "gateway", "mcp", "--session", "desktop", *arguments],
        env={"MEMORY_GATEWAY_HOME": str(home)},
        cwd=folder,
    )
    async with mcp.Client(command, **options) as client:
        yield client


async def call(client, name, *, fails=False, **arguments):
    result = await client.call_tool(name, arguments)
    assert result.is_error == fails, result
    return json.loads(result.content[0].text)


def set_policy(services, **keys):
    services.home.policy.write_text(json.dumps(keys))


async def test_the_same_tools_under_the_same_policy(home, services, owner, tmp_path):
    (project := tmp_path / "shop" / "src").mkdir(parents=True)
    (project.parent / ".git").mkdir()
    async with connected(home, project) as client:
        listed = [(tool.name, tool.input_schema) for tool in (await client.list_tools()).tools]
        assert listed == [(spec.name, spec.schema) for spec in registry.specs(registry.TOOL_NAMES)]
        assert {tool.annotations.destructive_hint for tool in (await client.list_tools()).tools} == {False}
        with pytest.raises(mcp.MCPError) as unknown:
            await client.call_tool("memory_erase", {})
        assert unknown.value.code == -32602

        assert "no policy file" in (await call(client, "memory_write", fails=True, content="Lunch is at noon"))["error"]
        assert not any(everything_stored(services).values())

        set_policy(services, allow=["desktop"])
        await call(client, "memory_write", content="The staging port is 6432")
        assert [each.workspace for each in owner.memories()] == [project.parent.resolve().as_posix()]
        remember(services, "The staging port is 9000", workspace="/elsewhere")
        found = (await call(client, "memory_recall", query="staging port"))["results"]
        assert [each["content"] for each in found] == ["The staging port is 6432"]
        assert "It takes: query" in (await call(client, "memory_recall", fails=True, qeury="port"))["error"]

        services.home.config.write_text("[writes]\napproval = true\n")
        assert (await call(client, "memory_write", content="Lunch is at noon"))["status"] == "pending"
        set_policy(services, allow=["desktop"], read_only=["desktop"])
        await call(client, "memory_forget", fails=True, id=found[0]["id"])
        set_policy(services, allow=["desktop"], exclude_workspaces=[str(project.resolve())])
        assert "workspace is excluded" in (await call(client, "memory_list", fails=True))["error"]


async def test_marks_and_uses_are_stored_only_at_the_next_call(home, services, owner, tmp_path):
    set_policy(services, allow=["desktop"])
    remember(services, "The staging port is 6432")
    turns = [Turn(id=f"t_{n}", time=n, sessions=("work",), workspace="shop", words=f"Note {n}") for n in (1, 2)]
    archive.adopt_turns(owner, turns, archive.Tally())
    async with connected(home, tmp_path, "--workspace", "shop", mode="legacy") as client:
        await call(client, "memory_recall", query="staging port")
        assert owner.memories()[0].uses == 0
        assert [each["id"] for each in (await call(client, "memory_consolidate", rounds=1))["turns"]] == ["t_1"]
        assert owner.memories()[0].uses == 1
        assert [each.unread for each in stored(services)] == [True, True]
        assert [each["id"] for each in (await call(client, "memory_consolidate", rounds=1))["turns"]] == ["t_2"]
    assert [each.unread for each in stored(services)] == [False, True]  # nothing shows that the last was read


def test_mistakes_get_a_message(cli, monkeypatch):
    assert "needs a name" in cli("mcp", "--session", " ", ok=False).err
    assert "No owner" in cli("mcp", "--session", "desktop", "--owner", "team-b", ok=False).err
    monkeypatch.setitem(sys.modules, "mcp", None)
    assert "pip install '.[mcp]'" in cli("mcp", "--session", "desktop", ok=False).err
