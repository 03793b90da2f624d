"""The READMEs' commands and the example files, run as a reader would."""

import json
import os
import re
import shlex
import subprocess
import sys
from asyncio import to_thread
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("README*.md"), *ROOT.glob("docs/*.md")]
DATE = r"\d{4}-\d\d-\d\d"
PROGRAMS = Path(sys.executable).parent


def shell_blocks(name):
    return re.findall(r"```sh\n(.*?)```", (ROOT / name).read_text("utf-8"), re.DOTALL)


def run(script, cwd, *folders):
    path = os.pathsep.join(map(str, (*folders, PROGRAMS, os.environ["PATH"])))
    environ = {**os.environ, "PATH": path, "BROWSER": "true"}
    done = subprocess.run(["sh", "-ec", script], cwd=cwd, env=environ, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("name", ["README.md", "README.zh-CN.md"])
def test_the_first_screen_shows_a_rule_and_a_correction(serve, tmp_path, name):
    start, talk = shell_blocks(name)[:2]
    script, *arguments = shlex.split(start)
    assert script == "scripts/run"
    server = serve(*arguments)
    output = run(talk.replace("http://127.0.0.1:8765", server.url).replace(".venv/bin/", ""), tmp_path)
    rule, old, new, task = re.findall(r'say "(.*)"', talk)
    given = json.loads(output.splitlines()[3])["choices"][0]["message"]["content"]
    assert f"Standing requests:\n- The user said: “{rule}”" in given
    assert re.search(f"“{old}” Later .* go by this, the user said: “{new}”", given)
    assert given.endswith(task)
    if printed := re.search(r"```text\n(.*?)\n```", (ROOT / name).read_text("utf-8"), re.DOTALL):
        assert re.sub(DATE, "", given) == re.sub(DATE, "", printed[1])
    assert "Recalled:" in output


async def test_the_other_commands(serve, tmp_path, provider, monkeypatch):
    with_agent, serving, importing, steering = shell_blocks("README.md")[2:]
    # A test calls no real provider, installs no service, and reads no real agent's logs.
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in list(os.environ):
        if name.startswith(("CLAUDE_", "CODEX_", "GEMINI_", "QWEN_", "PI_", "XDG_")):
            monkeypatch.delenv(name)
    assert "No conversations were found" in run(importing, tmp_path)
    run(re.sub(r"https://\S+", provider.url, serving).replace("service install", "service install --dry-run"), tmp_path)
    assert provider.url in serve().output
    (agent := tmp_path / "claude").write_text('#!/bin/sh\necho "$ANTHROPIC_BASE_URL"\n')
    agent.chmod(0o755)
    assert "http://127.0.0.1:" in await to_thread(run, with_agent, tmp_path, tmp_path)
    assert "I am allergic to peanuts" in await to_thread(run, steering, tmp_path)


@pytest.mark.parametrize("example", sorted(path.name for path in ROOT.glob("config/*.toml")))
def test_the_server_starts_with_each_example(serve, example):
    server = serve("--config", ROOT / "config" / example, "--policy", ROOT / "config" / "sessions.json")
    assert "Allowed    work, notes-*" in server.output


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", page.read_text("utf-8"))
    for path, anchor in links:
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
