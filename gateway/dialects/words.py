"""Tells the person's words from the agent's own text in a user message."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache

from gateway.dialects.agents import AGENTS, UNKNOWN

_FOLDED_REASONING = re.compile(r"\s*<(think|thinking-content-\w{1,64})>")


@dataclass(slots=True)
class UserMessage:
    words: str = ""
    summary: str = ""
    staged: bool = False
    own: list[str] = field(default_factory=list)


def _starting(starts: Sequence[str]) -> re.Pattern[str]:
    """`*` in a start stands for a short stretch of one line."""
    choices = (re.escape(start).replace(r"\*", "(?:.{1,200}?)") for start in starts)
    return re.compile(rf"\s*+(?:{'|'.join(choices) or '(?!)'})")


class Splitter:
    def __init__(self, agent_name: str) -> None:
        agent = next((each for each in AGENTS if each.name == agent_name), UNKNOWN)
        marks = [agent.when_recognised, *(each.marks for each in AGENTS)]
        spans = [span for each in marks for span in each.spans]
        summaries = [start for each in marks for start in each.summaries]
        staged = [start for each in marks for start in each.staged]
        own = [start for each in marks for start in each.own]
        self._own = _starting([*own, *summaries, *staged, *(start for start, _ in spans)])
        self._summary, self._staged = _starting(summaries), _starting(staged)
        self._spans = [(_starting([start]), end) for start, end in spans]
        self._tags = [(f"<{tag}>", f"</{tag}>") for each in marks for tag in each.tags]
        self._opening = re.compile(rf"\s*+({'|'.join(start for start, _ in self._tags)})")
        self._cuts = [cut for each in marks for cut in each.cuts]
        self._quoted = agent.when_recognised.quoted

    def split(self, parts: Sequence[str]) -> UserMessage:
        message, words = UserMessage(), []
        span_end: str | None = None
        in_summary = False
        for part in parts:
            if span_end is None and not self._own.match(part):
                words.append(self._words(part, message.own))
                continue
            if span_end is None:
                in_summary = bool(self._summary.match(part))
                message.staged |= bool(self._staged.match(part))
                span_end = next((end for start, end in self._spans if start.match(part)), None)
            message.own.append(part)
            message.summary += part if in_summary else ""
            if span_end and span_end in part:
                span_end = None
        message.words = "\n".join(filter(None, words))
        return message

    def _words(self, part: str, own: list[str]) -> str:
        start, end = 0, len(part)
        for cut in self._cuts:
            if (at := part.find(cut, 0, end)) >= 0:
                end = at
        while opening := self._opening.match(part, start, end):
            closing = f"</{opening[1][1:]}"
            if (at := part.find(closing, opening.end(), end)) < 0:
                break
            start = at + len(closing)
        while (trailing := self._trailing_element(part, start, end)) is not None:
            end = trailing
        own += filter(None, (part[:start], part[end:]))
        words = part[start:end].strip()
        if self._quoted and words.startswith('"') and " " in words:
            with suppress(ValueError):
                unquoted: str = json.loads(words.replace("\\", "\\\\").replace('\\\\"', '\\"'), strict=False)
                return unquoted
        return words

    def _trailing_element(self, part: str, start: int, end: int) -> int | None:
        while end > start and part[end - 1].isspace():
            end -= 1
        if not part.endswith(">", start, end):
            return None
        found = (
            part.rfind(opening, start, end) for opening, closing in self._tags if part.endswith(closing, start, end)
        )
        return next((at for at in found if at >= 0), None)


@cache
def splitter(agent_name: str) -> Splitter:
    return Splitter(agent_name)


def visible_reply(text: str) -> str:
    """Without the reasoning that some servers and agents fold into the start of the text."""
    if (opening := _FOLDED_REASONING.match(text)) and (at := text.find(closing := f"</{opening[1]}>")) >= 0:
        return text[at + len(closing) :].lstrip()
    return text
