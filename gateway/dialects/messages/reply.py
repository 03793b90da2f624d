"""Anthropic Messages: replies."""

from dataclasses import dataclass, field

from gateway.core import jsonio
from gateway.core.jsonio import Json
from gateway.core.records import Usage
from gateway.dialects import sse
from gateway.dialects.base import mapping, number, objects, parse_object, string
from gateway.dialects.reply import Call, Reply, Round
from gateway.dialects.sse import BrokenReply, Event


@dataclass(slots=True)
class _Block:
    start: Json
    position: int | None  # in the client's reply; None if hidden
    pieces: dict[str, list[str]] = field(default_factory=dict)
    citations: list[Json] = field(default_factory=list)

    def add(self, delta: Json) -> None:
        for key, value in delta.items():
            if key == "citation":
                self.citations.append(value)
            elif key != "type" and isinstance(value, str):
                self.pieces.setdefault(key, []).append(value)

    def arguments(self) -> str:
        return "".join(self.pieces.get("partial_json", ())) or jsonio.dumps(self.start.get("input")).decode()

    def whole(self) -> Json:
        grown = {key: string(self.start.get(key)) + "".join(pieces) for key, pieces in self.pieces.items()}
        block = {**self.start, **grown, **({"citations": self.citations} if self.citations else {})}
        if block.pop("partial_json", None):
            block["input"] = parse_object(self.arguments()) or {}
        return block


class MessagesReply(Reply):
    summed = ("output_tokens", "output_tokens_details", "server_tool_use", "cost", "cost_details")

    def __init__(self, hidden: frozenset[str]) -> None:
        super().__init__(hidden)
        self._shown: list[_Block] = []
        self._container: Json = {}  # in which the provider ran code
        self._last: Json = {}  # the last `message_delta` event, or the last whole response
        self._ending: list[bytes] = []

    def _start_round(self) -> None:
        self._blocks: dict[int, _Block] = {}
        self._round_usage: Json = {}
        self._held: list[bytes] = []

    def feed(self, event: Event) -> bytes:
        if not event.data or (payload := parse_object(event.data)) is None:
            return event.raw
        match payload.get("type"):
            case "content_block_start" | "content_block_delta" | "content_block_stop":
                return self._feed_block(event, payload)
            case "message_start":
                message = mapping(payload.get("message"))
                self._round_usage = mapping(message.get("usage"))
                self._container = mapping(message.get("container")) or self._container
                return b"" if self.rounds else event.raw
            case "message_delta":
                later = {key: value for key, value in mapping(payload.get("usage")).items() if value is not None}
                self._round_usage = {**self._round_usage, **later}
                self._last = payload
            case "message_stop":
                self.is_over = True
            case other:
                self.failed |= other == "error"
                return event.raw
        self._held.append(event.raw)
        return b""

    def _feed_block(self, event: Event, payload: Json) -> bytes:
        index = number(payload.get("index"))
        if payload["type"] == "content_block_start":
            self._open(index, mapping(payload.get("content_block")))
        if (block := self._blocks.get(index)) is None:
            return event.raw
        if delta := mapping(payload.get("delta")):
            block.add(delta)
            if delta.get("type") == "text_delta":
                self._texts[-1].append(string(delta.get("text")))
        if block.position is None:
            return b""
        return event.raw if block.position == index else sse.encode({**payload, "index": block.position}, named=True)

    def _open(self, index: int, start: Json) -> None:
        is_call = start.get("type") == "tool_use"
        hidden = is_call and string(start.get("name")) in self.hidden
        self._blocks[index] = block = _Block(start, None if hidden else len(self._shown))
        if hidden:
            self.has_hidden_call = True
            return
        self._shown.append(block)
        if is_call:
            self.client_call_ids.append(string(start.get("id")))
        elif start.get("type") == "text":
            self._texts[-1].append(string(start.get("text")))

    def take(self, response: Json) -> None:
        if not isinstance(response.get("content"), list):
            raise BrokenReply("its reply holds no content")
        for index, block in enumerate(objects(response["content"])):
            self._open(index, block)
        self._round_usage, self._last, self.is_over = mapping(response.get("usage")), response, True

    def next_request(self, body: Json) -> Json:
        if not (id := self._container.get("id")):
            return body
        given = body.get("container")
        return {**body, "container": {**given, "id": id} if isinstance(given, dict) else id}

    def keep_alive(self) -> bytes:
        return sse.encode({"type": "ping"}, named=True)

    def closing(self) -> bytes:
        if self.untouched:
            return b"".join(self._ending)
        delta = self._ended(mapping(self._last.get("delta")))
        ending = {**self._last, "type": "message_delta", "delta": delta, "usage": self._total_usage()}
        return sse.encode(ending, named=True) + sse.encode({"type": "message_stop"}, named=True)

    def merged(self) -> Json:
        content = [block.start for block in self._shown]
        return {**self._ended(self._last), "content": content, "usage": self._total_usage()}

    def _end_round(self) -> Round:
        usage, self._ending = self._round_usage, self._held
        ending = mapping(self._last.get("delta")) or self._last
        self._container = mapping(ending.get("container")) or self._container
        cached = number(usage.get("cache_read_input_tokens"))
        read = number(usage.get("input_tokens")) + number(usage.get("cache_creation_input_tokens")) + cached
        calls = [
            Call(string(block.start.get("id")), string(block.start.get("name")), block.arguments())
            for block in self._blocks.values()
            if block.start.get("type") == "tool_use"
        ]
        # The API sends empty text blocks and empty messages, but refuses to take them back.
        blocks = (block.whole() for block in self._blocks.values())
        content = [block for block in blocks if block.get("type") != "text" or string(block.get("text")).strip()]
        items = [{"role": "assistant", "content": content}] if content else []
        is_cut_short = ending.get("stop_reason") not in (None, "end_turn", "tool_use", "stop_sequence")
        return Round(items, calls, Usage(read, number(usage.get("output_tokens")), cached), usage, is_cut_short)

    def _ended(self, ending: Json) -> Json:
        """Give the last round's ending the stop reason and the container of the whole reply."""
        reason = string(ending.get("stop_reason"))
        if reason in ("tool_use", "end_turn", ""):
            reason = "tool_use" if self.client_call_ids else "end_turn"
        return {**ending, "stop_reason": reason, **({"container": self._container} if self._container else {})}

    def _total_usage(self) -> Json:
        return {**self._summed_usage(), "output_tokens": self.output_tokens}
