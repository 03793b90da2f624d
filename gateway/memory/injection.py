"""Builds the memory block for a request, from whatever is not yet in its conversation."""

import time
from collections.abc import Iterable, Sequence
from collections.abc import Set as AbstractSet
from dataclasses import dataclass, field, replace
from functools import partial

from gateway.core.lifetimes import day_number, is_valid, weight
from gateway.core.records import SCOPES, Memory, Mention, Placement, ReplayRecord, Turn, View
from gateway.core.settings import RecallSettings, Settings
from gateway.memory.caches import SearchCache, newest_version
from gateway.memory.cards import update_memory
from gateway.memory.consolidation import has_backlog, was_reminded_today
from gateway.memory.meaning.finder import Seek
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.write.scan import screened
from gateway.recall import render, resume, standing
from gateway.recall.amendments import amendments
from gateway.recall.exchanges import Exchanges
from gateway.recall.fixes import earlier_fix
from gateway.recall.hits import Item, Picked, Quote
from gateway.recall.query import searches
from gateway.recall.query.query import Query
from gateway.recall.query.searches import Search
from gateway.recall.retrieval import find_hits, open_exchanges, pick_items
from gateway.recall.standing import StandingLine
from gateway.recall.text import cues
from gateway.recall.text.terms import digest_of
from gateway.store.rows import Reader, Writer
from gateway.store.tables import TURNS

RECENT_PER_SCOPE = 4
_TOOLS_WITH_IDS = ("memory_correct", "memory_forget", "memory_recall")


@dataclass(frozen=True, slots=True, kw_only=True)
class AlreadyShown:
    """What the conversation holds already."""

    shown: Sequence[Sequence[str]] = ()  # for each earlier request: ids of memories, turns and standing statements
    noticed: AbstractSet[str] = frozenset()
    reminded: bool = False
    turns: AbstractSet[str] = frozenset()  # its own turns' ids
    texts: Sequence[str] = ()
    previous_words: str = ""
    tools: Sequence[str] = ()
    conversation: str = ""  # its id
    is_first: bool = True  # nothing has been said in it yet
    is_compacted: bool = False

    def ids(self) -> set[str]:
        """Return all that was shown, without the turns of which only a standing statement was."""
        return {id for ids in self.shown for id in set(ids) - {each.partition(".")[0] for each in ids if "." in each}}


@dataclass(frozen=True, slots=True, kw_only=True)
class Injection:
    """The memory block, and what it holds."""

    block: str = ""
    placement: Placement = "before-words"
    profile: tuple[str, ...] = ()  # ids of the pinned memories, and of the turns whose statements stand
    picked: Picked = field(default_factory=Picked)
    shown: tuple[str, ...] = ()
    noticed: tuple[str, ...] = ()
    reminded: bool = False

    @classmethod
    def replayed(cls, record: ReplayRecord) -> "Injection":
        """Rebuild the one that an earlier try of the same request was given."""
        same = {name: getattr(record, name) for name in ("block", "placement", "shown", "noticed", "reminded")}
        return cls(**same)

    def mentions(self) -> tuple[Mention, ...]:
        return tuple(
            Mention(id=item.record.id, reason=item.reason, score=round(item.score, 3), words=item.words)
            for item in self.picked.items
        )


