"""A process that follows each change must write what one that starts afresh would."""

import random
from contextlib import suppress

import pytest

from gateway.core.errors import BadInput
from gateway.core.records import Memory, ScopeKey
from gateway.files import lines
from gateway.files.mirror import Mirror
from gateway.files.watcher import Entry, Watcher
from gateway.memory.actions import Actions
from gateway.memory.withdraw import erase
from gateway.memory.write.changes import Change, Draft
from gateway.wiring import attach_derived_files
from tests.support.gateways import remember

GLOBAL = ScopeKey("global")


@pytest.mark.parametrize("seed", range(3))
def test_the_files_are_right_after_any_changes(services, owner, home, seed):
    def mirrored():
        return {path.name: path.read_bytes() for path in home.glob("mirror/memories/*")}

    def erase_one_version(memory, draft):
        erase.carry_out(services, owner, erase.preview(services, owner, erase.Selection(text=memory.content)), "test")

    def import_a_rival(memory, draft):
        rival = Memory(id=f"m_{draft.content[-12:]}", time=1, content=draft.content, supersedes=memory.id)
        actions.apply(Change(action="adopt", memory=rival))

    attach_derived_files(services)
    chance, actions = random.Random(seed), Actions.of_person(services, owner, "test")
    steps = [
        *[lambda memory, draft: actions.remember(draft), lambda memory, draft: actions.correct(memory.id, draft)] * 3,
        lambda memory, draft: actions.forget(memory.id),
        lambda memory, draft: actions.restore(memory.id),
        erase_one_version,
        import_a_rival,
    ]
    for _ in range(30):
        word = "".join(chance.choices("bcdfghklmnpqrstvwxz", k=12))
        if not owner.memories():
            remember(services, f"First {word[::-1]}")
        with suppress(BadInput):
            draft = Draft(content=f"Owns {word}", scope=chance.choice([None, None, None, "user"]))
            chance.choice(steps)(chance.choice(owner.memories()), draft)
        assert services.update_derived_files(owner) == []
        memories = {each.id: each for each in owner.memories()}
        assert (home / "files/global.jsonl").read_bytes() == lines.render(lines.lines_in_use(memories, GLOBAL))
        followed = mirrored()
        Mirror(services.home).rebuild(owner)
        assert followed == mirrored()


def test_a_new_memory_is_the_only_one_rendered(services, owner):
    rendered = []

    def render(memories, memory):
        rendered.append(memory.content)
        return Entry(memory.time, memory.id, memory.content.encode())

    watcher = Watcher(render)
    for content in ("Owns a kayak", "Plays the oboe"):
        remember(services, content)
        texts = watcher.rendered(owner, GLOBAL).texts
    assert texts == [b"Owns a kayak", b"Plays the oboe"]
    assert rendered == ["Owns a kayak", "Plays the oboe"]


def test_a_command_does_not_parse_a_file_that_nobody_has_edited(cli, monkeypatch):
    cli("remember", "Owns a kayak")
    monkeypatch.delattr(lines, "parse_file")
    cli("remember", "Plays the oboe")
