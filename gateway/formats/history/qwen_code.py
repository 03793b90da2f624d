"""Qwen Code's log: a JSON line for each message, with its text in Gemini's parts."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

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


class _Message(Shape):
    parts: Content = Field(default_factory=list)


class _Payload(Shape):
    display_text: str = ""


class _Line(Shape):
    type: Label = ""
    subtype: Label = ""
    provenance: Label = "real_user"
    uuid: str = ""
    parent_uuid: str = ""
    session_id: str = ""
    cwd: str = ""
    timestamp: Time = None
    is_sidechain: bool = False
    forked_from: Any = None
    message: _Message = Field(default_factory=_Message)
    system_payload: _Payload = Field(default_factory=_Payload)


def read(intake: Intake, values: Values, path: Path) -> Iterator[Transcript]:
    tree, session, folder = LogTree(), path.stem, ""
    for line in intake.checked(_Line, values, required=ROLES):
        if texts(line.message.parts):
            intake.pass_over(line.type, (*ROLES, "system", "tool_result"))
        if not line.is_sidechain:
            session, folder, entry = line.session_id or session, folder or line.cwd, _entry(line)
            tree.add(line.uuid, line.parent_uuid, entry, is_prompt=bool(entry) and line.type == "user")
    yield Transcript(id=session, entries=tree.open_branch(), folder=folder, agent="qwen", client="qwen-code")


def _entry(line: _Line) -> Entry | None:
    is_typed = line.subtype in ("", "mid_turn_user_message") and line.provenance == "real_user"
    if line.forked_from or not (line.type == "assistant" or (line.type == "user" and is_typed)):
        return None
    typed = line.system_payload.display_text if line.type == "user" else ""
    return Entry(ROLES[line.type], [typed] if typed else texts(line.message.parts), line.timestamp, line.uuid, line.cwd)
