"""Reads the time that a request names: "yesterday", "last week", "上个月", "3 May 2024"."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
from numpy.typing import NDArray

from gateway.core.lifetimes import DAY

Span = tuple[date, date]  # the first day, and the day after the last

YEARS_BACK = 12  # a date with no year is that date in any of these
_EPOCH = date(1970, 1, 1)
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
_NUMBERS = ["a", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
_HAN_DIGITS = "一二三四五六七八九"

_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?\b"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_HAN_NUMBER = rf"\d{{1,2}}|[{_HAN_DIGITS}两十]{{1,3}}"
_UNIT = r"(?P<unit>day|week|month|year)"
_HAN_UNIT = r"个?(?P<unit>天|周|週|星期|礼拜|月|年)"
_UNITS = {
    "天": "day",
    "周": "week",
    "週": "week",
    "星期": "week",
    "礼拜": "week",
    "月": "month",
    "年": "year",
}
_NAMED = {
    ("day", 2): r"\bday before yesterday\b|前天|一昨日",
    ("day", 1): r"\b(?:yesterday|last night|gestern|ayer|ontem|вчера)\b|昨天|昨晚|昨日|어제",
    ("day", 0): r"\b(?:earlier today|today|this morning)\b|今天|今早",
    ("week", 1): r"\blast week(?:end)?\b|上个?(?:周|星期|礼拜)|先週|지난 ?주",
    ("week", 0): r"\bthis week\b|本周|这个?(?:周|星期)",
    ("month", 1): r"\blast month\b|上个?月|先月|지난 ?달",
    ("month", 0): r"\bthis month\b|本月|这个月",
    ("year", 1): r"\blast year\b|去年",
}


@dataclass(frozen=True)
class Period:
    typed: str
    edges: tuple[float, ...]  # the start and end of each span, ascending
    is_current: bool

    def holds(self, times: NDArray[np.float64]) -> NDArray[np.bool_]:
        return (np.searchsorted(self.edges, times, side="right") & 1).astype(np.bool_)


def find_period(text: str, now: float, utc_offset: float) -> Period | None:
    lowered = text.lower()
    if not _HINT.search(lowered):
        return None
    today = _EPOCH + timedelta(days=(now + utc_offset) // DAY)
    for pattern, read in _READERS:
        if (match := pattern.search(lowered)) and (spans := read(match.groupdict(), today)):
            edges = ((day - _EPOCH).days * DAY - utc_offset for span in spans for day in span)
            return Period(match[0], tuple(edges), is_current=len(spans) == 1 and spans[0][0] <= today < spans[0][1])
    return None


def _number(text: str) -> int:
    if text.isdigit():
        return int(text)
    if text.isascii():
        return _NUMBERS.index(text) + 1 if text in _NUMBERS else 1
    tens, ten, ones = text.replace("两", "二").rpartition("十")
    return (10 * (_HAN_DIGITS.find(tens) + 1) if ten else 0) + (_HAN_DIGITS.find(ones) + 1 if ones else 0)


def _month_start(year: int, month: int) -> date:
    return date(year + (month - 1) // 12, (month - 1) % 12 + 1, 1)


def _calendar_span(unit: str, back: int, today: date) -> Span:
    if unit == "year":
        return date(today.year - back, 1, 1), date(today.year - back + 1, 1, 1)
    if unit == "month":
        return _month_start(today.year, today.month - back), _month_start(today.year, today.month - back + 1)
    days = 7 if unit == "week" else 1
    start = today - timedelta(days=back * days + (today.weekday() if unit == "week" else 0))
    return start, start + timedelta(days=days)


def _written(found: dict[str, str], today: date) -> list[Span]:
    years = [int(found["year"])] if found.get("year") else range(today.year - YEARS_BACK, today.year + 1)
    if not (name := found.get("month")):
        return [(date(year, 1, 1), date(year + 1, 1, 1)) for year in years]
    month = _MONTHS.index(name[:3]) + 1 if name[:3] in _MONTHS else _number(name)
    spans = []
    for year in years:
        try:
            start = date(year, month, _number(found.get("day") or "1"))
        except ValueError:
            continue
        spans.append((start, start + timedelta(days=1) if found.get("day") else _month_start(year, month + 1)))
    return spans


def _ago(found: dict[str, str], today: date) -> list[Span]:
    return [_calendar_span(_UNITS.get(found["unit"], found["unit"]), _number(found["count"]), today)]


def _weekday(found: dict[str, str], today: date) -> list[Span]:
    return [_calendar_span("day", (today.weekday() - _WEEKDAYS.index(found["name"]) - 1) % 7 + 1, today)]


Reader = Callable[[dict[str, str], date], list[Span]]


def _named(unit: str, back: int) -> Reader:
    return lambda _, today: [_calendar_span(unit, back, today)]


_PATTERNS: list[tuple[str, Reader]] = [
    (rf"(?<!\d){_YEAR}[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)(?!\d)", _written),
    (rf"\b{_DAY} (?:of )?{_MONTH}(?:,? ?{_YEAR})?", _written),
    (rf"\b{_MONTH}\.? {_DAY}(?:,? ?{_YEAR})?", _written),
    (rf"\b{_MONTH},? (?:of )?{_YEAR}", _written),
    (rf"\b(?:in|during|last|of|early|late) {_MONTH}", _written),
    (rf"(?:{_YEAR}[年년] ?)?(?P<month>{_HAN_NUMBER})[月월] ?(?:(?P<day>{_HAN_NUMBER})[日号일])?", _written),
    (rf"\b(?P<count>\d\d?|one|{'|'.join(_NUMBERS)}) {_UNIT}s? ago\b", _ago),
    (rf"(?P<count>{_HAN_NUMBER}){_HAN_UNIT}前", _ago),
    (rf"\b(?:last|on) (?P<name>{'|'.join(_WEEKDAYS)})\b", _weekday),
    *((pattern, _named(*when)) for when, pattern in _NAMED.items()),
    (rf"\b(?:in|during) {_YEAR}\b", _written),
    (rf"{_YEAR}年", _written),
]
_READERS = [(re.compile(pattern), read) for pattern, read in _PATTERNS]
# One quick pass spares most requests the twenty above.
_HINT = re.compile(rf"[\d\u0400-\uffff]|day|\b(?:last|this|ago|gestern|ayer|ontem|{'|'.join(_MONTHS)})")
