"""Claude's export: one of its conversations, and what Claude remembers of the person."""

import re
from collections.abc import Iterator
from typing import Any

from pydantic import Field

from gateway.core.records import Memory
from gateway.formats.history.transcript import (
    ROLES,
    Content,
    Entry,
    Label,
    Shape,
    Time,
    Transcript,
    Values,
    path_to,
    texts,
)
from gateway.formats.intake import Intake

ORIGIN = "import:claude"
_HEADING = re.compile(r"#+ +(.{1,100})|\*{1,2}([^*\n]{1,100})\*{1,2}:?")


class _Message(Shape):
    uuid: str = ""
    parent_message_uuid: str = ""
    sender: Label
    created_at: Time = None
    text: str = ""
    content: Content = Field(default_factory=list)


class _Conversation(Shape):
    uuid: str
    created_at: Time = None
    chat_messages: list[_Message]


class _Memories(Shape):
    conversations_memory: str = ""
    project_memories: dict[str, str] = Field(default_factory=dict)


def read(intake: Intake, value: Any) -> Transcript:
    conversation = _Conversation.model_validate(value)
    session, branch = f"claude-{conversation.uuid}", conversation.chat_messages
    if branch and all(message.uuid and message.parent_message_uuid for message in branch[1:]):
        # Every branch is in the list, and nothing marks the open one.
        branch = path_to(branch[-1].uuid, {each.uuid: (each.parent_message_uuid, each) for each in branch})
    if len(branch) < len(conversation.chat_messages):
        intake.note("Where a message was edited or regenerated, only the newest branch was taken.")
    entries = []
    for message in branch:
        # Where there are blocks, `text` also holds the reasoning.
        text = "\n\n".join(texts(message.content)) if message.content else message.text
        if role := ROLES.get(message.sender):
            entries.append(Entry(role, [text], message.created_at, message.uuid))
        elif message.sender not in ("system", "tool"):
            intake.skip(session, f"a message has the unknown role {message.sender[:40]!r}")
    return Transcript(id=session, entries=entries, time=conversation.created_at)


def import_memories(intake: Intake, values: Values) -> None:
    """Make a memory of each paragraph. They stay with the chats, so that no work agent gets them unasked."""
    intake.found("Claude's memories")
    scope = intake.scope or "workspace"
    workspace = intake.workspace or "" if scope == "workspace" else ""
    if scope == "workspace":
        intake.note(
            f"What Claude remembered of you goes to {workspace or 'requests with no workspace'}. For every agent to"
            " recall it, import with --scope user."
        )
    found = []
    for each in intake.checked(_Memories, values):
        for text in (each.conversations_memory, *each.project_memories.values()):
            for number, (tags, content) in enumerate(_paragraphs(text), start=1):
                memory = Memory(
                    id=intake.id_for("m", ORIGIN, scope, workspace, content),
                    time=intake.started,
                    confirmed=intake.started,
                    content=content,
                    scope=scope,
                    workspace=workspace,
                    tags=tags,
                    origin=ORIGIN,
                )
                found.append((f"memories.json paragraph {number}", memory))
    intake.add_memories(found, ORIGIN)


def _paragraphs(markdown: str) -> Iterator[tuple[tuple[str, ...], str]]:
    """Yield each paragraph, with the heading above it as a tag."""
    tags: tuple[str, ...] = ()
    for paragraph in re.split(r"\n\s*\n", markdown):
        first, _, rest = (text := paragraph.strip()).partition("\n")
        if heading := _HEADING.fullmatch(first.strip()):
            tags, text = ((heading[1] or heading[2]).strip(),), rest.strip()
        if text.strip("-"):
            yield tags, text
