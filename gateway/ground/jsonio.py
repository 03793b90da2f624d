"""JSON that keeps every value. orjson is fast, but rounds huge integers and rejects lone surrogates."""

import dataclasses
import json
import math
from contextlib import suppress
from typing import Any

import orjson

Json = dict[str, Any]

MAX_DEPTH = 254  # what orjson can write
_DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"000000000")
_PAST_64_BITS = b"0" * 19


class TooDeep(ValueError):
    pass


def loads(raw: bytes | str) -> Any:
    """Raises ValueError for text that is not JSON or that could not be written back the same."""
    data = encode(raw) if isinstance(raw, str) else raw
    if _PAST_64_BITS not in data.translate(_DIGITS_TO_ZERO):
        try:
            return orjson.loads(data)
        except orjson.JSONDecodeError:
            pass
    try:
        return json.loads(data, parse_float=_finite, parse_constant=_finite)
    except RecursionError:
        raise TooDeep from None


def dumps(value: Any) -> bytes:
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:
        return json.dumps(value, separators=(",", ":"), default=dataclasses.asdict).encode()


def check_depth(value: Any) -> None:
    """Raises TooDeep past MAX_DEPTH levels."""
    with suppress(orjson.JSONEncodeError):
        orjson.dumps(value)  # much quicker than the walk below
        return
    level = [value] if isinstance(value, (dict, list)) else []
    for _ in range(MAX_DEPTH):
        children = (each.values() if isinstance(each, dict) else each for each in level)
        level = [child for group in children for child in group if isinstance(child, (dict, list))]
        if not level:
            return
    raise TooDeep


def encode(text: str) -> bytes:
    """UTF-8 that also takes the half of an emoji that a client cut in two."""
    return text.encode("utf-8", "surrogatepass")


def _finite(number: str) -> float:
    if not math.isfinite(value := float(number)):
        raise ValueError(f"{number} is out of range")
    return value
