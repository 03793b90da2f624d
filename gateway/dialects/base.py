"""What the pipeline asks of a dialect. A dialect reads and edits its own JSON, and never changes it in place."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, NamedTuple

from gateway.core import jsonio
from gateway.core.jsonio import Json
from gateway.core.records import ToolResult, Usage
from gateway.dialects.sse import BrokenReply, Event, Framer
from gateway.dialects.words import visible_reply

Role = Literal["user", "assistant", "system", "other"]

# Types such as `tool_result` and `function_call_output`, and a provider's own calls, such as `web_search_call`.
_TOOL_OUTPUT = re.compile(r"_(?:result|output|(?<!function_)(?<!custom_tool_)call)$")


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
        self.client_call_ids: list[str] = []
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
        """The text without the reasoning that some servers fold into it."""
        return "\n\n".join(filter(None, (visible_reply("".join(pieces)) for pieces in self._texts)))

    def end_round(self) -> Round:
        """Close the current round and return it, or raise BrokenReply if it is not whole."""
        if not self.is_over:
            raise BrokenReply("its stream ended before the reply was finished")
        round = replace(self._end_round(), own=True) if self.own_round else self._end_round()
        self.is_over = False
        self.rounds.append(round)
        self._texts.append([])
        self._start_round()
        return round

    def is_hidden(self, call: Call) -> bool:
        return call.id not in self.client_call_ids

    @property
    def untouched(self) -> bool:
        """Whether the provider's own bytes can stand."""
        return len(self.rounds) == 1 and not any(map(self.is_hidden, self.rounds[0].calls))

    @property
    def output_tokens(self) -> int:
        return sum(round.usage.output for round in self.rounds)

    @abstractmethod
    def feed(self, event: Event) -> bytes:
        """Take in one event, and return the bytes to relay now."""

    @abstractmethod
    def take(self, response: Json) -> None:
        """Take in a round that came whole."""

    @abstractmethod
    def closing(self) -> bytes:
        """Return the events that end the client's stream."""

    @abstractmethod
    def merged(self) -> Json:
        """Return the rounds that came whole as one response."""

    @abstractmethod
    def _start_round(self) -> None: ...

    @abstractmethod
    def _end_round(self) -> Round: ...


