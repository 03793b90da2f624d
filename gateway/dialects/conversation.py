"""A request, read the same way whatever its dialect: who sent it, and the steps of its history."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from gateway.core import jsonio
from gateway.core.jsonio import Json, encode
from gateway.core.pacing import paced
from gateway.dialects import identity, speaking
from gateway.dialects.agents import Agent, Agents, built_in, first_release
from gateway.dialects.base import Dialect, Entry
from gateway.dialects.identity import Headers
from gateway.dialects.reply import Reply
from gateway.dialects.reply_text import (
    visible_reply,
    without_calls,
    without_client_tools,
    without_reasoning,
    without_think_elements,
)
from gateway.dialects.words import Splitter, UserMessage, splitter

_BLANKS = b" \t\r\n"
_SLICE = 100_000  # characters; no other thread runs while one is encoded


@dataclass(slots=True)
class Step:
    """The person's words, a reply, or a summary of history that is gone."""

    kind: Literal["words", "reply", "summary"]
    start: int  # its items in the history
    end: int
    text: str
    digest: bytes = b""


@dataclass(frozen=True, slots=True, kw_only=True)
class Conversation:
    dialect: Dialect
    body: Json
    items: list[Json]
    steps: list[Step]
    # A last message of the assistant's: the start of the reply that is being asked for. Only a nudge may follow it.
    begun: Step | None
    client: Agent
    id: str  # the agent's own, if it sends one
    sessions: list[str]
    parents: list[str]
    directory: str
    subagent: bool
    side_request: bool
    story: str | None  # the character of a role-play, "" if it names none
    has_output_as_text: bool  # of a tool, in the user role
    first_release_steps: Callable[[], list[Step]]  # as that release read them, by which its replay records are found

    @property
    def agent(self) -> str:
        return self.client.name

    @property
    def prefill(self) -> str:
        return self.begun.text if self.begun else ""

    @property
    def has_tool_output(self) -> bool:
        return self.has_output_as_text or any(map(self.dialect.is_tool_output, self.items))

    def answer_in(self, reply: Reply) -> str:
        """Return what the person is told, with its prefill: no reasoning, no calls, and what a tool says aloud."""
        first, *later = reply.round_texts
        texts = (without_calls(visible_reply(text), reply.hidden) for text in (self.prefill + first, *later))
        aloud = speaking.said_aloud(self.client, (call for round in reply.rounds for call in round.calls))
        return "\n\n".join(filter(None, (*(without_client_tools(text, self.client) for text in texts), *aloud)))

    def new_tool_output(self) -> list[str]:
        """Return the text of the tool results since the last reply."""
        start = next((step.end for step in reversed(self.steps) if step.kind == "reply"), 0)
        return [text for item in self.items[start:] for text in self.dialect.tool_output(item)]


class UnreadableBody(Exception):
    """Its text is the reason for `X-Memory`."""


def fingerprint(kind: str, text: str, call_ids: Sequence[str] = ()) -> bytes:
    return _fingerprints(f"{kind} {' '.join(call_ids)}\n", [text])[0]


def reply_fingerprint(text: str, *call_ids: str) -> bytes:
    return fingerprint("reply", without_reasoning(text), call_ids)


def _fingerprints(label: str, parts: Sequence[str]) -> tuple[bytes, ...]:
    """Hash each part with those before it. Blanks are left out, since clients trim, join and pad what they resend."""
    so_far, digests = hashlib.sha256(encode(label)), []
    for part in parts:
        for start in paced(range(0, len(part), _SLICE)):
            so_far.update(encode(part[start : start + _SLICE]).translate(None, _BLANKS))
        digests.append(so_far.digest())
    return tuple(digests)


def parse_conversation(dialect: Dialect, raw: bytes | None, headers: Headers, agents: Agents) -> Conversation:
    """Read a request's body, which is None if it could not be decompressed."""
    if raw is None:
        raise UnreadableBody("unreadable-encoding")
    try:
        body = jsonio.loads(raw)
        jsonio.check_depth(body)
    except jsonio.TooDeep:
        raise UnreadableBody("nested-too-deep") from None
    except ValueError:
        raise UnreadableBody("not-json") from None
    if not isinstance(body, dict) or (conversation := read_conversation(dialect, body, headers, agents)) is None:
        raise UnreadableBody("not-a-conversation")
    return conversation


