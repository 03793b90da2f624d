"""Reads JSON files that may be far larger than memory."""

import codecs
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from decimal import Decimal
from functools import partial
from itertools import islice
from typing import IO, Any

import ijson

from gateway.core.jsonio import MAX_DEPTH, MAX_VALUES
from gateway.core.reading import json_of, numbered

MAX_DOCUMENT_BYTES = 2**28  # of what is no array, and so is read whole
SAMPLED = 50  # lines or items, to tell a format by
_CHUNK_BYTES = 2**16
_LONGEST_SAMPLED = 2**22
# An escaped backslash and a whole pair are matched too, so that neither is taken for the lone half.
_ESCAPES = re.compile(rb"\\(?:\\|u[dD][89abAB]..\\u[dD][c-fC-F]..|(u[dD][89a-fA-F]..))")
_NESTING = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}

Event = tuple[str, Any]


class Unreadable(ValueError):
    """The rest of an array cannot be read."""


def is_array(start: bytes) -> bool:
    return start.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"[")


def first_lines(file: IO[bytes]) -> list[Any]:
    """Return the values of the first lines, with None for each that is no JSON or is very long."""
    lines = numbered(iter(partial(file.readline, _LONGEST_SAMPLED), b""))
    return [value_or_none(line) for _, line in islice(lines, SAMPLED)]


def value_or_none(line: bytes) -> Any:
    with suppress(ValueError):
        return json_of(line)
    return None


def read_document(file: IO[bytes]) -> Any:
    if len(data := file.read(MAX_DOCUMENT_BYTES + 1)) > MAX_DOCUMENT_BYTES:
        raise ValueError(f"a JSON document that is no array can have up to {MAX_DOCUMENT_BYTES >> 20} MiB; split it")
    return json_of(data)


def array_items(file: IO[bytes]) -> Iterator[Any]:
    """Yield the items of a JSON array one by one, or raise Unreadable with a reason that quotes none of the data."""
    try:
        events = ijson.basic_parse(ijson.from_iter(_chunks(file)))
        yield from ijson.items(ijson.parse(_bounded(events)), "item")
    except (ijson.JSONError, UnicodeDecodeError) as error:
        if "UTF8" in str(error).partition("\\n")[0].partition("\n")[0] or isinstance(error, UnicodeDecodeError):
            raise Unreadable("it is not UTF-8 text; save it as UTF-8") from None
        cause = str(error).partition("\n")[0]
        raise Unreadable("it is cut short" if "EOF" in cause else f"it is not valid JSON ({cause})") from None


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    """Yield the file's bytes with U+FFFD for half an emoji, which exports hold and the parser refuses."""
    chunk = bytearray(file.read(_CHUNK_BYTES).removeprefix(codecs.BOM_UTF8))
    while chunk:
        while b"\\" in chunk[-12:] and (more := file.read(12)):  # never end inside an escape
            chunk += more
        yield _ESCAPES.sub(lambda found: rb"\ufffd" if found[1] else found[0], bytes(chunk))
        chunk = bytearray(file.read(_CHUNK_BYTES))


def _bounded(events: Iterable[Event]) -> Iterator[Event]:
    """Pass the events on, but refuse an item that would take many times its size in memory."""
    depth = count = 0
    for event in events:
        if step := _NESTING.get(event[0]):
            depth += step
            if depth > MAX_DEPTH - 3:
                raise Unreadable("its JSON is nested too deeply")
        elif type(event[1]) is Decimal:
            event = (event[0], float(event[1]))
        if (count := count + 1 if depth > 1 else 0) > 2 * MAX_VALUES:
            raise Unreadable(f"one of its items has over {MAX_VALUES:,} values")
        yield event
