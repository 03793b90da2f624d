"""Tells the person's words from the client's own text in a user message. In doubt, text is the person's."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from typing import Any

from gateway.dialects.agents import Agents, built_in, pattern_of, starting

_MOST_TRIES = 32  # of a step that may read the whole text, so that no text takes long
_QUOTED = re.compile(r'"((?:[^"\\]++|\\"?+)*+)"')
_ATTRIBUTES = r'(?:(?: [\w-]++)?="[^>\n]{1,2000}+)?'
_ANY_OPENING = re.compile(r"\s*+<[\w-]++[ >]")
_LAST_CLOSING = re.compile(r"</([\w-]{1,64})>\Z")


@dataclass(slots=True)
class UserMessage:
    said: list[str] = field(default_factory=list)  # the person's words, part by part
    summary: str = ""
    staged: bool = False
    has_tool_output: bool = False  # or an attached file
    own: list[str] = field(default_factory=list)

    @property
    def words(self) -> str:
        return "\n".join(self.said)


class Splitter:
    def __init__(self, agent_name: str, agents: Agents) -> None:
        recognised = agents.by_name.get(agent_name, agents.by_name["unknown"]).when_recognised
        every = [recognised, *(agent.marks for agent in agents.by_name.values())]

        def marks(*columns: str) -> tuple[Any, ...]:
            return tuple(mark for column in columns for each in every for mark in getattr(each, column))

        outputs = (*marks("outputs", "lead_ins"), *(start for start, _ in marks("spans")))
        self._own, self._output = (
            starting((*marks("own", "carriers", "summaries", "staged"), *outputs)),
            starting(outputs),
        )
        self._lead_in, self._carrier = starting(marks("lead_ins")), starting(marks("carriers"))
        self._summary, self._staged = starting(marks("summaries")), starting(marks("staged"))
        self._expansion, self._side = starting(marks("expansions")), starting(marks("side_texts"))
        self._spans = [(starting((start,)), end) for start, end in marks("spans")]
        self._envelope = starting(marks("envelopes"))
        self._attachments = [(starting((start,)), end) for start, end in marks("attachments")]
        self._cuts = [(cut.partition("…")[0], re.compile(pattern_of(cut))) for cut in marks("cuts")]
        self._quoted, self._one_part = recognised.quoted, recognised.one_part

        tags = "|".join(re.escape(tag) for tag in marks("tags") if tag != "*") or "(?!)"
        wrappers = "|".join(map(re.escape, marks("wrappers"))) or "(?!)"
        any_tag = rf"|(?!(?:{wrappers})>)[\w-]++(?={_ATTRIBUTES}>\n)" if "*" in marks("tags") else ""
        self._named_tag = re.compile(rf"\s*+<({tags}){_ATTRIBUTES}>")
        self._tag = re.compile(rf"\s*+<({tags}{any_tag}){_ATTRIBUTES}>")
        self._wrapper = re.compile(rf"^<({wrappers}){_ATTRIBUTES}>", re.MULTILINE)
        self._wrapper_names = frozenset(marks("wrappers"))

    def is_side_text(self, part: str) -> bool:
        return self._side.match(part) is not None

    def split(self, parts: Sequence[str]) -> UserMessage:
        message, in_summary, expands = UserMessage(), False, False
        span_end: str | None = None  # "" ends with the next part, whatever it holds
        carries = False  # the part, or the lead-in before it, is a carrier
        for part in parts:
            if span_end is None and not self._own.match(part):
                words = self._words(part, message.own)
                if words and (expands or (self._one_part and message.said)):
                    expands = False
                    continue
                message.said += filter(None, [words])
                expands |= bool(self._expansion.match(part))
                continue
            if span_end is None:
                in_summary, carries, expands = bool(self._summary.match(part)), bool(self._carrier.match(part)), False
                message.staged |= bool(self._staged.match(part))
                ends = (end for start, end in self._spans if start.match(part) and (end == "∎" or end not in part))
                span_end = "" if self._lead_in.match(part) else next(ends, None)
                message.has_tool_output |= bool(self._output.match(part)) and not (in_summary or carries)
            elif span_end != "∎" and span_end in part:
                span_end = None
            message.own.append(part)
            message.said += filter(None, [self.carried(part)] if carries else [])
            if in_summary:
                message.summary += part
        return message

    def carried(self, text: str) -> str:
        """Return the person's words from a text of the client's, in which a wrapper holds them; "" if none does."""
        opening = self._wrapper.search(text)
        return (opening and self._unwrapped(text[opening.start() :].rstrip())) or ""

    def _words(self, part: str, own: list[str]) -> str:
        start = self._last_wrapper(part) or self._after_leading(part, self._tag)
        end = self._before_cuts(part, start)
        while (trailing := self._trailing_element(part, start, end)) is not None:
            end = trailing
        own += filter(None, (part[:start], part[end:]))
        words = part[start:end].strip()
        if (inside := self._unwrapped(words)) is None and end < len(part):  # a cut may lie inside the wrapper
            inside = self._unwrapped(part[start:].strip())
        if inside is not None:
            return inside
        if self._quoted and " " in words and (quoted := _QUOTED.fullmatch(words)):
            return quoted[1].replace('\\"', '"')
        return words

    def _last_wrapper(self, part: str) -> int:
        """Find a wrapper that ends a run of elements. Reading from the end, no attached file can pose as it."""
        text = part.rstrip()
        closing = _LAST_CLOSING.search(text, max(0, len(text) - 70))
        if not closing or closing[1] not in self._wrapper_names:
            return 0
        if not _ANY_OPENING.match(text) or self._wrapper.match(text.lstrip()):
            return 0
        depth = 0
        for line in reversed(list(re.finditer(rf"^<(/?){closing[1]}>$", text, re.MULTILINE))):
            depth += 1 if line[1] else -1
            if depth == 0:
                return line.start()
        return 0

    def _after_leading(self, text: str, tag: re.Pattern[str]) -> int:
        """Return where the elements, envelopes and documents at a text's start end."""
        start = 0
        for _ in range(_MOST_TRIES):
            while (opening := tag.match(text, start)) and (at := text.find(f"</{opening[1]}>", opening.end())) >= 0:
                start = at + len(f"</{opening[1]}>")
            envelope = self._envelope.match(text, start)
            if (after := envelope.end() if envelope else self._after_attachment(text, start)) <= start:
                break
            start = after
        return start

    def _after_attachment(self, text: str, start: int) -> int:
        for head, end in self._attachments:
            if (found := head.match(text, start)) and (at := text.rfind(end, found.end() - 1)) >= 0:
                return at + len(end)
        return 0

    def _before_cuts(self, text: str, start: int) -> int:
        end = len(text)
        for head, cut in self._cuts:  # clients append, so an earlier one is the person's quotation
            if (at := text.rfind(head, start, end)) >= 0 and cut.match(text, at):
                end = at
        return end

    def _trailing_element(self, part: str, start: int, end: int) -> int | None:
        while end > start and part[end - 1].isspace():
            end -= 1
        if not (closing := _LAST_CLOSING.search(part, max(start, end - 70), end)):
            return None
        at = part.rfind(f"\n<{closing[1]}", start, end)
        opening = self._tag.match(part, at) if at >= 0 else None
        return at if opening and opening[1] == closing[1] else None

    def _unwrapped(self, text: str) -> str | None:
        """Return the words in the wrapper that a text starts with. Only the client's own text may follow it."""
        if not (opening := self._wrapper.match(text)):
            return None
        closing = f"</{opening[1].partition(' ')[0]}>"
        ends = (found.end() for found in islice(re.finditer(re.escape(closing), text), _MOST_TRIES))
        before_own = (end for end in ends if self._tag.match(text, end) or self._own.match(text, end, end + 500))
        if not (end := next(before_own, len(text) if text.endswith(closing) else 0)):
            return None
        inside = text[opening.end() : end - len(closing)]
        start = self._after_leading(inside, self._named_tag)
        return inside[start : self._before_cuts(inside, start)].strip()


@cache
def splitter(agent_name: str, agents: Agents | None = None) -> Splitter:
    return Splitter(agent_name, agents or built_in())
