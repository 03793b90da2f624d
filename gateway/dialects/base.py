"""What the pipeline asks of a dialect. A dialect reads and edits its own JSON, and never changes it in place."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple, Self

from gateway.core import jsonio
from gateway.core.jsonio import Json
from gateway.core.records import ToolResult
from gateway.dialects.reply import Reply
from gateway.dialects.sse import Framer

Role = Literal["user", "assistant", "system", "summary", "other"]

VERSIONED = re.compile(r"/v\d\w*$")
SKIP_SIGNATURE = "skip_thought_signature_validator"  # what Gemini takes in place of a call's lost signature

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


class Dialect(ABC):
    """One API. An instance belongs to one request's path, since some APIs say there what others put in the body."""

    name: ClassVar[str]
    path: str  # the usual one, unless the instance has its own
    reply_paths: ClassVar[re.Pattern[str]]
    history_paths: ClassVar[re.Pattern[str]] = re.compile("(?!)")  # they take a history, to count or compact it
    history_key: ClassVar[str] = "messages"
    text_part: ClassVar[str] = "text"
    stream_type: ClassVar[str] = "text/event-stream"
    max_tools: ClassVar[int] = 512

    def __init__(self, path: str | None = None) -> None:
        if path is not None:
            self.path = path.rstrip("/")

    @classmethod
    def at(cls, path: str, query: str) -> Self | None:
        """Return the dialect for a POST to this path, or None if that holds no conversation of this API."""
        found = cls(path)
        return found if cls.reply_paths.fullmatch(found.path) or found.only_reads_history else None

    @classmethod
    def is_own_api(cls, path: str, headers: Mapping[str, str]) -> bool:
        """Whether another request, such as one for the list of models, is meant for this dialect's provider."""
        return False

    @property
    def only_reads_history(self) -> bool:
        return self.history_paths.fullmatch(self.path) is not None

    def asks_for_reply(self, body: Json) -> bool:
        """Whether the model will answer. If not, the request gets replay and nothing else."""
        return not self.only_reads_history

    def full_path(self, base: str, path: str, client_sent_v1: bool) -> str:
        """Join the path of a provider's base URL and the client's. OpenAI-style base URLs usually hold a version."""
        return base + "/v1" * (client_sent_v1 and not base) + path

    def block_limit(self, body: Json) -> int | None:
        """Return how many characters the memory block may have, if the request shows that room is short."""
        return None

    def is_subscription(self, headers: Mapping[str, str]) -> bool:
        """Whether the key is of a plan that refuses, or bills extra for, tools that it does not know."""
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

    def history(self, body: Json) -> list[Json] | None:
        """Return the conversation's items, or None if the body is not a conversation in this dialect."""
        items = body.get(self.history_key)
        return items if isinstance(items, list) and all(isinstance(item, dict) for item in items) else None

    def entries(self, items: Sequence[Json]) -> list[Entry]:
        return list(map(self.read, items))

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
        parts = without_last_holding(objects(item.get("content")), words)
        return {**item, "content": parts} if parts else None

    def standing_in(self, rounds: Sequence[Json], replaced: Sequence[Json]) -> list[Json]:
        """Return the hidden rounds as they go into the history, in place of the client's copy of the reply."""
        return list(rounds)

    def followed_by(self, items: Sequence[Json], rounds: Sequence[Json]) -> list[Json]:
        """Return the history with the current reply's hidden rounds after it."""
        return [*items, *rounds]

    def without_blocks(self, response: Json, blocks: Sequence[str]) -> Json:
        """Remove the memory blocks from an answer that repeats the history."""
        return response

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

    def question_url(self, url: str, model: str) -> str:
        """Return where such a request goes, given the URL of the client's."""
        return url

    def key_header(self, key: str) -> tuple[str, str]:
        is_azure = self.path.startswith("/openai/") and not self.path.startswith("/openai/v1/")
        return ("Api-Key", key) if is_azure else ("Authorization", f"Bearer {key}")

    def error_body(self, status: int, code: str, message: str) -> Json:
        kind = "invalid_request_error" if status < 500 else "server_error"
        return {"error": {"message": message, "type": kind, "param": None, "code": code}}

    def error_of(self, status: int, body: bytes) -> Json:
        """Return a provider's error body as it is, or in this API's shape if it has another."""
        given = parse_object(body.strip().removeprefix(b"[").removesuffix(b"]")) or {}  # Google's may be a list of one
        if given.get("error"):
            return given
        cause = string(given.get("message") or given.get("detail"))[:500]
        message = f"The upstream answered {status} after a memory call{f': {cause}' if cause else '.'}"
        code = string(given.get("code")) or "upstream_failed"
        return self.error_body(status if status >= 400 else 502, code, message)

    @abstractmethod
    def error_event(self, error: Json) -> bytes:
        """Encode an error body as the event that ends a stream."""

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


def without_last_holding(parts: Sequence[Json], words: str) -> list[Json]:
    last = max((at for at, part in enumerate(parts) if words in string(part.get("text"))), default=None)
    return [part for at, part in enumerate(parts) if at != last]


def in_call_order(results: Sequence[Json], key: str, order: Sequence[str]) -> list[Json]:
    position = {id: index for index, id in enumerate(order)}
    return sorted(results, key=lambda result: position.get(string(result.get(key)), len(order)))
