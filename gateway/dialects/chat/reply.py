"""OpenAI Chat Completions: replies."""

from gateway.core.jsonio import Json
from gateway.core.records import Usage
from gateway.dialects import sse
from gateway.dialects.base import mapping, number, objects, parse_object, string, texts_of
from gateway.dialects.chat.deltas import StreamedCall, StreamedMessage
from gateway.dialects.reply import Reply, Round
from gateway.dialects.sse import BrokenReply, Event

DONE = b"data: [DONE]\n\n"


class ChatReply(Reply):
    summed = ("completion_tokens", "completion_tokens_details", "cost", "cost_details", "server_tool_use")

    def __init__(self, hidden: frozenset[str]) -> None:
        super().__init__(hidden)
        self._head: Json = {}  # the first round's id, time and model, which every chunk keeps
        self._finish = "stop"
        self._ending: list[tuple[bytes, Json | None]] = []  # the last round's held events
        self._responses: list[Json] = []
        self._shown: list[Json] = []  # the client's calls, when rounds come whole
        self._is_mended = False  # a call was given an id, or the finishing chunk was split

    @property
    def untouched(self) -> bool:
        return super().untouched and not self._is_mended

    def _start_round(self) -> None:
        self._message = StreamedMessage()
        self._held: list[tuple[bytes, Json | None]] = []
        self._round_usage: Json = {}

    def feed(self, event: Event) -> bytes:
        if event.data.strip() == b"[DONE]":
            self.is_over = True
            self._held.append((event.raw, None))
            return self._release_undecided()
        if not event.data or (chunk := parse_object(event.data)) is None:
            return event.raw
        if chunk.get("error"):
            self.failed = True
            return event.raw
        if not self._head and chunk.get("id"):
            self._head = {key: chunk[key] for key in ("id", "created", "model") if key in chunk}
        if usage := chunk.get("usage"):
            self._round_usage = mapping(usage)
        choices = objects(chunk.get("choices"))
        choice = next((each for each in choices if not each.get("index")), None)
        if choice is None:
            if choices or not (self.is_over or usage):
                return event.raw if not self.rounds else b""
            self._held.append((event.raw, chunk))
            return b""
        delta = mapping(choice.get("delta"))
        shown = self._visible(delta)
        edited = bool(self.rounds) or shown is not delta
        if finish := choice.get("finish_reason"):
            self.is_over, self._finish = True, string(finish)
        if not self.is_over:
            return self._chunk(chunk, {**choice, "delta": shown}) if edited else event.raw
        undecided = self._release_undecided()
        if not edited and not any(call.hidden for call in self._message.calls):
            self._held.append((event.raw, chunk))
            return undecided
        # Another round may follow, so its text goes out now and only its ending waits.
        self._is_mended = True
        self._held.append((b"", {**chunk, "choices": [{**choice, "delta": {}}]}))
        return self._chunk({**chunk, "usage": None}, {**choice, "delta": shown, "finish_reason": None}) + undecided

    def take(self, response: Json) -> None:
        choices = objects(response.get("choices"))
        if not choices or not isinstance(message := choices[0].get("message"), dict):
            raise BrokenReply("its reply holds no message")
        calls = [{**call, "index": index} for index, call in enumerate(objects(message.get("tool_calls")))]
        self._visible({**message, "tool_calls": calls})
        self._release_undecided()
        self._shown += (call.whole() for call in self._message.calls if not call.hidden)
        self.is_over, self._finish = True, string(choices[0].get("finish_reason"))
        self._round_usage = mapping(response.get("usage"))
        self._responses.append(response)

    def keep_alive(self) -> bytes:
        choice = {"index": 0, "delta": {}, "finish_reason": None}
        return sse.encode({"object": "chat.completion.chunk", **self._head, "choices": [choice]}, named=False)

    def closing(self) -> bytes:
        if self.untouched:
            return b"".join(raw for raw, _ in self._ending)
        ending = {"index": 0, "delta": {}, "finish_reason": self._finish_reason()}
        chunks = [chunk for _, chunk in self._ending if chunk]
        last = {"object": "chat.completion.chunk", **(chunks[0] if chunks else {}), **self._head}
        last.pop("usage", None)
        usage = self._usage_field()
        # The usage goes where the provider puts it: a client that did not ask for it may not expect empty choices.
        if usage and chunks and not chunks[-1].get("choices"):
            ended = [{**last, "choices": [ending]}, {**last, "choices": [], **usage}]
        else:
            ended = [{**last, "choices": [ending], **usage}]
        return b"".join(sse.encode(chunk, named=False) for chunk in ended) + DONE

    def merged(self) -> Json:
        messages = [response["choices"][0]["message"] for response in self._responses]
        message: Json = {**messages[-1], "content": self.text or None}
        for key in ("reasoning_content", "reasoning"):
            if reasoning := "\n\n".join(filter(None, (string(each.get(key)) for each in messages))):
                message[key] = reasoning
        message.pop("tool_calls", None)
        if self._shown:
            message["tool_calls"] = self._shown
        last = self._responses[-1]
        choice = {**last["choices"][0], "message": message, "finish_reason": self._finish_reason()}
        return {**last, "choices": [choice], **self._usage_field()}

    def _end_round(self) -> Round:
        usage = self._round_usage
        self._ending = self._held
        cached = mapping(usage.get("prompt_tokens_details")).get("cached_tokens") or usage.get(
            "prompt_cache_hit_tokens"
        )
        tokens = Usage(number(usage.get("prompt_tokens")), number(usage.get("completion_tokens")), number(cached))
        message = self._message.whole()
        items = [message] if message["content"] or self._message.calls else []
        calls = [call.call() for call in self._message.calls]
        return Round(items, calls, tokens, usage, is_cut_short=self._finish in ("length", "content_filter"))

    def _visible(self, delta: Json) -> Json:
        """The delta as the client gets it: the same object if nothing changes."""
        self._message.add(delta)
        shown = delta
        if not isinstance(content := delta.get("content"), str):
            self._texts[-1] += texts_of(content)
        elif (text := self._add_text(content)) != content:
            shown = {**shown, "content": text}
        if self.rounds and "role" in shown:
            shown = {key: value for key, value in shown.items() if key != "role"}
        if deltas := objects(delta.get("tool_calls")):
            calls = [each for each in map(self._visible_call, deltas) if each is not None]
            if (self.hidden or self._is_mended) and calls != deltas:
                shown = {key: value for key, value in shown.items() if key != "tool_calls"}
                shown |= {"tool_calls": calls} if calls else {}
        return shown

    def _visible_call(self, delta: Json) -> Json | None:
        call = self._message.add_call(delta)
        if call.hidden is not None:
            return None if call.hidden else {**delta, "index": call.position}
        self._is_mended |= call.id_is_made_up  # the client must get the id that replay goes by
        if call.is_function and not call.pieces and any(name.startswith(call.name) for name in self.hidden):
            return None
        whole = self._decide(call)
        # A delta that was held back goes out now, as part of the whole.
        self_contained = delta.get("id") and string(mapping(delta.get("function")).get("name")) == call.name
        return {**delta, "index": call.position} if whole and self_contained else whole

    def _decide(self, call: StreamedCall) -> Json | None:
        call.hidden = call.name in self.hidden
        if call.hidden:
            self.has_hidden_call = True
            return None
        call.position = len(self.client_call_ids)
        self.client_call_ids.append(call.id)
        return {"index": call.position, **call.whole()}

    def _release_undecided(self) -> bytes:
        undecided = [call for call in self._message.calls if call.hidden is None]
        calls = list(filter(None, map(self._decide, undecided)))
        choice = {"index": 0, "delta": {"tool_calls": calls}, "finish_reason": None}
        return self._chunk({"object": "chat.completion.chunk"}, choice) if calls else b""

    def _chunk(self, chunk: Json, choice: Json) -> bytes:
        if not choice["delta"]:
            return b""
        return sse.encode({**chunk, **self._head, "choices": [choice]}, named=False)

    def _finish_reason(self) -> str:
        if self.client_call_ids:
            return "length" if self._finish == "length" else "tool_calls"
        return "stop" if self._finish in ("tool_calls", "") else self._finish

    def _usage_field(self) -> Json:
        usage = self._summed_usage()
        total = number(usage.get("prompt_tokens")) + self.output_tokens
        return {"usage": {**usage, "total_tokens": total}} if usage else {}
