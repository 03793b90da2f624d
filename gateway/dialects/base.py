"""What the pipeline asks of a dialect. A dialect reads and edits its own JSON, and never changes it in place."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, NamedTuple

from gateway.core import jsonio
from gateway.core.jsonio import Json
from gateway.core.records import ToolResult, Usage
from gateway.dialects.sse import BrokenReply, Event
from gateway.dialects.words import visible_reply

Role = Literal["user", "assistant", "system", "other"]


class Entry(NamedTuple):
    """One item of the history."""

    role: Role
    texts: Sequence[str] = ()
    call_ids: Sequence[str] = ()
    only_text: bool = True
    ends_reply: bool = False  # so an assistant's item right after it answers another request


@dataclass(frozen=True, slots=True)
class ToolSpec:
    name: str
    description: str
    schema: Json


@dataclass(frozen=True, slots=True)
class Call:
    id: str
    name: str
    arguments: str


@dataclass(frozen=True, slots=True)
class Round:
    """One whole answer of the provider."""

    items: list[Json]  # as they go back into the history
    calls: list[Call]  # all of them, in order
    usage: Usage
    id: str = ""
    own: bool = False  # the gateway spoke it


class Reply(ABC):
    """Joins the provider's rounds into the one reply that the client sees, without the `hidden` calls.

    A round comes as events through `feed`, or whole through `take`; `end_round` closes it. The events
    that end the reply wait in `closing`, so that the turn can be stored first.
    """

    def __init__(self, hidden: frozenset[str]) -> None:
        self.hidden = hidden
        self.rounds: list[Round] = []
        self.call_ids: list[str] = []  # of the client's own calls
        self.failed = False  # the provider sent an error event, which has been relayed
        self.own_round = False  # the gateway is speaking, so its id and usage do not count
        self.is_over = False  # the current round has come whole
        self._texts: list[list[str]] = [[]]
        self._start_round()

    @property
    def text(self) -> str:
        """All that the client has been shown."""
        return "\n\n".join(filter(None, map("".join, self._texts)))

    @property
    def spoken(self) -> str:
        """The same, without reasoning that was folded into it."""
        return "\n\n".join(filter(None, (visible_reply("".join(pieces)) for pieces in self._texts)))

    def end_round(self) -> Round:
        """Raises BrokenReply if the round is not whole."""
        if not self.is_over:
            raise BrokenReply("its stream ended before the reply was finished")
        round = replace(self._end_round(), own=True) if self.own_round else self._end_round()
        self.is_over = False
        self.rounds.append(round)
        self._texts.append([])
        self._start_round()
        return round

    def is_hidden(self, call: Call) -> bool:
        return call.id not in self.call_ids

    @property
    def untouched(self) -> bool:
        """Whether the provider's own bytes can stand."""
        return len(self.rounds) == 1 and not any(map(self.is_hidden, self.rounds[0].calls))

    @property
    def output_tokens(self) -> int:
        return sum(round.usage.output for round in self.rounds)

    @abstractmethod
    def feed(self, event: Event) -> bytes:
        """What to relay now."""

    @abstractmethod
    def take(self, response: Json) -> None: ...

    @abstractmethod
    def closing(self) -> bytes: ...

    @abstractmethod
    def merged(self) -> Json:
        """The rounds that were taken whole, as one response."""

    @abstractmethod
    def _start_round(self) -> None: ...

    @abstractmethod
    def _end_round(self) -> Round: ...


