"""What Gemini and Ollama share: each event of a stream is a small response, and calls come whole, often with no id.

Their clients drop, rewrite and make up ids. So a client's call is known by its name and arguments.
"""

import hashlib
import json
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

from gateway.core import jsonio
from gateway.core.jsonio import Json
from gateway.core.records import ToolResult
from gateway.dialects.base import parse_object
from gateway.dialects.reply import Call, Reply
from gateway.dialects.sse import Event


class ChunkedReply(Reply):
    def __init__(self, hidden: frozenset[str]) -> None:
        super().__init__(hidden)
        self._held: list[tuple[bytes, Json | None]] = []  # the events from the ending on: raw, and edited

    def feed(self, event: Event) -> bytes:
        chunk = parse_object(event.data)
        if chunk and chunk.get("error"):
            self.failed = True
            return event.raw
        if chunk is None and not self.is_over:
            return event.raw
        self._held.append((event.raw, self._take_in(chunk) if chunk else None))
        is_edited = bool(self.rounds) or self.has_hidden_call
        if self.is_over and not is_edited:
            return b""
        due, self._held = self._held, []
        return b"".join(self._encode(shown) for _, shown in due if shown) if is_edited else event.raw

    def closing(self) -> bytes:
        return b"".join(raw for raw, _ in self._held) if self.untouched else self._encode(self._last_chunk())

    def _add_call(self, name: str, arguments: Any, provider_id: str) -> bool:
        """Record a call of the current round, and return whether the client gets it."""
        if name in self.hidden:
            self.has_hidden_call, id = True, f"{name} {provider_id}"  # all that its result must name
        else:
            self.client_call_ids.append(id := call_key(name, arguments))
        self._calls.append(Call(id, name, jsonio.dumps(arguments or {}).decode()))
        return name not in self.hidden

    def _start_round(self) -> None:
        self._calls: list[Call] = []

    @abstractmethod
    def _take_in(self, chunk: Json) -> Json | None:
        """Record a chunk, and return it without hidden calls and without its ending; None if nothing is left."""

    @abstractmethod
    def _last_chunk(self) -> Json:
        """Build the chunk that ends the reply, with no content of its own."""

    @abstractmethod
    def _encode(self, chunk: Json) -> bytes: ...


def call_key(name: str, arguments: Any) -> str:
    """Return the id under which a client's call is known."""
    return hashlib.sha256(json.dumps([name, _plain(arguments or {})], sort_keys=True).encode()).hexdigest()[:16]


def _plain(value: Any) -> Any:
    """Remove what a client's JSON library may change: nulls, and the difference between 1 and 1.0."""
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items() if each is not None}
    if isinstance(value, list):
        return list(map(_plain, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value


def results_in_order(
    ours: Sequence[ToolResult],
    theirs: Sequence[Json],
    order: Sequence[str],
    encode: Callable[[str, str, ToolResult], Json],
) -> list[Json]:
    """Put our results among the client's by position. `encode` gets a call's name, its provider's id and its result."""
    our_ids = {each.call_id for each in ours}
    encoded = [encode(*each.call_id.partition(" ")[::2], each) for each in ours]
    waiting = list(theirs)
    merged = [source.pop(0) for id in order if (source := encoded if id in our_ids else waiting)]
    return [*merged, *encoded, *waiting]
