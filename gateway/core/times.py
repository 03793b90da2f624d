"""Reads dates, time zones and durations in any clear spelling, and writes dates."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

from dateutil import parser

from gateway.core.errors import BadInput

LAST_MOMENT = datetime(9999, 1, 1, tzinfo=UTC).timestamp()
_MILLISECONDS_FROM = 1e11  # as seconds this is the year 5138, as milliseconds 1973
_LONGEST_DATE = 60
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800, "mo": 30 * 86_400, "y": 365 * 86_400}
_DURATION = re.compile(r"(\d{1,9}(?:\.\d{1,9})?) ?([a-z]{1,2})")
_YEAR_FIRST = re.compile(r"^(\d{4})[-/.年](\d{1,2})[-/.月](\d{1,2})日?")
_OFFSET = re.compile(r"(?:UTC|GMT)?([+-])(\d{1,2})(?::?(\d\d))?")
# dateutil fills in what a text leaves out, so what differs under these two was not in the text.
_DEFAULTS = (datetime.fromisoformat("2000-01-01T00:00"), datetime.fromisoformat("2004-03-03T01:00"))


class _Ambiguous(ValueError):
    pass


def parse_duration(text: str) -> float:
    """Return the seconds in `12h`, `3d`, `2w`, `6mo` or `1y`."""
    found = _DURATION.fullmatch(text.strip().lower())
    if not found or found[2] not in _SECONDS or not float(found[1]):
        raise ValueError(f"{text!r} is not a duration; write a number and one of s, m, h, d, w, mo, y")
    return float(found[1]) * _SECONDS[found[2]]


def parse_moment(value: Any, zone: tzinfo | None = None, *, end_of_day: bool = False) -> float:
    """Return the epoch seconds of a date, a time, or a number of seconds or milliseconds.

    A time that names no zone is in `zone`, or else local. With `end_of_day`, a bare date means its last moment.
    """
    cause = "is not a date"
    try:
        if not isinstance(value, str) or (value.strip().replace(".", "", 1).isdecimal() and len(value.strip()) > 8):
            seconds = float(value) / (1000 if float(value) >= _MILLISECONDS_FROM else 1)
        else:
            moment, has_clock = _parse_text(value)
            moment += timedelta(days=end_of_day and not has_clock)
            seconds = moment.replace(tzinfo=moment.tzinfo or zone).timestamp()
        if 0 <= seconds < LAST_MOMENT:
            return seconds
    except _Ambiguous:
        cause = "could be day first or month first"
    except (TypeError, ValueError, ArithmeticError, OSError):
        pass
    raise ValueError(f"{str(value)[:40]!r} {cause}; write it year first, as in 2026-12-31 or 2026-12-31T18:00Z")


def _parse_text(text: str) -> tuple[datetime, bool]:
    """Return the moment, and whether the text gave a time of day."""
    text, is_year_first = _YEAR_FIRST.subn(lambda at: f"{at[1]}-{at[2]:0>2}-{at[3]:0>2}", text.strip().upper())
    with suppress(ValueError):
        return datetime.fromisoformat(date.fromisoformat(text).isoformat()), False
    with suppress(ValueError):
        return datetime.fromisoformat(text), True
    if len(text) > _LONGEST_DATE:
        raise ValueError
    text = re.sub(r"(UTC|GMT) ?(?=[+-]\d)", "", text)  # dateutil would read GMT+3 as three hours behind
    first, second = (parser.parse(text, default=each, tzinfos=_known_offset) for each in _DEFAULTS)
    if first.date() != second.date() or str(first.year) not in text:
        raise ValueError
    if (
        not is_year_first
        and parser.parse(text, default=_DEFAULTS[0], dayfirst=True, ignoretz=True).date() != first.date()
    ):
        raise _Ambiguous
    return first, first == second


def _known_offset(name: str | None, offset: int | None) -> Any:
    """Refuse zone names such as CST, which mean several zones and which dateutil would ignore."""
    if name not in (None, "UTC", "GMT"):
        raise ValueError
    return offset


def parse_zone(name: str) -> tzinfo | None:
    try:
        if offset := _OFFSET.fullmatch(name.strip().upper()):
            return datetime.strptime(f"{offset[1]}{offset[2]:0>2}{offset[3] or '00'}", "%z").tzinfo
        return ZoneInfo("UTC" if name.upper() == "UTC" else name.strip())
    except (ValueError, KeyError, OSError):
        raise BadInput(f"{name!r} is not a time zone. Write one like Asia/Shanghai, UTC or +08:00.") from None


def local_day(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).astimezone().date().isoformat()


def local_minute(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).astimezone().strftime("%Y-%m-%d %H:%M")


def iso_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