def build_injection(
    owner: OwnerMemory,
    reader: Reader,
    words: str,
    view: View,
    already: AlreadyShown,
    settings: Settings,
    now: float,
    done: Sequence[str] = (),
    seek: Seek | None = None,
) -> Injection:
    """Build the block for the person's new words. `done` says what the gateway has just done at their word."""
    recall, style = settings.recall, _style(settings, already, now)
    if recall.mode == "off":
        return notices_only(done)
    query = _query(words, view, already, recall, now)
    # All that can be is done before the index is locked, since other requests wait for that.
    asked = searches.read(query) if recall.mode == "relevant" else []
    asks_about_self = cues.has("about_me", cues.plain(words[:200]))
    if seek and asked and query.chars and not asks_about_self:
        query = replace(query, sought=seek(reader, searches.gist(words)))
    with owner.searching(reader) as cache:
        exchanges = open_exchanges(cache.index, query, partial(reader.get_many, TURNS))
        changes = _changes(owner, reader, cache, view, already, now)
        skip = {*query.skip, *(new.id for _, new in changes if new)}
        room = recall.profile_chars - _standing_chars_shown(owner, exchanges, skip)
        pinned = _pinned(owner, exchanges, view, skip, recall.profile_chars if asks_about_self else room, now)
        room += recall.recall_chars * asks_about_self - sum(len(quote.text) for line in pinned for quote in line)
        learns = recall.learn and recall.mode == "relevant" and recall.profile_chars
        statements = standing.choose_statements(exchanges, view, asked, skip, room) if learns else []
        statements = [line for line in statements if style.screen(text := line.quotes[0].text) == text]

        skip |= {quote.record.id for line in pinned for quote in line} | standing.said_whole(cache.index, statements)
        query = replace(query, skip=skip | {line.standing.id for line in statements})
        exchanges = exchanges.for_query(query)
        left_off: list[Item] = []
        if recall.mode != "relevant":
            related = _by_recency(owner, view, skip, recall, now)
        elif asks_about_self:
            related = Picked()
        else:
            left_off, related = _left_off_and_related(exchanges, query, asked, already, recall)
        may_remind = "memory_consolidate" in already.tools and not (already.reminded or was_reminded_today(owner, now))
        remind = may_remind and has_backlog(cache, view, settings.tools.remind_after)

    about, requests = _standing_lines(pinned, statements, style)
    sections = {
        render.ABOUT: about,
        render.REQUESTS: requests,
        render.LEFT_OFF: [style.line(item.quotes) for item in left_off],
        render.RELATED: [style.line(item.quotes) for item in related.items],
        render.CHANGED: [*(style.notice(old, new) for old, new in changes), *(f"- {each}" for each in done)],
    }
    picked = replace(related, items=(*left_off, *related.items))
    profile = (*(line[0].record.id for line in pinned), *(line.standing.card.id for line in statements))
    whole = _ids(*pinned, *(line.quotes[1:] for line in statements), *(item.quotes for item in picked.items))
    whole += (record.id for pair in changes for record in pair if record)
    partly = [line.standing.id for line in statements if line.standing.card.id not in whole]
    return Injection(
        block=render.block(sections, remind=remind, can_correct="memory_correct" in already.tools),
        profile=tuple(dict.fromkeys(profile)),
        picked=picked,
        shown=tuple(dict.fromkeys((*profile, *whole, *partly))),
        noticed=tuple(old.id for old, _ in changes),
        reminded=remind,
    )


def build_fix(
    owner: OwnerMemory,
    reader: Reader,
    errors: Sequence[str],
    view: View,
    already: AlreadyShown,
    settings: Settings,
    now: float,
) -> Injection:
    """Build the block for a tool result whose errors an earlier turn met."""
    query = _query("", view, already, settings.recall, now)
    with owner.searching(reader) as cache:
        item = earlier_fix(open_exchanges(cache.index, query, partial(reader.get_many, TURNS)), query, errors)
    if item is None:
        return Injection()
    line = _style(settings, already, now).line(item.quotes) + " That turn met the error that the tool has just shown."
    block = render.block({render.RELATED: [line]})
    return Injection(block=block, placement="after-results", picked=Picked((item,)), shown=(item.record.id,))


def notices_only(done: Sequence[str]) -> Injection:
    return Injection(block=render.block({render.CHANGED: [f"- {each}" for each in done]}))


def count_uses(owner: OwnerMemory, tx: Writer, ids: Iterable[str], now: float) -> None:
    """Count a use of each memory, at most once a day, so that a memory in daily use costs one write a day."""
    for memory in filter(None, map(owner.catalog.memories.get, set(ids))):
        if memory.status == "active" and day_number(memory.last_used or 0) < day_number(now):
            update_memory(tx, replace(memory, uses=memory.uses + 1, last_used=now))


def _style(settings: Settings, already: AlreadyShown, now: float) -> render.Style:
    with_ids = not set(already.tools).isdisjoint(_TOOLS_WITH_IDS)
    return render.Style(now, partial(screened, scan=settings.writes.scan), with_ids)


def _query(words: str, view: View, already: AlreadyShown, recall: RecallSettings, now: float) -> Query:
    shown = already.ids()
    return Query(
        text=words,
        now=now,
        utc_offset=time.localtime(now).tm_gmtoff,
        view=view,
        previous=already.previous_words,
        chars=recall.recall_chars,
        skip=shown | already.turns,
        shown=shown,
        conversation=already.conversation,
        held=set(map(digest_of, already.texts)),
    )


def _ids(*lines: Sequence[Quote]) -> list[str]:
    return [quote.record.id for line in lines for quote in line]


def _standing_chars_shown(owner: OwnerMemory, exchanges: Exchanges, shown: AbstractSet[str]) -> int:
    memories = (owner.catalog.pinned.get(id) for id in shown)
    return sum(len(each.content) for each in memories if each) + standing.chars_of(exchanges.index, shown)


