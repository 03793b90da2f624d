"""The archive of turns, by day and by search."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from datetime import datetime, time, timedelta, tzinfo
from heapq import nlargest
from itertools import islice, takewhile
from zoneinfo import ZoneInfo

from aiohttp import web
from pydantic import BaseModel, Field

from gateway.api.access import api_owner
from gateway.api.http import from_query
from gateway.api.shapes import (
    ArchivedTurn,
    Moment,
    NextCursor,
    Paged,
    Seconds,
    Strict,
    cursor_after,
    excerpt,
    first_page,
    position,
)
from gateway.core.errors import BadInput
from gateway.core.records import Turn
from gateway.memory.lookup import MAX_LITERAL
from gateway.memory.owner_memory import OwnerMemory
from gateway.store.rows import Position, Reader
from gateway.store.tables import TURNS

EXCERPT_CHARS = 700
TURNS_READ_A_PAGE = 5000  # by an exact search, so that no request runs for long


class DayQuery(Strict):
    zone: str | None = Field(default=None, max_length=64, description="Such as Asia/Tokyo. Default: the server's.")


class Day(BaseModel):
    day: str
    turns: int
    since: Seconds
    before: Seconds


class Days(BaseModel):
    days: list[Day] = Field(description="The newest first.")
    total: int


class TurnQuery(Paged):
    q: str = Field(default="", max_length=MAX_LITERAL, description="Words that a turn must all hold.")
    exact: bool = Field(
        default=False,
        description="Look for `q` as it is written, also in muted turns. A page may then be empty and have a next.",
    )
    since: Moment = None
    before: Moment = None


class TurnPage(BaseModel):
    turns: list[ArchivedTurn]
    next_cursor: NextCursor


def days(request: web.Request, body: bytes) -> Days:
    """The days that have turns, with how many."""
    owner, zone = api_owner(request), _zone(from_query(request, DayQuery).zone)
    with owner.reading() as reader, owner.searching(reader) as cache:
        cards = list(cache.cards.values())
    times = sorted(card.time for card in cards)
    found, start = [], 0
    while start < len(times):
        day = datetime.fromtimestamp(times[start], zone).date()
        since, before = (datetime.combine(each, time(), zone).timestamp() for each in (day, day + timedelta(days=1)))
        end = bisect_left(times, before, start + 1)
        found.append(Day(day=day.isoformat(), turns=end - start, since=max(0, since), before=before))
        start = end
    return Days(days=found[::-1], total=len(times))


def turns(request: web.Request, body: bytes) -> TurnPage:
    """Archived turns, the newest first."""
    owner, query = api_owner(request), from_query(request, TurnQuery)
    start = position(query.cursor) or (float("inf") if query.before is None else query.before, "")
    words = query.q.split()
    with owner.reading() as reader:
        if not words:
            found, cursor = first_page(_older(reader, start, query, page=query.limit + 1), query.limit)
        elif query.exact:
            found, cursor = _holding_text(_older(reader, start, query, page=500), words, query.limit)
        else:
            found, cursor = _holding_words(owner, reader, start, query)
    wanted = [query.q.strip(), *words] if words else []
    shown = (
        ArchivedTurn.of(turn, excerpt(turn.words, wanted, EXCERPT_CHARS), excerpt(turn.reply, wanted, EXCERPT_CHARS))
        for turn in found
    )
    return TurnPage(turns=list(shown), next_cursor=cursor)


def _older(reader: Reader, start: Position, query: TurnQuery, page: int) -> Iterator[Turn]:
    rows = reader.scan(TURNS, newest_first=True, after=start, page=page)
    return takewhile(lambda turn: turn.time >= (query.since or 0), rows)


def _holding_text(rows: Iterator[Turn], words: list[str], limit: int) -> tuple[list[Turn], str | None]:
    pattern = re.compile(r"\s+".join(map(re.escape, words)), re.IGNORECASE)
    found, last = [], None
    for last in islice(rows, TURNS_READ_A_PAGE):
        if pattern.search(last.words) or pattern.search(last.reply):
            found.append(last)
            if len(found) == limit:
                break
    return found, cursor_after(last) if last and next(rows, None) else None


def _holding_words(
    owner: OwnerMemory, reader: Reader, start: Position, query: TurnQuery
) -> tuple[list[Turn], str | None]:
    with owner.searching(reader) as cache:
        cards = [cache.cards[id] for id in cache.index.turns_sharing(query.q, share=1)]
    places = ((card.time, card.id) for card in cards if card.time >= (query.since or 0))
    ids = [id for _, id in nlargest(query.limit + 1, (place for place in places if place < start))]
    stored = reader.get_many(TURNS, ids)
    return first_page((stored[id] for id in ids if id in stored), query.limit)


def _zone(name: str | None) -> tzinfo | None:
    try:
        return ZoneInfo(name) if name else None
    except (KeyError, ValueError, OSError):
        raise BadInput(f"zone: {name!r} is not a time zone that this server knows") from None
