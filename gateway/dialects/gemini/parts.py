"""Reading Gemini's JSON, in which a key may be in snake_case, and a list of one may be the item alone."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from gateway.core.jsonio import Json
from gateway.dialects.base import mapping, objects, string


@cache
def _snake_case(key: str) -> str:
    return re.sub("(?=[A-Z])", "_", key).lower()


def spelling(value: Json, key: str) -> str:
    """Return the key as this object spells it."""
    return snake if (snake := _snake_case(key)) in value else key


def field(value: Json, key: str) -> Any:
    return value.get(spelling(value, key))


def many(value: Any) -> list[Json]:
    return [value] if isinstance(value, dict) else objects(value)


def parts_of(content: Json) -> list[Json]:
    return many(content.get("parts"))


def call_of(part: Json) -> Json:
    return mapping(field(part, "functionCall"))


def is_result(part: Json) -> bool:
    return bool(field(part, "functionResponse"))


def is_spoken(part: Json) -> bool:
    return isinstance(part.get("text"), str) and not part.get("thought")


def spoken_texts(parts: Sequence[Json]) -> list[str]:
    return [string(part["text"]) for part in parts if is_spoken(part)]
