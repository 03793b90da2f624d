"""The `conversations.json` that ChatGPT and Claude export. Only what the person saw as text is taken."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import BaseModel, StrictFloat

from gateway.core.reading import validated
from gateway.core.times import parse_moment
from gateway.core.validation import AnyCase
from gateway.formats.intake import Intake
from gateway.formats.messages import Message, Role, add_messages

Time = StrictFloat | str | None
Label = Annotated[str, AnyCase]

_CITATION = re.compile("\ue200(?:cite|filecite|navlist)\ue202[^\ue201]{0,2000}\ue201")
_ROLES: dict[str, Role] = {"user": "user", "human": "user", "assistant": "assistant"}


class _Author(BaseModel):
    role: Label


class _Content(BaseModel):
    content_type: Label = "text"
    parts: list[Any] | None = None


class _GptMessage(BaseModel):
    author: _Author
    content: _Content | None = None
    create_time: Time = None
    recipient: Label | None = None
    metadata: dict[str, Any] | None = None


class _Node(BaseModel):
    message: _GptMessage | None = None
    parent: str | None = None


class _GptConversation(BaseModel):
    id: str | None = None
    conversation_id: str | None = None
    create_time: Time = None
    mapping: dict[str, _Node]
    current_node: str | None = None


class _Block(BaseModel):
    type: Label = "text"
    text: str | None = None


class _ClaudeMessage(BaseModel):
    sender: Label
    created_at: Time = None
    text: str | None = None
    content: list[_Block] | None = None


class _ClaudeConversation(BaseModel):
    uuid: str
    created_at: Time = None
    chat_messages: list[_ClaudeMessage]


def import_conversations(intake: Intake, source: Literal["ChatGPT", "Claude"], values: Iterable[Any]) -> None:
    intake.found(source)

    def messages() -> Iterator[Message]:
        for number, value in enumerate(values, start=1):
            try:
                found = _joined(_from_chatgpt(intake, value) if source == "ChatGPT" else _from_claude(intake, value))
                if not found:
                    raise ValueError("it has no text")
                yield from (replace(message, conversation=message.session) for message in found)
            except ValueError as error:
                intake.skip(f"conversation {number}", error)

    add_messages(intake, messages())
    intake.note("Attachments, images, reasoning and tool calls were left out.")


def _from_chatgpt(intake: Intake, value: Any) -> Iterator[Message]:
    conversation = validated(_GptConversation, value)
    nodes, branch = conversation.mapping, {}
    at = conversation.current_node if conversation.current_node in nodes else next(reversed(nodes), None)
    while at in nodes and at not in branch:
        branch[at] = nodes[at].message
        at = nodes[at].parent
    if any(node.message for id, node in nodes.items() if id not in branch):
        intake.note("Where a message was edited or regenerated, only the branch that was last open was taken.")
    session, time = f"chatgpt-{conversation.conversation_id or conversation.id or ''}", conversation.create_time
    for message in filter(None, reversed(branch.values())):
        time = message.create_time or time
        hidden = (message.metadata or {}).get("is_visually_hidden_from_conversation")
        content, role = message.content, _role(intake, session, message.author.role)
        if hidden or not role or message.recipient not in (None, "all"):
            continue
        if content and content.content_type in ("text", "multimodal_text"):
            parts = (part.get("text") if isinstance(part, dict) else part for part in content.parts or ())
            text = _CITATION.sub("", "\n".join(part for part in parts if isinstance(part, str) and part))
            yield Message(session, _moment(intake, time), role, text)


def _from_claude(intake: Intake, value: Any) -> Iterator[Message]:
    conversation = validated(_ClaudeConversation, value)
    session, time = f"claude-{conversation.uuid}", conversation.created_at
    for message in conversation.chat_messages:
        time = message.created_at or time
        # Where there are blocks, `text` also holds the reasoning.
        blocks = message.content or [_Block(text=message.text)]
        text = "\n\n".join(block.text for block in blocks if block.text and block.type != "thinking")
        if role := _role(intake, session, message.sender):
            yield Message(session, _moment(intake, time), role, text)


def _role(intake: Intake, session: str, name: str) -> Role | None:
    if name not in (*_ROLES, "system", "developer", "tool"):
        intake.skip(session, f"a message has the unknown role {name[:40]!r}")
    return _ROLES.get(name)


def _moment(intake: Intake, time: Time) -> float:
    if time is None:
        raise ValueError("it has no time")
    return parse_moment(time, intake.zone)


def _joined(messages: Iterable[Message]) -> list[Message]:
    """Join consecutive assistant messages, which are one answer that a tool call interrupted."""
    joined: list[Message] = []
    for message in (each for each in messages if each.text.strip()):
        if joined and joined[-1].role == message.role == "assistant":
            joined[-1] = replace(joined[-1], text=f"{joined[-1].text}\n\n{message.text}")
        else:
            joined.append(message)
    return joined
