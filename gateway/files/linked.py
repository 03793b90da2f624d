"""What differs for a file in a project: other people and git write it too, and whatever is in it gets published.

So it is never written afresh. Only a line whose memory has changed since the last sync is touched, and only if the
person wrote that memory.
"""

import subprocess
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from gateway.core.reading import json_of
from gateway.core.records import Memory, ScopeKey, new_id
from gateway.files.lines import Line, by_line_id, parse_line, render
from gateway.memory.owner_memory import OwnerMemory

GIT_SECONDS = 10


def is_by_model(memory: Memory) -> bool:
    """The first release recorded only the name of the tool."""
    author = memory.provenance.author
    return author == "model" if author else memory.origin.startswith(("memory_", "auto_summarize", "compress"))


def identified(owner: OwnerMemory, place: ScopeKey, lines: Mapping[int, Line]) -> dict[int, Line]:
    """Give each line an id of its own that follows from its text, so that none has to be written into the file."""
    here = by_line_id({each.id: each for each in owner.memories()}, place)
    by_content = {memory.content: id for id, memory in here.items() if memory.status == "active"}
    found: dict[str, tuple[int, Line]] = {}
    # Where lines share an id, the unchanged one keeps it.
    for number, line in sorted(lines.items(), key=lambda each: by_content.get(each[1].content) != each[1].id):
        if not line.id or line.id in found:
            derived = new_id("m", bytes.fromhex(owner.store.digest("line-id", line.content)))
            line = replace(line, id=by_content.get(line.content, derived), since=None if line.id else line.since)
        found.setdefault(line.id, (number, line))
    return dict(sorted(found.values(), key=lambda each: each[0]))


def patched(data: bytes, lines: Mapping[int, Line], changed: Mapping[str, Line], gone: set[str]) -> bytes:
    """Return the file with these lines replaced or added and those removed, and every other byte as it was."""
    raw = dict(enumerate(data.splitlines(keepends=True), start=1))
    for number, line in lines.items():
        if line.id in gone:
            del raw[number]
        elif line.id in changed and changed[line.id].statement() != line.statement():
            raw[number] = render([changed[line.id]])
    there = {each for line in lines.values() if line.id not in gone for each in (line.id, line.content)}
    added = render(line for line in changed.values() if there.isdisjoint((line.id, line.content)))
    kept = b"".join(raw.values())
    return kept + b"\n" * bool(added and kept and not kept.endswith(b"\n")) + added


def committed_contents(path: Path, data: bytes) -> set[str] | None:
    """If git put this version of the file here, return the text of each line in the branch's history. Else None."""
    staged = _git(path, "cat-file", "blob", f":./{path.name}")
    if staged is None or staged.splitlines() != data.splitlines():
        return None
    options = ("--patch", "--text", "--unified=0", "--format=", "--no-color", "--no-ext-diff", "--no-textconv")
    contents = set()
    for line in (_git(path, "log", *options, "HEAD", "--", path.name) or b"").splitlines():
        with suppress(ValueError):  # a line of the diff's own
            contents.add(parse_line(json_of(line[1:]), "workspace").content)
    return contents


def _git(path: Path, *arguments: str) -> bytes | None:
    with suppress(OSError, subprocess.SubprocessError):
        command = ["git", "-C", str(path.parent), *arguments]
        return subprocess.check_output(
            command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL, timeout=GIT_SECONDS
        )
    return None
