"""Claude Code's log: a JSON line for each block of a message, among much bookkeeping."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from pydantic import Field

from gateway.formats.history.transcript import (
    ROLES,
    Content,
    Entry,
    Label,
    LogTree,
    Shape,
    Time,
    Transcript,
    Values,
    texts,
)
from gateway.formats.intake import Intake

_FROM_AGENTS = ("<teammate-message", "<agent-message", "<cross-session-message")


class _Message(Shape):
    id: str = ""
    model: str = ""
    content: Content = Field(default_factory=list)


class _Attachment(Shape):
    type: Label = ""
    prompt: Content = Field(default_factory=list)
    command_mode: Label = "prompt"
    is_meta: bool = False


class _Line(Shape):
    type: Label = ""
    uuid: str = ""
    parent_uuid: str = ""
    logical_parent_uuid: str = ""  # across a compaction
    session_id: str = ""
    cwd: str = ""
    timestamp: Time = None
    is_sidechain: bool = False
    is_meta: bool = False
    is_compact_summary: bool = False
    is_api_error_message: bool = False
    message: _Message = Field(default_factory=_Message)
    attachment: _Attachment = Field(default_factory=_Attachment)


def read(intake: Intake, values: Values, path: Path) -> Iterator[Transcript]:
    tree, session, folder = LogTree(), path.stem, ""
    for line in intake.checked(_Line, values, required=ROLES):
        if line.is_sidechain:
            continue
        if line.uuid and texts(line.message.content):
            intake.pass_over(line.type, (*ROLES, "system"))
        entry = _entry(line)
        if entry:
            session, folder = line.session_id or session, folder or line.cwd
        parent = line.parent_uuid or line.logical_parent_uuid
        tree.add(line.uuid, parent, entry, is_prompt=bool(entry) and line.type == "user")
    entries = list(_joined(tree.open_branch()))
    yield Transcript(id=session, entries=entries, folder=folder, agent="claude", client="claude-code")


def _entry(line: _Line) -> Entry | None:
    queued = line.attachment
    if line.is_meta or line.is_compact_summary or line.is_api_error_message or line.message.model == "<synthetic>":
        return None
    if line.type == "assistant":
        parts = texts(line.message.content)
        return Entry("assistant", parts, line.timestamp, line.message.id or line.uuid, line.cwd) if parts else None
    is_typed_mid_turn = queued.type == "queued_command" and queued.command_mode == "prompt" and not queued.is_meta
    parts = texts(queued.prompt if is_typed_mid_turn else line.message.content if line.type == "user" else ())
    parts = [part for part in parts if not part.lstrip().startswith(_FROM_AGENTS)]
    return Entry("user", parts, line.timestamp, line.uuid, line.cwd) if parts else None


def _joined(entries: list[Entry]) -> Iterator[Entry]:
    """Join the lines of one reply."""
    for (role, id), group in groupby(entries, key=lambda entry: (entry.role, entry.id)):
        lines = list(group)
        if role == "assistant" and id:
            lines = [replace(lines[-1], parts=[part for line in lines for part in line.parts])]
        yield from lines
