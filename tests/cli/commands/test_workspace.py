import asyncio
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from gateway.store.tables import CANDIDATES
from tests.support.gateways import remember

FACT, QUESTION = "The Larkspur database listens on port 6543.", "Which port does the Larkspur database listen on?"


def git(folder, *arguments):
    options = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "protocol.file.allow=always"]
    subprocess.run(["git", *options, *map(str, arguments)], cwd=folder, check=True, capture_output=True)


@pytest.fixture
def repository(tmp_path):
    if not shutil.which("git"):
        pytest.skip("git is not installed")

    def make(name):
        (folder := tmp_path.resolve() / name).mkdir(parents=True, exist_ok=True)
        git(folder, "init")
        git(folder, "commit", "--allow-empty", "-m", "Start")
        return folder

    return make


@pytest.fixture
def run_in(cli, monkeypatch):
    async def run(folder, *arguments):
        monkeypatch.chdir(folder)
        monkeypatch.setenv("PWD", str(folder))
        return await asyncio.to_thread(cli, *arguments)

    return run


def agent_in(gateway, folder):
    talk = gateway.talk(headers={"User-Agent": "claude-cli/2"})
    talk.history.append({"role": "system", "content": f"Primary working directory: {folder}"})
    return talk


async def recalls(gateway, provider, folder):
    await agent_in(gateway, folder).say(QUESTION)
    return "6543" in provider.last.text


async def is_off(gateway, folder):
    await (talk := agent_in(gateway, folder)).say("Hello.")
    return talk.memory == "off; reason=workspace-excluded"


async def test_a_merge_joins_two_names_until_it_is_split(cli, gateway, provider):
    await (running := gateway.talk(prefix="/s/work/w/old")).say(FACT)
    for workspace in ("old", "new"):
        gateway.remember("Deploys go out on Tuesdays.", workspace=workspace)
    await running.say("When do deploys go out?")
    apart = (await asyncio.to_thread(cli, "workspace", "list", "--json")).json()
    assert [(each["name"], each["memories"], each["turns"]) for each in apart] == [("new", 1, 0), ("old", 1, 2)]

    await asyncio.to_thread(cli, "workspace", "merge", "old", "new")
    await running.say("Still under the old name.")
    assert "Tuesdays" in provider.last.text
    provider.assert_append_only()
    await gateway.talk(prefix="/s/work/w/new").say(QUESTION)
    assert "6543" in provider.last.text
    joined = (await asyncio.to_thread(cli, "workspace", "list", "--json")).json()
    assert joined == [{"name": "new", "memories": 1, "turns": 4, "joined": ["old"]}]
    again = await asyncio.to_thread(cli, "remember", "Deploys go out on Tuesdays.", "--workspace", "old")
    assert "Already" in again.out

    await asyncio.to_thread(cli, "workspace", "split", "old")
    parted = (await asyncio.to_thread(cli, "workspace", "list", "--json")).json()
    assert [(each["name"], each["memories"], each["turns"]) for each in parted] == [("new", 1, 1), ("old", 1, 3)]
    assert {"merge-workspace", "split-workspace"} <= {each.action for each in gateway.stored(CANDIDATES)}


def test_a_merge_asks_at_a_terminal(cli, services, monkeypatch):
    remember(services, FACT, workspace="old")
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr("typer.confirm", lambda question, err: False)
    cli("workspace", "merge", "old", "new", ok=False)
    assert [each["name"] for each in cli("workspace", "list", "--json").json()] == ["old"]
    cli("workspace", "merge", "old", "new", "--yes")
    assert [each["name"] for each in cli("workspace", "list", "--json").json()] == ["new"]


def test_a_dot_is_this_folder_in_every_command(cli, services):
    here = Path.cwd().resolve().as_posix()
    cli("remember", FACT, "--workspace", ".")
    remember(services, "Tests need Redis.", workspace="old")
    assert [each["workspace"] for each in cli("list", "--workspace", ".", "--json").json()] == [here]
    assert "6543" in cli("search", "Larkspur", "--workspace", ".").out
    assert "6543" in cli("export", "--workspace", ".").out
    assert here.replace("/", "%2F").replace(":", "%3A") in cli("connect", "aider", "--workspace", ".").out
    cli("workspace", "merge", "old", ".")
    assert [each["name"] for each in cli("workspace", "list", "--json").json()] == [here]


async def test_a_repositorys_folders_share_one_memory(gateway, provider, repository, run_in, tmp_path):
    shop, tree, link = repository("shop"), tmp_path.resolve() / "redesign", tmp_path / "link"
    git(shop, "worktree", "add", tree)
    git(shop, "submodule", "add", repository("theme"), "vendor/theme")
    link.symlink_to(shop)
    await (running := agent_in(gateway, tree / "api")).say(FACT)
    gateway.remember("Deploys go out on Tuesdays.")
    await running.say("When do deploys go out?")

    for folder in (link, shop / "vendor/theme"):
        await run_in(folder, "remember", "Icons are 24 pixels wide.")
    await running.say("Go on.")
    provider.assert_append_only()
    for folder in (shop, tree, link / "src", shop / "vendor/theme"):
        assert await recalls(gateway, provider, folder), folder
    assert not await recalls(gateway, provider, f"{shop}-2")


async def test_a_turn_follows_its_folder_into_a_project_of_its_own(gateway, provider, repository, run_in):
    outer, inner = repository("code"), repository("code/clinic")
    await run_in(outer, "link")
    await agent_in(gateway, inner / "src").say(FACT)
    await run_in(inner, "link")
    assert await recalls(gateway, provider, inner)
    assert not await recalls(gateway, provider, outer)


