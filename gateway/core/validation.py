"""Small pieces shared by the pydantic models at every edge."""

import re
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Annotated, Any

from pydantic import BeforeValidator, ValidationError

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_SECONDS |= {"mo": 30 * 86_400, "y": 365 * 86_400}
_DURATION = re.compile(r"(\d{1,9}(?:\.\d{1,9})?) ?([a-z]{1,2})")
_YEAR_FIRST = re.compile(r"^(\d{4})[-/.](\d{1,2})[-/.](\d{1,2})")
_LAST_MOMENT = datetime(9999, 1, 1, tzinfo=UTC).timestamp()

AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
Words = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


def describe(error: ValidationError) -> str:
    """Each problem with its place. The values stay out, since one may be a secret."""
    problems = []
    for each in error.errors():
        place = ".".join(map(str, each["loc"]))
        message = "unknown key" if each["type"] == "extra_forbidden" else each["msg"]
        message = message.removeprefix("Value error, ")
        problems.append(f"{place}: {message}" if place else message)
    return "; ".join(problems)


def parse_duration(text: str) -> float:
    """Seconds in `12h`, `3d`, `2w`, `6mo` or `1y`."""
    found = _DURATION.fullmatch(text.strip().lower())
    if not found or found[2] not in _SECONDS or not float(found[1]):
        raise ValueError(f"{text!r} is not a duration; write a number and one of s, m, h, d, w, mo, y")
    return float(found[1]) * _SECONDS[found[2]]


def parse_moment(value: Any, *, end_of_day: bool = False, zone: tzinfo | None = None) -> float:
    """Epoch seconds of a number, or of a year-first date or time: in its own zone, else `zone`, else local."""
    try:
        if not isinstance(value, str) or (value.replace(".", "", 1).isdecimal() and len(value) > 8):
            seconds = float(value)
        else:
            text = _YEAR_FIRST.sub(lambda at: f"{at[1]}-{at[2]:0>2}-{at[3]:0>2}", value.strip().upper())
            moment = datetime.fromisoformat(text)
            if end_of_day and len(text) <= len("2026-01-01"):
                moment = datetime.combine(date.fromisoformat(text) + timedelta(days=1), time())
            seconds = moment.replace(tzinfo=moment.tzinfo or zone).timestamp()
        if 0 <= seconds < _LAST_MOMENT:
            return seconds
    except (TypeError, ValueError, OverflowError, OSError):
        pass
    raise ValueError(f"{value!r} is not a date; write it year first, as in 2026-12-31 or 2026-12-31T18:00Z")


def local_day(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).astimezone().date().isoformat()


def iso_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
