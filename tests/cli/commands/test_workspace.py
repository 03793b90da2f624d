import asyncio
import json
from pathlib import Path

from tests.support.gateways import remember

FACT, QUESTION = "The Larkspur database listens on port 6543.", "Which port does the Larkspur database listen on?"


async def test_a_merge_joins_two_names_for_good(cli, gateway, provider):
    await gateway.talk(prefix="/s/work/w/old").say(FACT)
    gateway.remember("Deploys go out on Tuesdays.", workspace="old")
    gateway.remember("Tests need Redis.", workspace="new")
    assert (await asyncio.to_thread(cli, "workspace", "list", "--json")).json() == [
        {"name": "new", "memories": 1, "turns": 0},
        {"name": "old", "memories": 1, "turns": 1},
    ]

    moved = await asyncio.to_thread(cli, "workspace", "merge", "old", "new", "--json")
    assert moved.json() == {"name": "new", "memories": 1, "turns": 1}
    await gateway.talk(prefix="/s/work/w/new").say(QUESTION)
    assert "6543" in provider.last.block
    await gateway.talk(prefix="/s/work/w/old").say("Still under the old name.")
    listed = await asyncio.to_thread(cli, "workspace", "list", "--json")
    assert listed.json() == [{"name": "new", "memories": 2, "turns": 3}]


def test_a_dot_is_this_folder(cli, services):
    remember(services, FACT, workspace="old")
    cli("workspace", "merge", "old", ".")
    assert [each["name"] for each in cli("workspace", "list", "--json").json()] == [Path.cwd().resolve().as_posix()]


def test_mistakes_are_named_and_change_nothing(cli, services):
    assert "no workspaces" in cli("workspace", "list").out
    remember(services, FACT, workspace="old\x1b[31m")
    assert "No workspace is called 'typo'" in cli("workspace", "merge", "typo", "new", ok=False).err
    assert "two different" in cli("workspace", "merge", "old\x1b[31m", "old\x1b[31m/", ok=False).err
    assert "old\\x1b[31m" in cli("workspace", "list").out


def test_a_merge_does_not_lift_an_exclusion(cli, services):
    remember(services, FACT, workspace="private")
    services.home.policy.write_text(json.dumps({"exclude_workspaces": ["private"]}))
    assert "is excluded" in cli("workspace", "merge", "private", "shop", ok=False).err
