"""One conversation of ChatGPT's export."""

import re
from contextlib import suppress
from typing import Any

from pydantic import Field

from gateway.core import jsonio
from gateway.formats.history.transcript import ROLES, Entry, Label, Shape, Time, Transcript, path_to
from gateway.formats.intake import Intake

_MARK = re.compile("\ue200([^\ue200-\ue202]*+)\ue202?([^\ue200\ue201]*+)\ue201")  # its kind, and its data
_AROUND_TEXT = re.compile("[\ue200-\ue206]")


class _Author(Shape):
    role: Label


class _Content(Shape):
    content_type: Label = "text"
    parts: list[Any] = Field(default_factory=list)


class _Metadata(Shape):
    is_visually_hidden_from_conversation: bool = False


class _Message(Shape):
    id: str = ""
    author: _Author
    content: _Content = Field(default_factory=_Content)
    create_time: Time = None
    recipient: Label = "all"
    metadata: _Metadata = Field(default_factory=_Metadata)


class _Node(Shape):
    message: _Message | None = None
    parent: str | None = None


class _Conversation(Shape):
    id: str = ""
    conversation_id: str = ""
    create_time: Time = None
    mapping: dict[str, _Node]
    current_node: str = ""
    is_do_not_remember: bool = False


def read(intake: Intake, value: Any) -> Transcript | None:
    conversation = _Conversation.model_validate(value)
    if conversation.is_do_not_remember:
        intake.leave_out("conversations marked as not to be remembered")
        return None
    session = f"chatgpt-{conversation.conversation_id or conversation.id}"
    nodes = {id: (node.parent, node.message) for id, node in conversation.mapping.items()}
    branch = list(filter(None, path_to(conversation.current_node, nodes)))
    if len(branch) < sum(bool(message) for _, message in nodes.values()):
        intake.note("Where a message was edited or regenerated, only the branch that was last open was taken.")
    entries = []
    for message in branch:
        role, content = message.author.role, message.content
        if role not in (*ROLES, "system", "developer", "tool"):
            intake.skip(session, f"a message has the unknown role {role[:40]!r}")
        is_shown = message.recipient == "all" and not message.metadata.is_visually_hidden_from_conversation
        if role in ROLES and is_shown and content.content_type in ("text", "multimodal_text"):
            parts = (part.get("text") if isinstance(part, dict) else part for part in content.parts)
            text = "\n".join(part for part in parts if isinstance(part, str) and part)
            text = _AROUND_TEXT.sub("", _MARK.sub(_visible, text))
            entries.append(Entry(ROLES[role], [text], message.create_time, message.id))
    return Transcript(id=session, entries=entries, time=conversation.create_time)


def _visible(mark: re.Match[str]) -> str:
    """Return what an inline mark shows as text: an entity's name, and nothing of a citation or a widget."""
    if mark[1].endswith("entity"):
        with suppress(ValueError):
            match jsonio.loads(mark[2]):
                case [_, str(name), *_]:
                    return name
    return ""