class Dialect(ABC):
    name: ClassVar[str]
    path: ClassVar[str]
    history_key: ClassVar[str] = "messages"
    text_part: ClassVar[str] = "text"
    stream_type: ClassVar[str] = "text/event-stream"

    def matches(self, path: str) -> bool:
        """Whether a POST to this path asks for a reply in this dialect."""
        return path.rstrip("/") == self.path

    def is_own_api(self, path: str, headers: Mapping[str, str]) -> bool:
        """Whether any request, such as one for the list of models, is meant for this dialect's provider."""
        return False

    def model(self, body: Json) -> str:
        return string(body.get("model"))

    def wants_stream(self, body: Json) -> bool:
        return bool(body.get("stream"))

    def is_stream(self, headers: Mapping[str, str], request: Json | None = None) -> bool:
        """Whether an answer with these headers is a stream. If it names no type, the request decides."""
        if "Content-Type" not in headers:
            return request is not None and self.wants_stream(request)
        return self.stream_type in headers["Content-Type"].lower()

    def new_framer(self) -> Framer:
        return Framer()

    def force_answer(self, body: Json) -> Json:
        """Return the request with tool calls forbidden."""
        return {**body, "tool_choice": "none"}

    def attachments(self, item: Json) -> list[Json]:
        """Return a message's parts that are not text, without cache markers."""
        return [{**part, "cache_control": None} for part in objects(item.get("content")) if "text" not in part]

    def is_tool_output(self, item: Json) -> bool:
        """Whether an item holds the result of a tool, which the client or the provider may have run."""
        kinds = (string(each.get("type")) for each in (item, *objects(item.get("content"))))
        return item.get("role") in ("tool", "function") or any(map(_TOOL_OUTPUT.search, kinds))

    def error_message(self, response: Json) -> str:
        return string(mapping(response.get("error")).get("message"))

    def history(self, body: Json) -> list[Json] | None:
        """Return the conversation's items, or None if the body is not a conversation in this dialect."""
        items = body.get(self.history_key)
        return items if isinstance(items, list) and all(isinstance(item, dict) for item in items) else None

    def instructions(self, body: Json) -> list[str]:
        """Return the system text that stands outside the history."""
        return []

    def with_block(self, item: Json, block: str, *, before: bool) -> Json:
        """Add the memory block to a message. A string and a list of one part give the same, as clients switch."""
        content = item.get("content")
        parts = [{"type": self.text_part, "text": content}] if isinstance(content, str) else content or []
        # Tool results must stay first in their message.
        results = [at for at, part in enumerate(parts) if mapping(part).get("type") == "tool_result"]
        at = max(results, default=-1) + 1 if before else len(parts)
        return {**item, "content": [*parts[:at], {"type": self.text_part, "text": block}, *parts[at:]]}

    def after_results(self, last: Json, block: str) -> list[Json]:
        """Return a request's last item, which holds tool results, followed by the memory block."""
        if last.get("role") == "user":
            return [self.with_block(last, block, before=False)]
        return [last, {"role": "user", "content": block}]

    def tool_output(self, item: Json) -> list[str]:
        """Return the text of the results that an item holds of the client's own tools."""
        results = [part for part in objects(item.get("content")) if part.get("type") == "tool_result"]
        if item.get("role") == "tool" or string(item.get("type")).endswith("call_output"):
            results = [item]
        return [text for each in results for text in texts_of(each.get("content") or each.get("output"))]

    def without_words(self, item: Json, words: str) -> Json | None:
        """Return the message without the part that holds `words`; None if nothing is left."""
        parts = [part for part in objects(item.get("content")) if words not in string(part.get("text"))]
        return {**item, "content": parts} if parts else None

    def standing_in(self, rounds: Sequence[Json], replaced: Sequence[Json]) -> list[Json]:
        """Return the hidden rounds as they go into the history, in place of the client's copy of the reply."""
        return list(rounds)

    def client_tools(self, body: Json) -> list[str]:
        return [string(tool.get("name") or tool.get("type")) for tool in objects(body.get("tools"))]

    def continues(self, body: Json) -> str:
        """Return the id under which the provider holds this conversation's earlier history, or ""."""
        return ""

    def continuing(self, body: Json, provider_id: str) -> Json:
        """Return the request, made to continue from that id."""
        return body

    def provider_state_ids(self, body: Json, reply: Reply) -> list[str]:
        """Return the ids by which a later request may continue from this reply; the provider's own comes last."""
        return []

    def for_next_round(self, body: Json, items: list[Json]) -> list[Json]:
        """Return those of a round's items that the provider takes back as history."""
        return items

    def question(self, model: str, prompt: str) -> Json:
        """Build a request of the gateway's own."""
        return {"model": model, self.history_key: [{"role": "user", "content": prompt}]}

    def needs_v1(self, base_path: str, client_sent_v1: bool) -> bool:
        """Return whether `/v1` goes after a provider's base URL. OpenAI-style ones usually hold their version."""
        return client_sent_v1 and base_path == "/"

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
        """Whether tools can be added: not with several choices, a forced tool or structured output."""

    @abstractmethod
    def with_tools(self, body: Json, tools: Sequence[ToolSpec]) -> Json: ...

    @abstractmethod
    def with_results(
        self, following: Sequence[Json], results: Sequence[ToolResult], order: Sequence[str]
    ) -> list[Json]:
        """Put our results among the client's, which `following` starts with, in the order of the calls."""

    @abstractmethod
    def without_signed(self, item: Json) -> Json | None:
        """Return the item without reasoning that is signed over its prefix; None if nothing is left."""

    @abstractmethod
    def new_reply(self, hidden: frozenset[str]) -> Reply: ...

    @abstractmethod
    def own_response(self, body: Json, text: str) -> Json:
        """Build an answer to `body` that the gateway gives itself."""

    @abstractmethod
    def as_stream(self, response: Json) -> bytes:
        """Encode an `own_response` as a stream."""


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
