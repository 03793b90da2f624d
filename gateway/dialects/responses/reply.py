"""OpenAI Responses: replies."""

from gateway.core import jsonio
from gateway.core.jsonio import Json
from gateway.core.records import Usage
from gateway.dialects import sse
from gateway.dialects.base import mapping, number, objects, parse_object, string, texts_of
from gateway.dialects.reply import Call, Reply, Round
from gateway.dialects.sse import BrokenReply, Event

OWN_NAMESPACE = "functions"  # of a function that names none
_ALWAYS_HOSTED = ("program", "clock_call", "video_metadata_call", "video_read_call")


class ResponsesReply(Reply):
    summed = ("output_tokens", "output_tokens_details", "cost", "cost_details")

    def __init__(self, hidden: frozenset[str]) -> None:
        super().__init__(hidden)
        self._shown: list[Json] = []  # the items of finished rounds that the client sees
        self._opening: Json = {}  # the response with which the stream began
        self._last: Json = {}  # the provider's last whole response
        self._ending: tuple[bytes, Json] = (b"", {})  # the event that carried it
        self._sequence: int | None = None  # the number of the next event, if the provider numbers them

    def _start_round(self) -> None:
        self._positions: dict[int, int | None] = {}  # the client's index for each of the provider's
        self._indexes: dict[str, int] = {}  # the provider's, by an item's ids
        self._items: dict[int, Json] = {}
        self._response: Json = {}

    def feed(self, event: Event) -> bytes:
        if not event.data or (payload := parse_object(event.data)) is None:
            if event.data.strip() != b"[DONE]":
                return event.raw
            self._ending = (self._ending[0] + event.raw, self._ending[1])
            return b""
        kind = payload.get("type")
        changes: Json = {}
        if kind in ("response.completed", "response.incomplete"):
            self._response, self._ending = mapping(payload.get("response")), (event.raw, payload)
            self.is_over = True
            return b""
        if kind in ("response.failed", "error"):
            self.failed = True
        elif self.rounds and kind in ("response.created", "response.in_progress", "response.queued"):
            return b""
        if (index := self._index_of(payload)) is not None:
            if index not in self._positions:
                taken = len(self._shown) + sum(each is not None for each in self._positions.values())
                self._positions[index] = None if self._hides(mapping(payload.get("item"))) else taken
            if kind == "response.output_item.done":
                self._items[index] = mapping(payload.get("item"))
            elif kind == "response.output_text.delta":
                self._texts[-1].append(string(payload.get("delta")))
            if (position := self._positions[index]) is None:
                self.has_hidden_call = True
                return b""
            if position != payload.get("output_index", position):
                changes["output_index"] = position
        if response := mapping(payload.get("response")):
            self._opening = self._opening or response
            if self.hidden:  # the official client rejects a stream whose id changes
                changes["response"] = {**self._without_ours(response), "id": self._opening.get("id")}
        return self._numbered(event.raw, payload, changes)

    def _index_of(self, payload: Json) -> int | None:
        """Return the provider's index of the item that an event is about. llama.cpp sends only ids."""
        if isinstance(index := payload.get("output_index"), int):
            return index
        item = mapping(payload.get("item"))
        ids = [id for id in map(string, (payload.get("item_id"), item.get("id"), item.get("call_id"))) if id]
        if not ids:
            return None
        # An event that opens no item and names an unknown one is about the latest.
        unknown = len(self._positions) if item else max(self._positions, default=0)
        found = next((self._indexes[id] for id in ids if id in self._indexes), unknown)
        self._indexes |= dict.fromkeys(ids, found)
        return found

    def take(self, response: Json) -> None:
        if not isinstance(response.get("output"), list) or response.get("status") == "failed":
            raise BrokenReply("its reply holds no output")
        self._response, self.is_over = response, True

    @property
    def untouched(self) -> bool:
        return super().untouched and self._without_ours(self._last) == self._last

    def keep_alive(self) -> bytes:
        return self._own_event({"type": "keepalive"})

    def failure(self, error: Json) -> bytes:
        """Codex reads an error's code only from `response.failed`."""
        response = {**self._without_ours(self._opening), "status": "failed", "error": error_fields(error)}
        return self._own_event({"type": "response.failed", "response": response})

    def closing(self) -> bytes:
        raw, payload = self._ending
        # The official client rejects a stream whose id changes. The replay record maps it to the last round's.
        changes = {} if self.untouched else {"response": {**self.merged(), "id": self.rounds[0].id}}
        return self._numbered(raw, payload, changes)

    def merged(self) -> Json:
        """Join the rounds under the last one's id, since only that one continues the whole exchange."""
        response = {**self._without_ours(self._last), "output": self._shown}
        if usage := self._summed_usage():
            total = number(usage.get("input_tokens")) + self.output_tokens
            response["usage"] = {**usage, "total_tokens": total}
        return response

    def _end_round(self) -> Round:
        response = self._response
        # `encrypted_content` is final in the item's own event, and some providers send no `output` at the end.
        items = [item for _, item in sorted(self._items.items())] or objects(response.get("output"))
        shown = [item for item in items if not self._hides(item)]
        self._shown += shown
        self.has_hidden_call |= len(shown) < len(items)
        answered = [item.get("call_id") for item in items if string(item.get("type")).endswith("_output")]
        to_run = [i for i in items if i.get("call_id") and i["call_id"] not in answered and not is_hosted(i)]
        self.client_call_ids += (string(item["call_id"]) for item in to_run if not self._hides(item))
        messages = (item for item in shown if item.get("type") == "message")
        self._texts[-1] = ["\n\n".join("".join(texts_of(item.get("content"))) for item in messages)]
        if not self.own_round or not self._last:
            self._last = response
        usage = mapping(response.get("usage"))
        cached = number(mapping(usage.get("input_tokens_details")).get("cached_tokens"))
        tokens = Usage(number(usage.get("input_tokens")), number(usage.get("output_tokens")), cached)
        if self.own_round:  # the provider knows none of its ids
            items = [{"role": "assistant", "content": self._texts[-1][0]}]
        is_cut_short = response.get("status") == "incomplete"
        return Round(items, list(map(_call, to_run)), tokens, usage, is_cut_short, string(response.get("id")))

    def _hides(self, item: Json) -> bool:
        is_ours = string(item.get("name")) in self.hidden and (item.get("namespace") or OWN_NAMESPACE) == OWN_NAMESPACE
        return is_ours and item.get("type") == "function_call"

    def _without_ours(self, response: Json) -> Json:
        """Remove our calls from a response, and our tools, which it repeats from the request."""
        tools = [
            {**tool, "tools": self._clients_tools(tool)}
            if "tools" in tool and tool.get("name") == OWN_NAMESPACE
            else tool
            for tool in self._clients_tools(response)
        ]
        output = [item for item in objects(response.get("output")) if not self._hides(item)]
        cleaned = {"tools": tools, "output": output}
        return {**response, **{key: value for key, value in cleaned.items() if response.get(key)}}

    def _clients_tools(self, holder: Json) -> list[Json]:
        return [tool for tool in objects(holder.get("tools")) if string(tool.get("name")) not in self.hidden]

    def _own_event(self, payload: Json) -> bytes:
        if self._sequence is not None:
            payload = {**payload, "sequence_number": self._sequence}
            self._sequence += 1
        return sse.encode(payload, named=True)

    def _numbered(self, raw: bytes, payload: Json, changes: Json) -> bytes:
        if isinstance(given := payload.get("sequence_number"), int):
            if self._sequence is None:
                self._sequence = given
            if self._sequence != given and self.hidden:
                changes = {**changes, "sequence_number": self._sequence}
            self._sequence += 1
        return sse.encode({**payload, **changes}, named=True) if changes else raw


def is_hosted(item: Json) -> bool:
    """Whether this is a call that the provider runs itself, though it has a `call_id` as the client's do."""
    in_container = mapping(item.get("environment")).get("type") == "container_reference"
    return in_container or item.get("execution") == "server" or item.get("type") in _ALWAYS_HOSTED


def error_fields(error: Json) -> Json:
    """Return an error body's own fields, with a code. ChatGPT's service names some errors only by their type."""
    given = mapping(error["error"]) or {"message": string(error["error"])}
    return {**given, "code": str(given.get("code") or given.get("type") or "server_error")}


def _call(item: Json) -> Call:
    arguments = item.get("arguments", "")
    text = arguments if isinstance(arguments, str) else jsonio.dumps(arguments).decode()
    return Call(string(item["call_id"]), string(item.get("name")), text)
