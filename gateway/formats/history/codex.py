"""Codex's rollout. It has each message twice: as the model saw it, and as an event that the person saw."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import Field

from gateway.formats.history.transcript import (
    ROLES,
    Content,
    Entry,
    Label,
    Role,
    Shape,
    Time,
    Transcript,
    Values,
    texts,
)
from gateway.formats.intake import Intake

_EVENTS: dict[str, Role] = {"usermessage": "user", "agentmessage": "assistant"}


class _Item(Shape):
    type: Label = ""
    content: Content = Field(default_factory=list)


class _Payload(_Item):
    id: str = ""
    forked_from_id: str = ""
    source: Any = None
    cwd: str = ""
    role: Label = ""
    message: str = ""
    item: _Item = Field(default_factory=_Item)
    num_turns: int = 1


class _Line(Shape):
    type: Label
    timestamp: Time = None
    payload: _Payload


def read(intake: Intake, values: Values, path: Path) -> Iterator[Transcript]:
    headers: list[_Payload] = []  # a fork's own comes first, and then those of its ancestors
    shown: list[Entry] = []
    sent: list[Entry] = []
    folder = ""
    for line in intake.checked(_Line, values, required=("session_meta",)):
        payload = line.payload
        if line.type == "session_meta":
            if not headers and "subagent" in str(payload.source).lower():
                return
            headers.append(payload)
        if line.type in ("session_meta", "turn_context"):
            folder = payload.cwd or folder
        elif line.type == "response_item" and payload.type == "message" and payload.role in ROLES:
            sent.append(Entry(ROLES[payload.role], texts(payload.content), line.timestamp, folder=folder))
        elif line.type == "event_msg" and payload.type == "thread_rolled_back":
            prompts = [at for at, entry in enumerate(shown) if entry.role == "user"]
            if dropped := prompts[max(0, len(prompts) - payload.num_turns) :]:
                del shown[dropped[0] :]
            sent.clear()
        elif line.type != "response_item":
            item = payload.item if payload.type == "item_completed" else payload
            if line.type == "event_msg" and (role := _EVENTS.get(item.type.replace("_", ""))):
                parts = [block.text for block in item.content if block.text] or [payload.message]
                shown.append(Entry(role, parts, line.timestamp, folder=folder))
            elif texts(payload.item.content):
                intake.pass_over(item.type if line.type == "event_msg" else line.type, ("reasoning", "item_started"))
    own, first = (headers[0], headers[-1]) if headers else [_Payload.model_validate({"id": path.stem})] * 2
    # A fork repeats its parent's messages with new times, so they are known by their place in the first thread.
    thread = first.forked_from_id or first.id
    entries = [replace(entry, id=f"{thread} {at}") for at, entry in enumerate(shown or sent)]
    yield Transcript(id=own.id, entries=entries, folder=own.cwd or folder, agent="codex", client="codex")