def _pinned(
    owner: OwnerMemory, exchanges: Exchanges, view: View, skip: AbstractSet[str], chars: int, now: float
) -> list[list[Quote]]:
    """Return the saved profile and rules that fit, each with what the person has since said against it."""
    due = [each for each in owner.catalog.pinned.values() if each.id not in skip]
    due = [each for each in due if view.sees_memory(each) and is_valid(each, now)]
    due.sort(key=lambda each: (each.kind != "rule", -weight(each, now), SCOPES.index(each.scope), -each.time, each.id))
    lines: list[list[Quote]] = []
    for memory in (each for each in due if len(each.content) + standing.LINE_CHARS * bool(lines) <= chars):
        quote = Quote(memory, None, memory.content)
        lines.append([quote, *standing.shortened(amendments(exchanges, [quote]))])
        chars -= sum(standing.LINE_CHARS + len(each.text) for each in lines[-1])
    return lines


def _standing_lines(
    pinned: list[list[Quote]], statements: list[StandingLine], style: render.Style
) -> tuple[list[str], list[str]]:
    """Write the lines about the user, and those of their standing requests."""
    lines = [(isinstance(each := line[0].record, Memory) and each.kind == "rule", line) for line in pinned]
    lines += ((line.standing.statement.kind != "preference", list(line.quotes)) for line in statements)
    written = [(is_request, style.line(quotes, dated=False)) for is_request, quotes in lines]
    return [line for is_request, line in written if not is_request], [
        line for is_request, line in written if is_request
    ]


def _left_off_and_related(
    exchanges: Exchanges, query: Query, asked: Sequence[Search], already: AlreadyShown, recall: RecallSettings
) -> tuple[list[Item], Picked]:
    """Share the four places between where the person left off and what their words find."""
    hits, near_misses = find_hits(exchanges, query, asked)
    is_asked = resume.asks_to_resume(
        query.text, hits, is_first=already.is_first, in_workspace=bool(query.view.workspace)
    )
    left_off = []
    if recall.resume != "never" and query.chars:
        if already.is_compacted:
            left_off = resume.first_request(exchanges, query)
        elif is_asked or (recall.resume == "always" and already.is_first):
            left_off = resume.left_off(exchanges, query, [hit for hit in hits if hit.words and is_asked])
    quotes = [quote for item in left_off for quote in item.quotes]
    taken = {(quote.record.id, quote.side) for quote in quotes}
    chars = query.chars - sum(len(quote.text) + standing.LINE_CHARS for quote in quotes)
    rest = replace(query, limit=query.limit - len(left_off), chars=chars)
    return left_off, pick_items(exchanges, rest, [hit for hit in hits if hit.key not in taken], near_misses)


def _by_recency(owner: OwnerMemory, view: View, skip: set[str], recall: RecallSettings, now: float) -> Picked:
    """Pick memories for the modes `recent` and `full`: whole ones, in order, as many as fit."""
    usable = [each for each in owner.catalog.memories.values() if view.sees_memory(each) and is_valid(each, now)]
    usable.sort(key=lambda each: (SCOPES.index(each.scope), -each.time, each.id))
    if recall.mode == "recent":
        tags = {tag.casefold() for tag in recall.tags}
        tagged = [each for each in usable if not tags or tags & {tag.casefold() for tag in each.tags}]
        usable = [each for scope in SCOPES for each in [m for m in tagged if m.scope == scope][:RECENT_PER_SCOPE]]
    items, chars = [], recall.recall_chars
    for memory in usable:
        if len(memory.content) <= chars:
            chars -= len(memory.content)
            items.append(Item(memory, None, 0, (), f"mode is {recall.mode}", (Quote(memory, None, memory.content),)))
    return Picked(tuple(item for item in items if item.record.id not in skip))


def _changes(
    owner: OwnerMemory, reader: Reader, cache: SearchCache, view: View, already: AlreadyShown, now: float
) -> list[tuple[Memory | Turn, Memory | None]]:
    """Return the records shown earlier that have since been withdrawn, each with what replaced it."""
    memories = owner.catalog.memories
    due = [id for id in dict.fromkeys(id for ids in already.shown for id in ids) if id not in already.noticed]
    muted = reader.get_many(TURNS, cache.silenced.intersection(due))
    changes: list[tuple[Memory | Turn, Memory | None]] = [(muted[id], None) for id in due if id in muted]
    for memory in filter(None, map(memories.get, due)):
        if memory.status in ("superseded", "forgotten"):
            newest = newest_version(memories, memory)
            changes.append((memory, newest if is_valid(newest, now) and view.sees_memory(newest) else None))
    return changes