@pytest.mark.parametrize("reused_as", ["worktree", "repository"])
async def test_a_worktrees_path_that_is_used_again_joins_nothing(gateway, provider, repository, run_in, reused_as):
    shop, blog = repository("shop"), repository("blog")
    git(shop, "worktree", "add", tree := shop.with_name("review"))
    await run_in(tree, "remember", "Icons are 24 pixels wide.")
    await agent_in(gateway, tree).say(FACT)
    git(shop, "worktree", "remove", tree)
    git(blog, "worktree", "add", tree) if reused_as == "worktree" else repository("review")
    await run_in(tree, "remember", "Posts go out on Monday.")
    assert [await recalls(gateway, provider, folder) for folder in (blog, tree, shop)] == [False, False, True]


async def test_a_worktree_that_is_split_off_takes_its_turns_and_stays_apart(gateway, provider, repository, run_in):
    git(shop := repository("shop"), "worktree", "add", tree := shop.with_name("review"))
    await run_in(shop, "link")
    await agent_in(gateway, tree / "src").say(FACT)
    await run_in(tree, "workspace", "split", ".")
    await run_in(shop, "remember", "Icons are 24 pixels wide.")
    assert [await recalls(gateway, provider, folder) for folder in (shop, tree)] == [False, True]


async def test_a_windows_path_is_the_same_in_any_case(gateway, provider):
    await agent_in(gateway, r"C:\Users\Pat\Shop").say(FACT)
    assert await recalls(gateway, provider, "c:/users/pat/shop")
    await agent_in(gateway, "/srv/Shop").say(FACT)
    assert not await recalls(gateway, provider, "/srv/shop")


async def test_a_repository_at_home_pools_nothing(gateway, provider, repository, run_in, monkeypatch):
    home = repository("person")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("USERPROFILE", str(home))
    await run_in(home, "remember", "I indent with tabs.")
    await run_in(home, "link")
    await agent_in(gateway, home / "bakery").say(FACT)
    assert not await recalls(gateway, provider, home / "clinic")


async def test_an_exclusion_covers_every_folder_of_its_project(gateway, repository, run_in, tmp_path):
    payroll, office, link = repository("payroll"), repository("office"), tmp_path / "link"
    link.symlink_to(payroll)
    await run_in(office, "exclude", "--workspace", link)
    await run_in(office, "exclude", "--workspace", "./hr")
    for main in (payroll, office):  # made later, so no command has seen them
        git(main, "worktree", "add", f"{main}-fix")
    for folder in (link, payroll, f"{payroll}-fix", office / "hr", f"{office}-fix/hr/2026"):
        assert await is_off(gateway, folder), folder
    assert not await is_off(gateway, f"{office}-fix")
    await run_in(office, "exclude", "--workspace", link, "--undo")
    assert not await is_off(gateway, payroll)


async def test_a_subfolder_that_is_excluded_later_leaves_recall(gateway, provider, repository, run_in):
    office = repository("office")
    await run_in(office, "link")
    await agent_in(gateway, office / "hr").say(FACT)
    await run_in(office, "exclude", "--workspace", "./hr")
    assert not await recalls(gateway, provider, office)


async def test_an_exclusion_covers_what_was_merged(cli, gateway):
    gateway.remember(FACT, workspace="/old/shop")
    await asyncio.to_thread(cli, "workspace", "merge", "/old/shop", "/new/shop")
    gateway.policy(allow=["work"], exclude_workspaces=["/old/shop/hr"])
    assert await is_off(gateway, "/new/shop/hr")
    assert not await is_off(gateway, "/new/shop")


@pytest.mark.parametrize("how", ["renamed", "cloned"])
def test_another_name_of_a_repository_gets_a_hint(cli, repository, monkeypatch, how):
    old, unrelated = repository("shop"), repository("blog")
    if how == "cloned":
        git(old, "remote", "add", "origin", "git@example.com:acme/shop.git")
    monkeypatch.chdir(old)
    cli("remember", FACT)
    monkeypatch.chdir(unrelated)
    if how == "cloned":
        git(new := repository("store"), "remote", "add", "origin", "https://token@example.com/acme/shop")
    else:
        new = old.rename(old.with_name("store"))
    assert "workspace merge" not in cli("doctor").out
    monkeypatch.chdir(new)
    assert f"workspace merge {old} ." in cli("doctor").out
    assert f"workspace merge {old} ." in cli("run", "--", "git", "--version").err
    assert cli("list", "--workspace", ".", "--json").json() == []
    cli("workspace", "split", ".")
    assert "workspace merge" not in cli("doctor").out


def test_mistakes_are_named_and_change_nothing(cli, services):
    assert "no workspaces" in cli("workspace", "list").out
    remember(services, FACT, workspace="old\x1b[31m")
    assert "No workspace is called 'typo'" in cli("workspace", "merge", "typo", "new", ok=False).err
    assert "No workspace is called 'typo'" in cli("workspace", "split", "typo", ok=False).err
    assert "two different" in cli("workspace", "merge", "old\x1b[31m", "old\x1b[31m/", ok=False).err
    assert "old\\x1b[31m" in cli("workspace", "list").out


def test_a_merge_does_not_lift_an_exclusion(cli, services):
    remember(services, FACT, workspace="private")
    services.home.policy.write_text(json.dumps({"exclude_workspaces": ["private"]}))
    assert "is excluded" in cli("workspace", "merge", "private", "shop", ok=False).err