def read_conversation(
    dialect: Dialect, body: Json, headers: Headers, agents: Agents | None = None
) -> Conversation | None:
    """None if the body is not a conversation in that dialect."""
    if (items := dialect.history(body)) is None:
        return None
    agents, entries = agents or built_in(), dialect.entries(items)
    system = [
        *dialect.instructions(body),
        *(text for entry in entries if entry.role == "system" for text in entry.texts),
    ]
    opening = next((entry.texts[:1] for entry in entries if entry.role == "user"), ())
    agent = identity.recognise(agents, headers, [*system, *opening])
    asks_for_reply = dialect.asks_for_reply(body)
    begun = _begun_reply(agents, entries) if asks_for_reply else None
    earlier, reader = entries[: begun.start if begun else None], splitter(agent.name, agents)
    steps, messages = _steps(earlier, reader, speaking.words_in_results(agent, reader, items), reply_fingerprint)
    own_texts = [text for message in messages for text in message.own]
    last_texts = next((entry.texts for entry in reversed(entries) if entry.role in ("user", "assistant")), ())
    is_bare = agent.sends_tools and not own_texts and not dialect.client_tools(body)
    parents = identity.parent_ids(agents, headers, body, own_texts)
    directory = identity.directory(agents, agent, body, [*system, *own_texts])
    return Conversation(
        dialect=dialect,
        body=body,
        items=items,
        steps=steps,
        begun=begun,
        client=agent,
        id=identity.conversation_id(agents, headers, body),
        sessions=identity.session_ids(agents, headers, body),
        parents=parents,
        directory=directory,
        subagent=bool(parents) or identity.is_subagent(agents, headers, system),
        side_request=is_bare
        or not asks_for_reply
        or identity.is_side_request(agents, agent, headers, system, last_texts),
        story=None if directory or agent.directory_texts else identity.story(agents, system),
        has_output_as_text=any(message.has_tool_output for message in messages),
        first_release_steps=partial(_first_release_steps, earlier, headers, system),
    )


def _begun_reply(agents: Agents, entries: list[Entry]) -> Step | None:
    at = len(entries) - 1
    if at > 0 and entries[at].role != "assistant" and identity.asks_to_continue(agents, entries[at].texts):
        at -= 1
    if at < 0 or entries[at].role != "assistant" or not entries[at].only_text:
        return None
    text = "".join(entries[at].texts)
    return Step("reply", at, at + 1, text, reply_fingerprint(text))


def _first_release_steps(entries: list[Entry], headers: Headers, system: Sequence[str]) -> list[Step]:
    reader = splitter(identity.recognise(first_release(), headers, system).name, first_release())
    return _steps(entries, reader, {}, lambda text, *ids: fingerprint("reply", without_think_elements(text), ids))[0]


def _steps(
    entries: list[Entry], reader: Splitter, in_results: dict[int, list[str]], reply_digest: Callable[..., bytes]
) -> tuple[list[Step], list[UserMessage]]:
    """Return the steps, and each message of the user role as it was split."""
    steps: list[Step] = []
    messages: list[UserMessage] = []
    said: list[str] = []
    count, staged, at = len(entries), False, 0
    while at < count:
        start, at = at, at + 1
        said += in_results.get(start, ())
        if entries[start].role == "user":
            messages.append(message := reader.split(entries[start].texts))
            said, staged = said + message.said, message.staged
            if message.summary:
                steps.append(Step("summary", start, at, "", fingerprint("summary", message.summary)))
        elif entries[start].role == "summary":
            steps.append(Step("summary", start, at, "", fingerprint("summary", "".join(entries[start].texts))))
        elif entries[start].role == "assistant":
            while at < count and entries[at].role == "assistant" and not entries[at - 1].ends_reply:
                at += 1
            if not staged:
                text = "".join(text for entry in entries[start:at] for text in entry.texts)
                ids = (id for entry in entries[start:at] for id in entry.call_ids)
                steps.append(Step("reply", start, at, text, reply_digest(text, *ids)))
        # Words from a result count as the next user message's, or else as the last result's.
        if said and (entries[start].role == "user" or at == count or entries[at].role in ("assistant", "system")):
            # A step for each part, since some agents merge an unanswered message with the next.
            steps += (Step("words", start, at, *each) for each in zip(said, _fingerprints("words", said), strict=True))
            said = []
    return steps, messages
