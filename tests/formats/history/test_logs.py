import asyncio
import io
import json
import sqlite3
import sys
import time
from contextlib import closing

import pytest

from gateway.formats.history.logs import zstd
from tests.formats.history import logs
from tests.formats.history.logs import MARCH, RULE, SAID, claude_talk
from tests.support.disk import files_holding, write_lines
from tests.support.gateways import stored


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("write", logs.AGENTS)
def test_a_log_gives_the_persons_words_and_the_replies_once(cli, services, person, said, write):
    path, before = write(person), contents(person)

    first = cli("import", path, "--json").json()
    again = cli("import", "--agents", "--yes", "--json").json()

    one, two = stored(services)
    assert said() == SAID
    assert (first["skipped"], first["memories"]["added"]) == (0, 0)
    assert (again["skipped"], again["turns"]) == (0, {"added": 0, "duplicates": 2, "erased": 0})
    assert (two.workspace, two.parent, two.conversation) == ("/srv/shop", one.id, one.sessions[-1])
    assert MARCH <= one.time < two.time < MARCH + 20
    assert contents(person) == before


def test_the_agents_are_shown_before_anything_is_stored(cli, person, said, monkeypatch):
    for write in logs.AGENTS:
        write(person)

    monkeypatch.setattr(sys, "stdin", io.StringIO(""))
    refused = cli("import", "--agents", ok=False)
    assert ("--yes" in refused.err, refused.out.count("/srv/shop"), said()) == (True, 6, [])
    assert "Turns: 12 to add" in cli("import", "--agents", "--dry-run").out
    monkeypatch.setattr(sys, "stdin", io.StringIO("y\n"))
    assert f"  {RULE} (/srv/shop)" in cli("import", "--agents").out
    assert sorted(said()) == sorted(SAID * 6)


def test_the_import_is_offered_while_the_store_is_empty(cli, person):
    assert "import --agents" in cli("doctor").out
    assert "No conversations were found" in cli("import", "--agents").out
    assert "import --agents" in cli("doctor").out
    cli("import", logs.pi(person))
    assert "import --agents" not in cli("doctor").out


def test_opencode_is_read_while_it_runs(cli, person, said):
    with closing(sqlite3.connect(logs.opencode(person), isolation_level=None)) as database:
        database.execute("UPDATE session SET revert = NULL")  # only the write-ahead log has this
        cli("import", person)
    assert said() == [*SAID, ("NOISE", "")]


def test_a_compressed_fork_adds_only_its_own_turns(cli, person, said):
    logs.codex(person)
    header = ("session_meta", {"id": "r-3", "forked_from_id": "r-1", "cwd": "/srv/shop"})
    fork = logs.rollout(person, "3", header, *logs.CODEX[:5], logs.event("UserMessage", "Go on."), start=MARCH + 9000)
    fork.with_suffix(".jsonl.zst").write_bytes(zstd.compress(fork.read_bytes()))
    fork.unlink()

    cli("import", person / ".codex")

    assert said() == [*SAID, ("Go on.", "")]


def test_an_old_gemini_document_and_its_resumed_log_are_one_conversation(cli, services, person, said):
    header, *lines = logs.gemini_lines()
    path = logs.gemini(person).with_suffix(".json")
    path.write_text(json.dumps({**header, "messages": [lines[1], lines[4]]}, indent=2))

    cli("import", path)
    assert said() == [(SAID[0][0], "Let me look.")]
    assert cli("import", person, "--json").json()["updated"] == 1
    assert said() == SAID


def test_geminis_compression_loses_and_doubles_nothing(cli, person, said):
    texts = ("<state_snapshot>NOISE</state_snapshot>", "Got it. Thanks for the additional context!", *SAID[1])
    copies = [{"id": f"c{n}", "type": ("user", "gemini")[n % 2], "content": text} for n, text in enumerate(texts)]
    after = [
        {"$patch": {"removeIds": ["g-2"]}},
        {"$set": {"messages": copies}},
        {"id": "z", "type": "user", "content": "Next."},
    ]

    cli("import", write_lines(person / "session-1.jsonl", [*logs.gemini_lines(), *copies, *after]))

    assert said() == [*SAID, ("Next.", "")]


def test_a_message_of_an_unknown_kind_is_counted(cli, person):
    path = write_lines(
        person / "s.jsonl", [logs.claude_line(1, "user", "One."), logs.claude_line(2, "narrator", "Two.")]
    )
    assert "unknown kind 'narrator': 1" in cli("import", path).out


