"""A request, read the same way whatever its dialect: who sent it, and the steps of its history."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from gateway.core import jsonio
from gateway.core.jsonio import Json, encode
from gateway.core.pacing import paced
from gateway.dialects import identity
from gateway.dialects.base import Dialect, Entry
from gateway.dialects.identity import Headers
from gateway.dialects.words import splitter, without_reasoning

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
    prefill: str  # a last message of the assistant's: the start of the reply that is being asked for
    agent: str
    id: str  # the agent's own, if it sends one
    sessions: list[str]
    parents: list[str]
    directory: str
    subagent: bool
    side_request: bool

    @property
    def has_tool_output(self) -> bool:
        return any(map(self.dialect.is_tool_output, self.items))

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


def parse_conversation(dialect: Dialect, raw: bytes | None, headers: Headers) -> Conversation:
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
    if not isinstance(body, dict) or (conversation := read_conversation(dialect, body, headers)) is None:
        raise UnreadableBody("not-a-conversation")
    return conversation


def read_conversation(dialect: Dialect, body: Json, headers: Headers) -> Conversation | None:
    """None if the body is not a conversation in that dialect."""
    if (items := dialect.history(body)) is None:
        return None
    entries = list(map(dialect.read, items))
    system = [
        *dialect.instructions(body),
        *(text for entry in entries if entry.role == "system" for text in entry.texts),
    ]
    agent = identity.recognise(headers, system)
    has_prefill = bool(entries) and entries[-1].role == "assistant" and entries[-1].only_text
    steps, own_texts = _steps(entries[:-1] if has_prefill else entries, agent.name)
    last_texts = next((entry.texts for entry in reversed(entries) if entry.role in ("user", "assistant")), ())
    parents = identity.parent_ids(headers, body, own_texts)
    return Conversation(
        dialect=dialect,
        body=body,
        items=items,
        steps=steps,
        prefill="".join(entries[-1].texts) if has_prefill else "",
        agent=agent.name,
        id=identity.conversation_id(headers, body),
        sessions=identity.session_ids(headers, body),
        parents=parents,
        directory=identity.directory(agent, body, [*system, *own_texts]),
        subagent=bool(parents) or identity.is_subagent(headers, system),
        side_request=identity.is_side_request(agent, headers, system, last_texts),
    )


def _steps(entries: list[Entry], agent: str) -> tuple[list[Step], list[str]]:
    """The steps, and the agent's own texts in the user role."""
    split = splitter(agent).split
    steps: list[Step] = []
    own_texts: list[str] = []
    count, staged, at = len(entries), False, 0
    while at < count:
        start, at = at, at + 1
        if entries[start].role == "user":
            message = split(entries[start].texts)
            own_texts += message.own
            staged = message.staged
            if message.summary:
                steps.append(Step("summary", start, at, "", fingerprint("summary", message.summary)))
            # A step for each part, since some agents merge an unanswered message with the next.
            for words, digest in zip(message.said, _fingerprints("words", message.said), strict=True):
                steps.append(Step("words", start, at, words, digest))
        elif entries[start].role == "assistant":
            while at < count and entries[at].role == "assistant" and not entries[at - 1].ends_reply:
                at += 1
            if not staged:
                texts: list[str] = []
                ids: list[str] = []
                for entry in entries[start:at]:
                    texts += entry.texts
                    ids += entry.call_ids
                text = "".join(texts)
                steps.append(Step("reply", start, at, text, reply_fingerprint(text, *ids)))
    return steps, own_texts
