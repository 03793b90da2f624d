"""The archive of turns, by day and by search."""

from bisect import bisect_left
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from heapq import nlargest
from itertools import islice, takewhile

from pydantic import BaseModel, Field

from gateway.api.http import Call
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
from gateway.core.records import Turn, TurnCard
from gateway.core.times import parse_zone
from gateway.memory import lookup
from gateway.memory.lookup import MAX_LITERAL
from gateway.memory.owner_memory import OwnerMemory
from gateway.store.rows import Position

EXCERPT_CHARS = 700
TURNS_READ_A_PAGE = 5000  # by an exact search, so that no request runs for long


class DayQuery(Strict):
    zone: str | None = Field(
        default=None, max_length=64, description="Such as Asia/Tokyo or +08:00. Default: the server's."
    )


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
    workspace: str | None = None
    session: str | None = Field(default=None, description="One of a turn's session names, in any letter case.")

    def admits(self, turn: Turn | TurnCard) -> bool:
        in_session = self.session is None or self.session.casefold() in map(str.casefold, turn.sessions)
        return in_session and self.workspace in (None, turn.workspace) and turn.time >= (self.since or 0)


class TurnPage(BaseModel):
    turns: list[ArchivedTurn]
    next_cursor: NextCursor


def days(call: Call, query: DayQuery) -> Days:
    """The days that have turns, with how many."""
    zone = parse_zone(query.zone) if query.zone else None
    times = sorted(card.time for card in lookup.turn_cards(call.owner))
    found, start = [], 0
    while start < len(times):
        day = datetime.fromtimestamp(times[start], zone).date()
        since, before = (datetime.combine(each, time(), zone).timestamp() for each in (day, day + timedelta(days=1)))
        end = bisect_left(times, before, start + 1)
        found.append(Day(day=day.isoformat(), turns=end - start, since=max(0, since), before=before))
        start = end
    return Days(days=found[::-1], total=len(times))


def turns(call: Call, query: TurnQuery) -> TurnPage:
    """Archived turns, the newest first."""
    owner = call.owner
    start = position(query.cursor) or (float("inf") if query.before is None else query.before, "")
    words = query.q.split()
    older = takewhile(lambda turn: turn.time >= (query.since or 0), lookup.turns(owner, start))
    if not (words or query.workspace or query.session):
        found, cursor = first_page(older, query.limit)
    elif words and query.exact:
        found, cursor = _holding_text(older, query)
    else:
        found, cursor = _holding_words(owner, start, query)
    wanted = [query.q.strip(), *words] if words else []
    shown = (
        ArchivedTurn.of(turn, excerpt(turn.words, wanted, EXCERPT_CHARS), excerpt(turn.reply, wanted, EXCERPT_CHARS))
        for turn in found
    )
    return TurnPage(turns=list(shown), next_cursor=cursor)


def _holding_text(rows: Iterator[Turn], query: TurnQuery) -> tuple[list[Turn], str | None]:
    found, last = [], None
    for last in islice(rows, TURNS_READ_A_PAGE):
        found += [sighting.turn for sighting in lookup.trace([last], query.q) if query.admits(last)]
        if len(found) == query.limit:
            break
    return found, cursor_after(last) if last and next(rows, None) else None


def _holding_words(owner: OwnerMemory, start: Position, query: TurnQuery) -> tuple[list[Turn], str | None]:
    cards = lookup.turn_cards(owner, query.q.strip() or None)
    places = ((card.time, card.id) for card in cards if query.admits(card))
    ids = [id for _, id in nlargest(query.limit + 1, (place for place in places if place < start))]
    stored = owner.turns(ids)
    return first_page((stored[id] for id in ids if id in stored), query.limit)