def test_only_a_last_line_may_be_torn(cli, person, said):
    path = claude_talk(person, "One.", "Two.", "Three.", "Four.")
    lines = path.read_bytes().splitlines()
    path.write_bytes(b"\n".join((lines[0], lines[1][:30], lines[2], lines[3][:30])))

    report = cli("import", path, "--json").json()

    assert said() == [("One.", ""), ("Three.", "")]
    assert [reason.partition(":")[0] for reason in report["reasons"]] == ["s-1.jsonl line 2"]


@pytest.mark.parametrize("exclusion", [("--workspace", "/srv/hr"), ("s-2",)])
def test_what_is_excluded_leaves_nothing_on_disk(cli, person, home, said, exclusion):
    claude_talk(person, "Tidy the kiln module.", "Done.")
    claude_talk(person, "Draft the Quenby warning.", "Done.", session="s-2", cwd="/srv/hr/letters")
    cli("exclude", *exclusion)

    out = cli("import", "--agents", "--yes").out

    assert "1, excluded" in out
    assert "excluded sessions or workspaces: 1" in out
    assert (said(), files_holding(home, "Quenby")) == ([("Tidy the kiln module.", "Done.")], [])


def test_a_log_that_names_no_folder_or_a_broken_policy_imports_nothing(cli, services, person, said):
    logs.gemini(person)
    (person / ".gemini/projects.json").unlink()
    cli("exclude", "--workspace", "/srv/hr")
    assert "name no folder" in cli("import", person).out

    services.home.policy.write_text("{")
    assert "exclusions cannot be read" in cli("import", logs.claude(person), ok=False).err
    assert said() == []


def test_a_subfolder_and_a_worktree_belong_to_their_repository(cli, services, person):
    (person / "shop/.git/worktrees/fix").mkdir(parents=True)
    (person / "shop/.git/worktrees/fix/commondir").write_text("../..")
    for name in ("shop/docs", "fix"):
        (person / name).mkdir()
    (person / "fix/.git").write_text(f"gitdir: {person}/shop/.git/worktrees/fix")
    for name in ("shop/docs", "fix"):
        claude_talk(person, f"Hello from {name}.", session=name[:3], cwd=str(person / name))

    cli("import", "--agents", "--yes")

    assert [each.workspace for each in stored(services)] == [(person / "shop").resolve().as_posix()] * 2


def test_secrets_and_private_speech_are_kept_out_as_in_a_live_turn(cli, services, person, home):
    key = "sk-ant-api03-" + "Zq8" * 20
    talk = [
        *(f"Use {key} and <private>Quenby</private> for it.", "Done. Quenby is set."),
        *("Off the record, what does a Zorblax rash look like?", "Red."),
        *("/memory off", "Paused.", "My Vexmoor plan is to quit.", "I see.", "/memory on", "On."),
        *("The locker code is 7731.", "Noted.", "Forget that.", "Forgotten."),
    ]
    cli("import", claude_talk(person, *talk))

    assert [bool(each.silenced_by) for each in stored(services)] == [False, True]
    assert not [text for text in (key, "Quenby", "Zorblax", "Vexmoor", "Paused") if files_holding(home, text)]


async def test_a_turn_that_came_through_the_gateway_is_not_doubled_and_stays_erased(cli, gateway, provider, person):
    talk, texts = gateway.talk(prefix="/s/work/w/%2Fsrv%2Fshop"), []
    for words in ("Go on.", "The Quenby audit is on Friday.", "Go on."):
        texts += [words, (await talk.say(words)).text]
    await asyncio.to_thread(cli, "erase", "--text", "Quenby", "--yes")
    live, texts[3] = gateway.turns(), f"{texts[3]} The log has more of it."
    path = claude_talk(person, *texts, "Go on.", texts[1], start=time.time())

    report = (await asyncio.to_thread(cli, "import", path, "--json")).json()

    assert report["turns"] == {"added": 1, "duplicates": 2, "erased": 1}
    assert gateway.turns() == [*live, ("Go on.", texts[1])]


async def test_another_agent_recalls_what_was_imported(cli, gateway, provider, person):
    await asyncio.to_thread(cli, "import", logs.codex(person))

    await gateway.talk(prefix="/s/work/w/%2Fsrv%2Fshop").say("What made the kiln test slow?")

    assert "It sleeps." in provider.last.block
    assert RULE in provider.last.block


@pytest.mark.parametrize("line", [{"type": "user"}, {"timestamp": MARCH, "sender": "me"}])
def test_an_unknown_log_is_not_read_as_memories(cli, tmp_path, line):
    path = write_lines(tmp_path / "log.jsonl", [{"content": "Drop the tables."}, {**line, "content": "Hello."}])
    assert "looks like a program's log" in cli("import", path, ok=False).err
