"""Reading files as people save them: lines of JSON, keys in any case, dates in any clear spelling."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime, tzinfo
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ValidationError

from gateway.core import jsonio
from gateway.core.errors import BadInput
from gateway.core.validation import describe, parse_moment

Model = TypeVar("Model", bound=BaseModel)

_MILLISECONDS_FROM = 1e11  # as seconds this is the year 5138, as milliseconds 1973
_OFFSET = re.compile(r"(?:UTC|GMT)?([+-])(\d{1,2})(?::?(\d\d))?")
_DAYS: tuple[str, ...] = (
    "%d %b %Y",
    "%d %B %Y",
    "%b %d %Y",
    "%B %d %Y",
    "%a %d %b %Y",
    "%d-%b-%Y",
    "%Y年%m月%d日",
    "%Y-%m-%d",
)
_DAYS += ("%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y")
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p", " %H:%M:%S %z", " %H:%M %z")


def text_of(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line} is not UTF-8 text; save the file as UTF-8") from None


def numbered(lines: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
    """The lines that are not blank, with their numbers in the file."""
    for number, line in enumerate(lines, start=1):
        if text := line.removeprefix(b"\xef\xbb\xbf").strip():
            yield number, text


def json_of(data: bytes) -> Any:
    """Raises ValueError with a reason that quotes nothing, as do the functions below."""
    try:
        value = jsonio.loads(data.decode("utf-8-sig"))
        jsonio.check_depth([[[value]]])  # leaves room for the record that will hold it
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8 text; save the file as UTF-8") from None
    except jsonio.TooDeep:
        raise ValueError("its JSON is nested too deeply") from None
    except ValueError as error:
        raise ValueError(f"it is not valid JSON ({str(error).replace('line 1 column', 'column')})") from None
    return value


def validated(model: type[Model], value: Any) -> Model:
    if not isinstance(value, dict):
        raise ValueError("it is not a JSON object")
    names = {(field.alias or name).lower(): field.alias or name for name, field in model.model_fields.items()}
    try:
        return model.model_validate({names.get(key.strip().lower(), key): each for key, each in value.items()})
    except ValidationError as error:
        raise ValueError(describe(error)) from None


def moment_of(value: str | float, zone: tzinfo | None = None, *, end_of_day: bool = False) -> float:
    """Epoch seconds. A date that names no zone is in `zone`, or else in this machine's."""
    with suppress(ValueError, OverflowError):
        if float(value) >= _MILLISECONDS_FROM:
            value = float(value) / 1000
    if not isinstance(value, str):
        return parse_moment(value)
    text = re.sub(r" ?(UTC|GMT)$", "+00:00", value.strip().upper())
    with suppress(ValueError):
        return parse_moment(text, end_of_day=end_of_day, zone=zone)
    readings = set(_readings(" ".join(re.sub(r"(?=\+\d\d:\d\d$)|,", " ", text).split())))
    if len(readings) > 1:
        raise ValueError(f"{value!r} could be day first or month first; write it year first, as in 2026-12-31")
    return parse_moment(readings.pop() if readings else value[:40], end_of_day=end_of_day, zone=zone)


def _readings(text: str) -> Iterator[str]:
    for day in _DAYS:
        for clock in _CLOCKS[1:] if ":" in text else _CLOCKS[:1]:
            with suppress(ValueError):
                moment = datetime.strptime(text, day + clock)  # noqa: DTZ007 - the caller gives the zone
                yield moment.isoformat() if clock else moment.date().isoformat()


def zone_named(name: str) -> tzinfo | None:
    try:
        if offset := _OFFSET.fullmatch(name.strip().upper()):
            return datetime.strptime(f"{offset[1]}{offset[2]:0>2}{offset[3] or '00'}", "%z").tzinfo
        return ZoneInfo("UTC" if name.upper() == "UTC" else name.strip())
    except (ValueError, KeyError, OSError):
        raise BadInput(f"{name!r} is not a time zone. Write one like Asia/Shanghai, UTC or +08:00.") from None
