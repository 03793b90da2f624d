"""Gemini CLI's session: lines that add, replace and drop messages or, before April 2026, one JSON document."""

import hashlib
import re
from collections.abc import Iterator
from itertools import takewhile, zip_longest
from pathlib import Path

from pydantic import Field

from gateway.core.reading import read_text
from gateway.formats.history.transcript import Content, Entry, Label, Shape, Time, Transcript, Values, texts
from gateway.formats.intake import Intake

_COMMAND = re.compile(r"\s*[/?]")  # unless the model answered it
# A compression writes its summary as the user's, this as the reply, and then the latest messages again under new ids.
_AFTER_SUMMARY = "Got it. Thanks for the additional context!"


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
    is_copying = False
    for line in intake.checked(_Line, values):
        is_copying = is_copying and bool(line.type)
        if line.project_hash:
            header = line
        if (listed := (line.change or line).messages) is not None:
            if not (messages and any(map(_follows_summary, listed))):
                messages = {each.id or str(at): each for at, each in enumerate(listed)}
        elif line.rewind_to:
            messages = {id: messages[id] for id in takewhile(line.rewind_to.__ne__, messages)}
        elif messages and _follows_summary(line):
            is_copying = bool(messages.popitem())
        elif line.type and not is_copying:
            messages[line.id or str(len(messages))] = line
    if header.kind != "subagent":
        yield Transcript(
            id=header.session_id,
            entries=list(_entries(intake, list(messages.values()))),
            time=header.start_time,
            folder=_folder(intake, path.absolute().parent.parent, header.project_hash),
            agent="gemini",
            client="gemini-cli",
        )


def _follows_summary(message: _Message) -> bool:
    return message.type == "gemini" and texts(message.content) == [_AFTER_SUMMARY]


def _entries(intake: Intake, messages: list[_Message]) -> Iterator[Entry]:
    for message, following in zip_longest(messages, messages[1:]):
        parts = texts(message.display_content) or texts(message.content)
        if _follows_summary(message) or (following and _follows_summary(following)):
            continue
        if message.type == "gemini":
            yield Entry("assistant", parts, message.timestamp, message.id)
        elif message.type != "user":
            intake.pass_over(message.type, ("info", "warning", "error"))
        elif not (parts and _COMMAND.match(parts[0])) or (following and following.type == "gemini"):
            yield Entry("user", parts, message.timestamp, message.id)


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
