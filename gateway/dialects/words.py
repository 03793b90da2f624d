"""Tells the person's words from the agent's own text in a user message. In doubt, text is the person's."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache

from gateway.dialects.agents import AGENTS, UNKNOWN

_FOLDED_REASONING = re.compile(r"<(think|thinking-content-\w{1,64})>")
_QUOTED = re.compile(r'"((?:[^"\\]++|\\"?+)*+)"')
_NOTHING = "(?!)"


@dataclass(slots=True)
class UserMessage:
    said: list[str] = field(default_factory=list)  # the person's words, part by part
    summary: str = ""
    staged: bool = False
    own: list[str] = field(default_factory=list)

    @property
    def words(self) -> str:
        return "\n".join(self.said)


def _pattern(mark: str) -> str:
    """Turn a mark into a pattern. Each `…` ends where the text after it first fits, so matching stays linear."""
    first, *others = (re.escape(piece).replace("∎", r"\s*+\Z") for piece in mark.split("…"))
    return first + "".join(f"(?>.{{0,300}}?{piece})" for piece in others)


def _starting(marks: Iterable[str]) -> re.Pattern[str]:
    return re.compile(rf"\s*+(?:{'|'.join(map(_pattern, marks)) or _NOTHING})")


class Splitter:
    def __init__(self, agent_name: str) -> None:
        agent = next((each for each in AGENTS if each.name == agent_name), UNKNOWN)
        marks = [agent.when_recognised, *(each.marks for each in AGENTS)]
        spans = [span for each in marks for span in each.spans]
        lead_ins = [start for each in marks for start in each.lead_ins]
        summaries = [start for each in marks for start in each.summaries]
        staged = [start for each in marks for start in each.staged]
        own = [start for each in marks for start in each.own]
        self._own = _starting([*own, *lead_ins, *summaries, *staged, *(start for start, _ in spans)])
        self._lead_in, self._summary, self._staged = _starting(lead_ins), _starting(summaries), _starting(staged)
        self._side = _starting(start for each in marks for start in each.side_texts)
        self._spans = [(_starting([start]), end) for start, end in spans]
        self._tags = [tag for each in marks for tag in each.tags]
        self._opening = re.compile(rf'\s*+<({"|".join(self._tags)})(?: name="[^>\n]{{1,2000}}+)?>')
        self._wrappers = [(f"<{tag}>", f"</{tag}>") for each in marks for tag in each.wrappers]
        self._cuts = [(cut.partition("…")[0], re.compile(_pattern(cut))) for each in marks for cut in each.cuts]
        self._quoted = agent.when_recognised.quoted

    def is_side_text(self, part: str) -> bool:
        return self._side.match(part) is not None

    def split(self, parts: Sequence[str]) -> UserMessage:
        message, words = UserMessage(), []
        span_end: str | None = None  # "" ends with the next part, whatever it holds
        in_summary = False
        for part in parts:
            if span_end is None and not self._own.match(part):
                words.append(self._words(part, message.own))
                continue
            if span_end is None:
                in_summary = bool(self._summary.match(part))
                message.staged |= bool(self._staged.match(part))
                ends = (end for start, end in self._spans if start.match(part) and end not in part)
                span_end = "" if self._lead_in.match(part) else next(ends, None)
            elif span_end in part:
                span_end = None
            message.own.append(part)
            if in_summary:
                message.summary += part
        message.said = list(filter(None, words))
        return message

    def _words(self, part: str, own: list[str]) -> str:
        start, end = 0, len(part)
        while opening := self._opening.match(part, start):
            closing = f"</{opening[1]}>"
            if (at := part.find(closing, opening.end())) < 0:
                break
            start = at + len(closing)
        for head, cut in self._cuts:  # agents append, so an earlier one is the person's quotation
            if (at := part.rfind(head, start, end)) >= 0 and cut.match(part, at):
                end = at
        while (trailing := self._trailing_element(part, start, end)) is not None:
            end = trailing
        own += filter(None, (part[:start], part[end:]))
        return self._unwrapped(part[start:end].strip())

    def _trailing_element(self, part: str, start: int, end: int) -> int | None:
        while end > start and part[end - 1].isspace():
            end -= 1
        if not part.endswith(">", start, end):
            return None
        found = (part.rfind(f"\n<{tag}>", start, end) for tag in self._tags if part.endswith(f"</{tag}>", start, end))
        return next((at for at in found if at >= 0), None)

    def _unwrapped(self, words: str) -> str:
        for opening, closing in self._wrappers:
            if words.startswith(opening) and words.endswith(closing):
                return words[len(opening) : -len(closing)].strip()
        if self._quoted and " " in words and (quoted := _QUOTED.fullmatch(words)):
            return quoted[1].replace('\\"', '"')
        return words


@cache
def splitter(agent_name: str) -> Splitter:
    return Splitter(agent_name)


def visible_reply(text: str) -> str:
    """One round's text, without the reasoning that some servers and agents fold into its start."""
    if opening := _FOLDED_REASONING.match(text, len(text) - len(text.lstrip())):
        return text.partition(f"</{opening[1]}>")[2].lstrip()
    return text


def without_reasoning(text: str) -> str:
    """Several rounds' text, as a client that strips every such element would send it back."""
    kept, start = [], 0
    while (opening := _FOLDED_REASONING.search(text, start)) and (
        at := text.find(f"</{opening[1]}>", opening.end())
    ) >= 0:
        kept.append(text[start : opening.start()])
        start = at + len(opening[0]) + 1
    return "".join([*kept, text[start:]])
