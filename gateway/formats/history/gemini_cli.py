"""Gemini CLI's session: lines that add, replace and drop messages or, before April 2026, one JSON document."""

import hashlib
import re
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from pydantic import Field

from gateway.core.reading import read_text
from gateway.formats.history.transcript import Content, Entry, Label, Shape, Time, Transcript, Values, texts
from gateway.formats.intake import Intake

# A command or a request for help. A path, such as /etc/hosts, is the person's.
_OWN = re.compile(r"\s*(?:/(?!memory\b)[\w:-]+(?:\s|\Z)|\?|<session_context>|<hook_context>)")


class _Message(Shape):
    id: str = ""
    type: Label = ""
    timestamp: Time = None
    content: Content = Field(default_factory=list)
    display_content: Content = Field(default_factory=list)  # as typed, before `@file` was expanded


class _Line(_Message):
    session_id: str = ""
    project_hash: str = ""
    start_time: Time = None
    kind: Label = ""
    messages: list[_Message] | None = None
    change: "_Line | None" = Field(None, alias="$set")
    rewind_to: str = Field("", alias="$rewindto")


def read(intake: Intake, values: Values, path: Path) -> Iterator[Transcript]:
    header = _Line.model_validate({"sessionId": path.stem})
    messages: dict[str, _Message] = {}
    for line in intake.checked(_Line, values):
        if line.project_hash:
            header = line
        if (listed := (line.change or line).messages) is not None:
            messages = {each.id or str(at): each for at, each in enumerate(listed)}
        elif line.rewind_to:
            messages = {id: messages[id] for id in takewhile(line.rewind_to.__ne__, messages)}
        elif line.type:
            messages[line.id or str(len(messages))] = line
    if header.kind != "subagent":
        yield Transcript(
            id=header.session_id,
            entries=list(filter(None, map(_entry, messages.values()))),
            time=header.start_time,
            folder=_folder(intake, path.absolute().parent.parent, header.project_hash),
            agent="gemini",
            client="gemini-cli",
        )


def _entry(message: _Message) -> Entry | None:
    if message.type == "gemini":
        return Entry("assistant", texts(message.content), message.timestamp, message.id)
    parts = [part for part in texts(message.display_content) or texts(message.content) if not _OWN.match(part)]
    return Entry("user", parts, message.timestamp, message.id) if message.type == "user" else None


def _folder(intake: Intake, project: Path, digest: str) -> str:
    """Find the working directory, of which a session holds only the SHA-256."""
    if (marker := project / ".project_root").is_file():
        return read_text(marker).strip()
    listed = intake.read_json(project.parent.parent / "projects.json", dict).get("projects")
    names = listed if isinstance(listed, dict) else {}
    for folder in (*names, *intake.known_folders()):
        if names.get(folder) == project.name or hashlib.sha256(folder.encode(errors="replace")).hexdigest() == digest:
            return str(folder)
    return ""
