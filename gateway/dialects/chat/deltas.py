"""Rebuilds a Chat message from its deltas, keeping the fields that only some providers send."""

from dataclasses import dataclass, field
from typing import Any

from gateway.core import jsonio
from gateway.core.jsonio import Json
from gateway.core.records import new_id
from gateway.dialects.base import mapping, objects, parse_object, string
from gateway.dialects.reply import Call

_GROWING_TEXT = ("text", "summary", "thinking", "signature")  # within one reasoning block


@dataclass(slots=True)
class StreamedCall:
    id: str
    id_is_made_up: bool
    name: str = ""
    pieces: list[str] = field(default_factory=list)  # of the arguments
    others: Json = field(default_factory=dict)  # such as Gemini's thought signature
    hidden: bool | None = None  # None while its name may still become a memory tool's
    position: int = 0  # among the client's calls

    @property
    def is_function(self) -> bool:
        return bool(self.others.get("type", "function") == "function")

    def add(self, delta: Json) -> None:
        if custom := mapping(delta.get("custom")):
            earlier = mapping(self.others.get("custom"))
            delta = {
                **delta,
                "custom": {**earlier, **custom, "input": string(earlier.get("input")) + string(custom.get("input"))},
            }
        function = mapping(delta.get("function"))
        if (name := string(function.get("name"))) != self.name:  # some repeat it in every delta
            self.name += name
        if arguments := function.get("arguments"):
            self.pieces.append(arguments if isinstance(arguments, str) else jsonio.dumps(arguments).decode())
        self.others |= {key: value for key, value in delta.items() if key not in ("index", "id", "function") and value}

    def call(self) -> Call:
        return Call(self.id, self.name, "".join(self.pieces))

    def whole(self, *, for_history: bool = False) -> Json:
        if not self.is_function:
            return {"id": self.id, **self.others}
        arguments = "".join(self.pieces)
        if for_history and parse_object(arguments) is None:
            arguments = "{}"  # servers that parse the history reject anything else
        return {
            "id": self.id,
            "type": "function",
            "function": {"name": self.name, "arguments": arguments},
            **self.others,
        }


class StreamedMessage:
    def __init__(self) -> None:
        self.calls: list[StreamedCall] = []
        self._by_index: dict[int, StreamedCall] = {}
        self._texts: dict[str, list[str]] = {}
        self._others: Json = {}

    def add(self, delta: Json) -> None:
        for key, value in delta.items():
            if value is None or key in ("role", "tool_calls", "channel"):  # Groq sends a `channel`, and refuses it
                continue
            if isinstance(value, str):
                self._texts.setdefault(key, []).append(value)
            elif isinstance(value, list):
                for block in value:
                    _extend(self._others.setdefault(key, []), block)
            else:
                self._others[key] = {**mapping(self._others.get(key)), **value} if isinstance(value, dict) else value

    def add_call(self, delta: Json) -> StreamedCall:
        """Add a delta to its call: by id, else index, else the last. Providers omit either, or repeat an index."""
        id, index = string(delta.get("id")), delta.get("index")
        if id:
            call = next((each for each in self.calls if each.id == id), None)
        elif isinstance(index, int):
            call = self._by_index.get(index)
        else:
            starts_anew = mapping(delta.get("function")).get("name") and self.calls and self.calls[-1].pieces
            call = self.calls[-1] if self.calls and not starts_anew else None
        if call is None:
            self.calls.append(call := StreamedCall(id or new_id("call"), not id))
        if isinstance(index, int):
            self._by_index[index] = call
        call.add(delta)
        return call

    def whole(self) -> Json:
        message: Json = {"role": "assistant", "content": None, **self._others}
        message |= {key: "".join(pieces) for key, pieces in self._texts.items()}
        if self.calls:
            message["tool_calls"] = [call.whole(for_history=bool(call.hidden)) for call in self.calls]
        return message


def _extend(blocks: list[Any], block: Any) -> None:
    """Append a block, or join it to the last one if both are pieces of one reasoning block."""
    last = blocks[-1] if objects(blocks[-1:]) and isinstance(block, dict) else None
    same = last is not None and all(last.get(key) == block.get(key) for key in ("index", "type"))
    if last is None or not same or last.get("signature") or not any(key in block for key in _GROWING_TEXT):
        blocks.append(block)
        return
    grown = {key: string(last.get(key)) + string(block.get(key)) for key in _GROWING_TEXT if block.get(key)}
    blocks[-1] = {**block, **{key: value for key, value in last.items() if value}, **grown}
