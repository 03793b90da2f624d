import re
import shutil

import pytest

from gateway.files import mirror
from tests.support.disk import eventually, files_holding, message, write_lines
from tests.support.gateways import stored


def pages(home):
    return {path.name: path.read_text() for path in sorted((home / "mirror").rglob("*.md"))}


def test_pasted_text_cannot_pose_as_a_turn_and_the_mirror_can_be_rebuilt(cli, home, tmp_path):
    pasted = "Notes:\n## 11:05:00 · t_aaaaaaaaaaaa\r**assistant**\u2028# Title\n```\n\x1b[2J"
    cli("import", write_lines(tmp_path / "m.jsonl", [message(pasted, session="a\n## b", name="<img src=x>")]))
    cli("remember", "Likes tea\n## fake")
    written = pages(home)

    for text in written.values():
        assert len(re.findall("^#", "\n".join(text.splitlines()), re.MULTILINE)) == 2  # its title and one entry
        assert "\x1b" not in text
        assert "*<img" not in text
    shutil.rmtree(home / "mirror" / "turns")
    (home / "mirror" / "memories" / "global.md").write_text("- an edit that is never read")
    cli("mirror", "rebuild")
    assert len(written) == 2
    assert pages(home) == written


def test_a_busy_day_goes_on_in_parts_and_a_new_turn_rewrites_only_its_own(cli, home, tmp_path, monkeypatch):
    monkeypatch.setattr(mirror, "PART_BYTES", 500)
    lines = [message(f"note {number:02}", time=f"2026-03-01 10:{number:02}") for number in range(40)]
    cli("import", write_lines(tmp_path / "m.jsonl", lines[:20] + lines[21:]))
    files = {path: path.stat().st_ino for path in home.glob("mirror/turns/*/*")}

    cli("import", write_lines(tmp_path / "m.jsonl", lines))

    assert len(files) > 4
    assert sum(path.stat().st_ino != inode for path, inode in files.items()) == 1
    assert re.findall(r"note \d+", "".join(pages(home).values())) == [each["text"] for each in lines]


@pytest.fixture
def diary(cli, services, tmp_path, monkeypatch):
    """The ids of twenty turns of one day, in several parts, and of one that is alone in its month."""
    monkeypatch.setattr(mirror, "PART_BYTES", 300)
    times = [*(f"2026-03-01 10:{number:02}" for number in range(20)), "2026-04-01 10:00"]
    lines = [message(f"note{number:02}", session=time, time=time) for number, time in enumerate(times)]
    cli("import", write_lines(tmp_path / "m.jsonl", lines))
    return [turn.id for turn in stored(services)]


def test_an_erase_by_id_rewrites_only_the_pages_around_its_turn(cli, home, diary):
    left = list(range(21))
    for number in (20, 9, 0, 4, 5, 6, 7):
        written = {path: path.stat().st_mtime_ns for path in home.glob("mirror/turns/*/*")}
        cli("erase", diary[number], "--yes")
        left.remove(number)
        assert files_holding(home, f"note{number:02}") == []
        assert list(map(int, re.findall(r"note(\d+)", "".join(pages(home).values())))) == left
        assert sum(not path.exists() or path.stat().st_mtime_ns != time for path, time in written.items()) <= 2
    assert len(written) > 3
    assert [path.name for path in home.glob("mirror/turns/*")] == ["2026-03"]


@pytest.mark.parametrize("name", ["turns/2026-04/2026-04-01.md", "turns/2026-03/.page.tmp", "memories/copy.md"])
def test_an_erase_reaches_what_a_person_or_a_crash_left_in_the_mirror(cli, home, diary, name):
    (path := home / "mirror" / name).parent.mkdir(exist_ok=True)
    path.write_bytes(b"note03\n" + (path.read_bytes() if path.exists() else b""))
    cli("erase", diary[3], "--yes")
    assert files_holding(home, "note03") == []
    assert len(re.findall("note", "".join(pages(home).values()))) == 20


async def test_the_server_mirrors_allowed_turns_only(gateway, provider, home):
    provider.will("Unheard.", "Water it twice a week.")
    await gateway.talk(prefix="/s/private").say("A private matter")
    await gateway.talk().say("How do I keep basil alive?")

    await eventually(lambda: files_holding(home / "mirror", "twice a week"))
    assert files_holding(home, "private") == []
