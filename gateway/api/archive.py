"""The archive of turns, by day, by conversation and by search."""

from bisect import bisect_left
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from heapq import nlargest
from itertools import islice, takewhile
from math import inf
from operator import attrgetter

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
from gateway.memory.activity import by_conversation
from gateway.memory.lookup import MAX_LITERAL
from gateway.memory.owner_memory import OwnerMemory
from gateway.store.rows import Position

EXCERPT_CHARS = 700
OPENING_CHARS = 240
TURNS_READ_A_PAGE = 5000  # by an exact search, so that no request runs for long
_place = attrgetter("time", "id")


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


class Filters(Paged):
    since: Moment = None
    before: Moment = None
    workspace: str | None = None
    session: str | None = Field(default=None, description="One of a turn's session names, in any letter case.")

    def admits(self, turn: Turn | TurnCard) -> bool:
        in_session = self.session is None or self.session.casefold() in map(str.casefold, turn.sessions)
        in_time = (self.since or 0) <= turn.time < (inf if self.before is None else self.before)
        return in_session and in_time and self.workspace in (None, turn.workspace)


class TurnQuery(Filters):
    q: str = Field(default="", max_length=MAX_LITERAL, description="Words that a turn must all hold.")
    exact: bool = Field(
        default=False,
        description="Look for `q` as it is written, also in muted turns. A page may then be empty and have a next.",
    )


class ConversationQuery(Paged):
    id: str = Field(description="That of any of its turns.")


class Conversation(BaseModel):
    id: str = Field(description="That of its first turn.")
    started: Seconds
    time: Seconds = Field(description="Of its last turn.")
    turns: int
    sessions: tuple[str, ...]
    workspace: str
    opening: str = Field(description="The start of its first turn.")


class ConversationPage(BaseModel):
    conversations: list[Conversation]
    next_cursor: NextCursor


class TurnPage(BaseModel):
    turns: list[ArchivedTurn]
    next_cursor: NextCursor


class ConversationTurns(TurnPage):
    total: int
    place: int = Field(description="That of the turn asked for, from 1.")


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
    start = position(query.cursor) or (inf if query.before is None else query.before, "")
    words = query.q.split()
    older = takewhile(lambda turn: turn.time >= (query.since or 0), lookup.turns(owner, start))
    if not (words or query.workspace or query.session):
        found, cursor = first_page(older, query.limit)
    elif words and query.exact:
        found, cursor = _holding_text(older, query)
    else:
        found, cursor = _holding_words(owner, start, query)
    return _page(found, cursor, [query.q.strip(), *words] if words else [])


def conversations(call: Call, query: Filters) -> ConversationPage:
    """The conversations with a turn that passes the filters, the one that went on last first."""
    start = position(query.cursor) or (inf, "")
    older = (cards for cards in _conversations(call.owner) if _place(cards[-1]) < start)
    found = list(islice((cards for cards in older if any(map(query.admits, cards))), query.limit + 1))
    first_turns = call.owner.turns(cards[0].id for cards in found)
    shown = [
        Conversation(
            id=first.id,
            started=first.time,
            time=cards[-1].time,
            turns=len(cards),
            sessions=first.sessions,
            workspace=first.workspace,
            opening=excerpt(first.words or first.reply, (), OPENING_CHARS),
        )
        for cards in found[: query.limit]
        if (first := first_turns.get(cards[0].id))
    ]
    return ConversationPage(
        conversations=shown, next_cursor=cursor_after(found[-2][-1]) if len(found) > query.limit else None
    )


def conversation(call: Call, query: ConversationQuery) -> ConversationTurns:
    """The turns of one conversation, the oldest first. None if no turn has that id."""
    cards = next((cards for cards in _conversations(call.owner) if any(each.id == query.id for each in cards)), [])
    start = position(query.cursor) or (-inf, "")
    page = _page(*_read(call.owner, [each.id for each in cards if _place(each) > start], query.limit), [])
    place = next((at for at, each in enumerate(cards, start=1) if each.id == query.id), 0)
    return ConversationTurns(**dict(page), total=len(cards), place=place)


def _conversations(owner: OwnerMemory) -> Iterator[list[TurnCard]]:
    return by_conversation(sorted(lookup.turn_cards(owner), key=_place, reverse=True))


def _read(owner: OwnerMemory, ids: list[str], limit: int) -> tuple[list[Turn], str | None]:
    stored = owner.turns(ids[: limit + 1])
    return first_page((stored[id] for id in ids if id in stored), limit)


def _page(found: list[Turn], cursor: str | None, wanted: list[str]) -> TurnPage:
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
    return _read(owner, ids, query.limit)