class Dialect(ABC):
    name: ClassVar[str]
    path: ClassVar[str]
    history_key: ClassVar[str] = "messages"
    text_part: ClassVar[str] = "text"
    no_calls: ClassVar[Any] = "none"  # the tool choice that asks for an answer

    def history(self, body: Json) -> list[Json] | None:
        """None if the body is not a conversation in this dialect."""
        items = body.get(self.history_key)
        return items if isinstance(items, list) and all(isinstance(item, dict) for item in items) else None

    def instructions(self, body: Json) -> list[str]:
        """System text that stands outside the history."""
        return []

    def with_block(self, item: Json, block: str) -> Json:
        """Clients switch between a string and a list of one part, so both must give the same."""
        content = item.get("content")
        parts = [{"type": self.text_part, "text": content}] if isinstance(content, str) else content or []
        return {**item, "content": [*parts, {"type": self.text_part, "text": block}]}

    def without_words(self, item: Json, words: str) -> Json | None:
        """The message without the part that holds `words`; None if nothing is left."""
        parts = [part for part in objects(item.get("content")) if words not in string(part.get("text"))]
        return {**item, "content": parts} if parts else None

    def standing_in(self, rounds: Sequence[Json], replaced: Sequence[Json]) -> list[Json]:
        """Hidden rounds, as they take the place of the client's copy of a reply."""
        return list(rounds)

    def client_tools(self, body: Json) -> list[str]:
        return [string(tool.get("name") or tool.get("type")) for tool in objects(body.get("tools"))]

    def continues(self, body: Json) -> str:
        """The id under which the provider keeps this conversation's earlier history, if it does."""
        return ""

    def continuing(self, body: Json, provider_id: str) -> Json:
        return body

    def provider_state_ids(self, body: Json, reply: Reply) -> list[str]:
        """The ids by which a later request may continue from this reply; the provider's own comes last."""
        return []

    def for_next_round(self, body: Json, items: list[Json]) -> list[Json]:
        return items

    def question(self, model: str, prompt: str) -> Json:
        """A request of the gateway's own."""
        return {"model": model, self.history_key: [{"role": "user", "content": prompt}]}

    def key_header(self, key: str) -> tuple[str, str]:
        return "Authorization", f"Bearer {key}"

    def error_body(self, status: int, code: str, message: str) -> Json:
        kind = "invalid_request_error" if status < 500 else "server_error"
        return {"error": {"message": message, "type": kind, "param": None, "code": code}}

    @abstractmethod
    def error_event(self, code: str, message: str) -> bytes: ...

    @abstractmethod
    def read(self, item: Json) -> Entry: ...

    @abstractmethod
    def can_take_tools(self, body: Json) -> bool:
        """Not with several choices, a forced tool or structured output."""

    @abstractmethod
    def with_tools(self, body: Json, tools: Sequence[ToolSpec]) -> Json: ...

    @abstractmethod
    def with_results(
        self, following: Sequence[Json], results: Sequence[ToolResult], order: Sequence[str]
    ) -> list[Json]:
        """What follows a batch of calls, with these results among the client's own, in the order of the calls."""

    @abstractmethod
    def without_signed(self, item: Json) -> Json | None:
        """The item without reasoning that is signed over its prefix; None if nothing is left."""

    @abstractmethod
    def new_reply(self, hidden: frozenset[str]) -> Reply: ...

    @abstractmethod
    def own_response(self, body: Json, text: str) -> Json:
        """An answer to `body` that the gateway gives itself."""

    @abstractmethod
    def as_stream(self, response: Json) -> bytes:
        """An `own_response` as events."""


def objects(value: Any) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def mapping(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def string(value: Any) -> str:
    return value if isinstance(value, str) else ""


def number(value: Any) -> int:
    return value if isinstance(value, int) else 0


def texts_of(content: Any) -> list[str]:
    """The text in a message's content, whether a string or a list of parts."""
    if isinstance(content, str):
        return [content]
    parts = (part for part in objects(content) if part.get("type") in ("text", "input_text", "output_text"))
    return [string(part.get("text")) for part in parts]


def parse_object(data: bytes | str) -> Json | None:
    try:
        value = jsonio.loads(data)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def in_call_order(results: Sequence[Json], key: str, order: Sequence[str]) -> list[Json]:
    position = {id: index for index, id in enumerate(order)}
    return sorted(results, key=lambda result: position.get(string(result.get(key)), len(order)))
