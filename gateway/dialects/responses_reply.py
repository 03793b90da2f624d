"""OpenAI Responses: replies."""

from gateway.core import jsonio
from gateway.core.jsonio import Json
from gateway.core.records import Usage
from gateway.dialects import sse
from gateway.dialects.base import Call, Reply, Round, mapping, number, objects, parse_object, string, texts_of
from gateway.dialects.sse import BrokenReply, Event


class ResponsesReply(Reply):
    def __init__(self, hidden: frozenset[str]) -> None:
        super().__init__(hidden)
        self._shown: list[Json] = []  # the items of finished rounds that the client sees
        self._last: Json = {}  # the provider's last whole response
        self._ending: tuple[bytes, Json] = (b"", {})  # the event that carried it
        self._sequence: int | None = None  # the number of the next event, if the provider numbers them

    def _start_round(self) -> None:
        self._positions: dict[int, int | None] = {}  # the client's index for each of the provider's
        self._items: dict[int, Json] = {}
        self._response: Json = {}

    def feed(self, event: Event) -> bytes:
        if not event.data or (payload := parse_object(event.data)) is None:
            if event.data.strip() != b"[DONE]":
                return event.raw
            self._ending = (self._ending[0] + event.raw, self._ending[1])
            return b""
        kind, changes = payload.get("type"), {}
        if kind in ("response.completed", "response.incomplete"):
            self._response, self._ending = mapping(payload.get("response")), (event.raw, payload)
            self.is_over = True
            return b""
        if kind in ("response.failed", "error"):
            self.failed = True
        elif self.rounds and kind in ("response.created", "response.in_progress", "response.queued"):
            return b""
        if isinstance(index := payload.get("output_index"), int):
            if index not in self._positions:
                taken = len(self._shown) + sum(each is not None for each in self._positions.values())
                self._positions[index] = None if self._hides(mapping(payload.get("item"))) else taken
            if kind == "response.output_item.done":
                self._items[index] = mapping(payload.get("item"))
            elif kind == "response.output_text.delta":
                self._texts[-1].append(string(payload.get("delta")))
            if (position := self._positions[index]) is None:
                return b""
            if position != index:
                changes["output_index"] = position
        if self.hidden and isinstance(response := payload.get("response"), dict):
            return self._numbered(event.raw, payload, {**changes, "response": self._without_ours(response)})
        return self._numbered(event.raw, payload, changes)

    def take(self, response: Json) -> None:
        if not isinstance(response.get("output"), list) or response.get("status") == "failed":
            raise BrokenReply("its reply holds no output")
        self._response, self.is_over = response, True

    @property
    def untouched(self) -> bool:
        return super().untouched and self._without_ours(self._last) == self._last

    def closing(self) -> bytes:
        raw, payload = self._ending
        # The official client rejects a stream whose id changes. The replay record maps it to the last round's.
        changes = {} if self.untouched else {"response": {**self.merged(), "id": self.rounds[0].id}}
        return self._numbered(raw, payload, changes)

    def merged(self) -> Json:
        """Join the rounds under the last one's id, since only that one continues the whole exchange."""
        response = {**self._without_ours(self._last), "output": self._shown}
        if usage := mapping(response.get("usage")):
            total = number(usage.get("input_tokens")) + self.output_tokens
            response["usage"] = {**usage, "output_tokens": self.output_tokens, "total_tokens": total}
        return response

    def _end_round(self) -> Round:
        response = self._response
        # `encrypted_content` is final in the item's own event, and some providers send no `output` at the end.
        items = [item for _, item in sorted(self._items.items())] or objects(response.get("output"))
        shown = [item for item in items if not self._hides(item)]
        self._shown += shown
        self.client_call_ids += (string(item["call_id"]) for item in shown if item.get("call_id"))
        messages = (item for item in shown if item.get("type") == "message")
        self._texts[-1] = ["\n\n".join("".join(texts_of(item.get("content"))) for item in messages)]
        if not self.own_round or not self._last:
            self._last = response
        usage = mapping(response.get("usage"))
        cached = number(mapping(usage.get("input_tokens_details")).get("cached_tokens"))
        tokens = Usage(number(usage.get("input_tokens")), number(usage.get("output_tokens")), cached)
        calls = [_call(item) for item in items if item.get("call_id")]
        if self.own_round:  # the provider knows none of its ids
            items = [{"role": "assistant", "content": self._texts[-1][0]}]
        return Round(items, calls, tokens, string(response.get("id")))

    def _hides(self, item: Json) -> bool:
        return item.get("type") == "function_call" and string(item.get("name")) in self.hidden

    def _without_ours(self, response: Json) -> Json:
        """Remove our calls from a response, and our tools, which it repeats from the request."""
        tools = [tool for tool in objects(response.get("tools")) if string(tool.get("name")) not in self.hidden]
        output = [item for item in objects(response.get("output")) if not self._hides(item)]
        cleaned = {"tools": tools, "output": output}
        return {**response, **{key: value for key, value in cleaned.items() if response.get(key)}}

    def _numbered(self, raw: bytes, payload: Json, changes: Json) -> bytes:
        if isinstance(given := payload.get("sequence_number"), int):
            if self._sequence is None:
                self._sequence = given
            if self._sequence != given and self.hidden:
                changes = {**changes, "sequence_number": self._sequence}
            self._sequence += 1
        return sse.encode({**payload, **changes}, named=True) if changes else raw


def _call(item: Json) -> Call:
    arguments = item.get("arguments", "")
    text = arguments if isinstance(arguments, str) else jsonio.dumps(arguments).decode()
    return Call(string(item["call_id"]), string(item.get("name")), text)
