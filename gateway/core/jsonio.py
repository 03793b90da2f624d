"""JSON that keeps every value.

msgspec reads, because orjson would round a huge integer without a word. orjson writes, several times as fast.
What either refuses, such as a lone surrogate, goes to the standard library.
"""

import dataclasses
import json
import math
from typing import Any

import msgspec
import orjson

Json = dict[str, Any]

MAX_DEPTH = 254  # what orjson can write
MAX_VALUES = 2_000_000  # far past any model's context window
_SKIMMER = msgspec.json.Decoder(dict[str, msgspec.Raw])


class TooDeep(ValueError):
    pass


def loads(raw: bytes | str) -> Any:
    """Raises ValueError for text that is not JSON or that could not be written back the same."""
    data = encode(raw) if isinstance(raw, str) else raw
    try:
        try:
            return msgspec.json.decode(data)
        except (msgspec.DecodeError, UnicodeDecodeError):
            return json.loads(data, parse_float=_finite, parse_constant=_finite)
    except RecursionError:
        raise TooDeep from None


def top_level_keys(raw: bytes) -> list[str] | None:
    """Return an object's keys without parsing its values, or None if it takes `loads` to tell."""
    try:
        return list(_SKIMMER.decode(raw))
    except (ValueError, RecursionError):
        return None


def has_too_many_values(raw: bytes) -> bool:
    """Return whether parsing could take many times the text's size, as millions of empty objects do."""
    return len(raw) > MAX_VALUES and sum(map(raw.count, (b"{", b"[", b","))) > MAX_VALUES


def dumps(value: Any) -> bytes:
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:
        return json.dumps(value, separators=(",", ":"), default=dataclasses.asdict).encode()


def check_depth(value: Any) -> None:
    """Raises TooDeep past MAX_DEPTH levels."""
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        containers = [each for each in level if isinstance(each, (dict, list))]
        if not containers:
            return
        level = [child for each in containers for child in (each.values() if isinstance(each, dict) else each)]
    raise TooDeep


def encode(text: str) -> bytes:
    """UTF-8 that also takes the half of an emoji that a client cut in two."""
    return text.encode("utf-8", "surrogatepass")


def _finite(number: str) -> float:
    if not math.isfinite(value := float(number)):
        raise ValueError(f"{number} is out of range")
    return value
