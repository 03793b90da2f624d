"""Server-sent events, framed on bytes so that a chunk may end anywhere, even inside a character."""

import re
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from gateway.core import jsonio
from gateway.core.jsonio import Json

MAX_EVENT_BYTES = 64 * 1024 * 1024
_BLANK_LINE = re.compile(rb"(?:\r\n|\r(?!\n)|\n){2}")
_BOM = b"\xef\xbb\xbf"


class BrokenReply(Exception):
    """The provider's reply stopped short, or is not what its dialect defines."""


class Event(NamedTuple):
    raw: bytes  # exactly as it came, with its blank line
    data: bytes


class Framer:
    ending = b"\n\n"  # of an event

    def __init__(self) -> None:
        self._unfinished = bytearray()

    def split(self, chunk: bytes) -> bytes:
        """Return the bytes up to the end of the last whole event so far. The rest waits for the next chunk."""
        pending = self._unfinished
        if not pending and chunk.endswith(self.ending):  # as nearly always
            return chunk
        start = max(0, len(pending) - 3)
        pending += chunk
        whole = bytes(pending[: self._end_of_whole(start)])
        del pending[: len(whole)]
        if len(pending) > MAX_EVENT_BYTES:
            raise BrokenReply(f"one event is over {MAX_EVENT_BYTES >> 20} MiB")
        return whole

    def events(self, chunk: bytes) -> list[Event]:
        """Return the events that this chunk completes."""
        return self._parse(self.split(chunk))

    def last_events(self) -> list[Event]:
        """Return a last event whose ending the server left out. Half an event is dropped."""
        whole = (event for event in self._parse(self.rest()) if _is_whole(event.data))
        return [event._replace(raw=event.raw.rstrip() + self.ending) for event in whole]

    def rest(self) -> bytes:
        """Return what the stream ended on without a blank line."""
        rest = bytes(self._unfinished)
        self._unfinished.clear()
        return rest

    def _end_of_whole(self, start: int) -> int:
        """Return where the last whole event ends, or 0. None ends before `start`."""
        pending = self._unfinished
        if pending.find(b"\r", start) < 0:
            return end + 2 if (end := pending.rfind(b"\n\n", start)) >= 0 else 0
        # After CRLF and a CR, the LF is still to come, and belongs to this event.
        stop = len(pending) - pending.endswith(b"\r\n\r")
        return max((blank.end() for blank in _BLANK_LINE.finditer(pending, start, stop)), default=0)

    def _parse(self, framed: bytes) -> list[Event]:
        return events(framed)


def events(framed: bytes) -> list[Event]:
    """The events in what `Framer` gave."""
    if b"\r" in framed:
        ends = [0, *(blank.end() for blank in _BLANK_LINE.finditer(framed)), len(framed)]
        raws = [framed[start:end] for start, end in pairwise(ends)]
    else:
        *whole, rest = framed.split(b"\n\n")
        raws = [*(each + b"\n\n" for each in whole), rest]
    return [Event(raw, _data(raw)) for raw in raws if raw]


def _is_whole(data: bytes) -> bool:
    with suppress(ValueError):
        return isinstance(jsonio.loads(data), dict)
    return data.strip() == b"[DONE]"


def _data(raw: bytes) -> bytes:
    lines = raw.removeprefix(_BOM).splitlines()  # on bytes, only CR, LF and CRLF end a line
    return b"\n".join([line[5:].removeprefix(b" ") for line in lines if line.startswith(b"data:")])


def encode(payload: Json, *, named: bool) -> bytes:
    name = b"event: %b\n" % jsonio.encode(str(payload["type"]).partition("\n")[0]) if named else b""
    return b"%bdata: %b\n\n" % (name, one_line(payload))


def one_line(payload: Json) -> bytes:
    """Encode JSON without the Unicode line breaks at which Gemini's and Ollama's clients split a stream."""
    data = jsonio.dumps(payload)
    for mark in () if data.isascii() else "\x85\u2028\u2029":
        data = data.replace(mark.encode(), b"\\u%04x" % ord(mark))
    return data
