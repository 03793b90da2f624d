"""pi's session: a header line, and then a tree of entries."""

from collections.abc import Iterator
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


class _Message(Shape):
    role: Label = ""
    content: Content = Field(default_factory=list)


class _Line(Shape):
    type: Label = ""
    id: str = ""  # missing in version 1, which is flat
    parent_id: str = ""
    cwd: str = ""
    timestamp: Time = None
    message: _Message = Field(default_factory=_Message)


def read(intake: Intake, values: Values, path: Path) -> Iterator[Transcript]:
    tree, session, folder = LogTree(), path.stem, ""
    for line in intake.checked(_Line, values, required=("session", "message")):
        if line.type == "session":
            session, folder = line.id or session, line.cwd
            continue
        role = ROLES.get(line.message.role) if line.type == "message" else None
        if not role and texts(line.message.content):
            intake.pass_over(
                line.message.role if line.type == "message" else line.type, ("toolresult", "custom", "system")
            )
        entry = Entry(role, texts(line.message.content), line.timestamp, line.id) if role else None
        tree.add(line.id, line.parent_id, entry, is_prompt=role == "user")
    yield Transcript(id=session, entries=tree.open_branch(), folder=folder, agent="pi", client="pi")
