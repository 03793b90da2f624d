"""Open WebUI's export of chats."""

import re
from collections.abc import Iterable
from typing import Any

from pydantic import Field

from gateway.formats.history.transcript import ROLES, Content, Entry, Label, Shape, Time, Transcript, path_to, texts
from gateway.formats.intake import Intake

_FOLDED = re.compile(r'<details type="[\w-]+"[^>]*>(?:(?!<details type=).)*?</details>\s*', re.DOTALL)


class _Output(Shape):
    type: Label = ""
    content: Content = Field(default_factory=list)


class _Message(Shape):
    id: str = ""
    role: Label
    parent_id: str | None = None
    timestamp: Time = None
    content: Content = Field(default_factory=list)
    output: list[_Output] = Field(default_factory=list)  # a reply's rounds, in newer versions


class _History(Shape):
    messages: dict[str, _Message] = Field(default_factory=dict)
    current_id: str = ""


class _Chat(Shape):
    id: str = ""
    created_at: Time = None
    history: _History = Field(default_factory=_History)
    messages: list[_Message] = Field(default_factory=list)
    chat: "_Chat | None" = None  # old exports lack this wrapper


def read(intake: Intake, value: Any) -> Transcript:
    outer = _Chat.model_validate(value)
    chat = outer.chat or outer
    nodes = {id: (message.parent_id, message) for id, message in chat.history.messages.items()}
    branch = path_to(chat.history.current_id, nodes) or chat.messages
    for message in branch:
        intake.pass_over(message.role, (*ROLES, "system", "tool"))
    entries = [entry for message in branch if message.role in ROLES for entry in _entries(message)]
    return Transcript(id=outer.id or chat.id, entries=entries, time=outer.created_at, client="open-webui")


def _entries(message: _Message) -> list[Entry]:
    rounds = [texts(each.content) for each in message.output if each.type == "message"] or [texts(message.content)]
    if message.role == "assistant":  # reasoning and tool calls are folded into its text
        rounds = [[_FOLDED.sub("", part) for part in parts] for parts in rounds]
    return [Entry(ROLES[message.role], parts, message.timestamp, message.id) for parts in rounds]


def require_one_user(chats: Iterable[Any]) -> None:
    users = {str(user) for chat in chats if isinstance(chat, dict) and (user := chat.get("user_id"))}
    if len(users := {user for user in users if not user.startswith("shared-")}) > 1:
        raise ValueError(
            f"it holds the chats of {len(users)} users, as an admin's export does. Export your own, in Open WebUI's"
            " user settings"
        )
