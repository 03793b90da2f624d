"""Builds the memory block for a new turn, from whatever is not yet in its conversation."""

import time
from collections.abc import Iterable, Sequence
from collections.abc import Set as AbstractSet
from dataclasses import dataclass, field, replace

from gateway.core.lifetimes import day_number, is_valid, weight
from gateway.core.records import SCOPES, Memory, Mention, ReplayRecord, Turn, View
from gateway.core.settings import Settings
from gateway.memory.caches import SearchCache, newest_version
from gateway.memory.cards import update_memory
from gateway.memory.consolidation import has_backlog
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.write.scan import screened
from gateway.recall import render
from gateway.recall.hits import Item, Picked
from gateway.recall.query import searches
from gateway.recall.query.query import Query
from gateway.recall.retrieval import retrieve
from gateway.recall.text.terms import digest_of
from gateway.store.rows import Reader, Writer
from gateway.store.tables import TURNS

RECENT_PER_SCOPE = 4
BARE_ANSWER_CHARS = 80


@dataclass(frozen=True, slots=True, kw_only=True)
class AlreadyShown:
    """What the conversation holds already."""

    shown: Sequence[str] = ()
    noticed: AbstractSet[str] = frozenset()
    reminded: bool = False
    turns: AbstractSet[str] = frozenset()  # its own turns' ids
    texts: Sequence[str] = ()
    previous_words: str = ""
    tools: Sequence[str] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Injection:
    """The memory block, and what it holds."""

    block: str = ""
    profile: tuple[str, ...] = ()
    picked: Picked = field(default_factory=Picked)
    shown: tuple[str, ...] = ()
    noticed: tuple[str, ...] = ()
    reminded: bool = False

    @classmethod
    def replayed(cls, record: ReplayRecord) -> "Injection":
        """Rebuild the one that an earlier try of the same request was given."""
        return cls(block=record.block, shown=record.shown, noticed=record.noticed, reminded=record.reminded)

    def mentions(self) -> tuple[Mention, ...]:
        return tuple(
            Mention(id=item.record.id, reason=item.reason, score=round(item.score, 3), words=item.words)
            for item in self.picked.items
        )


def build_injection(
    owner: OwnerMemory, reader: Reader, words: str, view: View, already: AlreadyShown, settings: Settings, now: float
) -> Injection:
    if settings.recall.mode == "off":
        return Injection()
    seen = set(already.shown)
    # All that can be is done before the index is taken, since other requests wait for that.
    query = Query(
        text=words,
        now=now,
        utc_offset=time.localtime(now).tm_gmtoff,
        view=view,
        previous=already.previous_words,
        chars=settings.recall.recall_chars,
        held=set(map(digest_of, already.texts)),
    )
    asked = searches.read(query) if settings.recall.mode == "relevant" else []
    with owner.searching(reader) as cache:
        changes = _changes(owner, cache, view, already, now)
        replacements = {memory.id: memory for memory in changes.values() if memory and memory.id not in seen}
        seen |= replacements.keys()
        profile = [each for each in _profile(owner, view, settings.recall.profile_chars, now) if each.id not in seen]
        seen |= {memory.id for memory in profile}
        if settings.recall.mode == "relevant":
            query = replace(query, skip=seen | already.turns)
            picked = retrieve(cache.index, query, asked, lambda ids: reader.get_many(TURNS, ids))
        else:
            picked = _by_recency(owner, view, seen, settings, now)
        may_remind = "memory_consolidate" in already.tools and not already.reminded
        remind = may_remind and has_backlog(cache, view, settings.tools.remind_after)

    def lines(memories: Iterable[Memory]) -> list[str]:
        return [render.memory_line(each, screened(each.content, settings.writes.scan), now) for each in memories]

    text = render.render(
        profile=lines(profile),
        recalled=[item_line(item, settings, now) for item in picked.items],
        notices=[
            *(render.notice_line(id, new.id if new else None) for id, new in changes.items()),
            *lines(replacements.values()),
        ],
        remind=remind,
        can_correct="memory_correct" in already.tools,
    )
    profile_ids = tuple(memory.id for memory in profile)
    shown = tuple(dict.fromkeys((*profile_ids, *(item.record.id for item in picked.items), *replacements)))
    return Injection(
        block=text, profile=profile_ids, picked=picked, shown=shown, noticed=tuple(changes), reminded=remind
    )


def item_line(item: Item, settings: Settings, now: float) -> str:
    text = item.text
    # A bare "9464." means nothing without what was asked.
    if isinstance(item.record, Turn) and item.side == "reply" and item.record.words and len(text) < BARE_ANSWER_CHARS:
        text = f"{text} (in answer to: {item.record.words[:BARE_ANSWER_CHARS]})"
    return render.record_line(item.record, item.side, screened(text, settings.writes.scan), now)


def count_uses(owner: OwnerMemory, tx: Writer, ids: Iterable[str], now: float) -> None:
    """Count a use of each memory, at most once a day, so that a memory in daily use costs one write a day."""
    for memory in filter(None, map(owner.catalog.memories.get, set(ids))):
        if memory.status == "active" and day_number(memory.last_used or 0) < day_number(now):
            update_memory(tx, replace(memory, uses=memory.uses + 1, last_used=now))


def _profile(owner: OwnerMemory, view: View, chars: int, now: float) -> list[Memory]:
    entries = [each for each in owner.catalog.profile.values() if view.sees_memory(each) and is_valid(each, now)]
    entries.sort(key=lambda each: (-weight(each, now), SCOPES.index(each.scope), -each.time, each.id))
    return _within(entries, chars)


def _within(memories: Iterable[Memory], chars: int) -> list[Memory]:
    """Whole entries, in order, as many as fit."""
    fitting = []
    for memory in memories:
        if len(memory.content) <= chars:
            fitting.append(memory)
            chars -= len(memory.content)
    return fitting


def _by_recency(owner: OwnerMemory, view: View, seen: set[str], settings: Settings, now: float) -> Picked:
    recall = settings.recall
    usable = [each for each in owner.catalog.memories.values() if view.sees_memory(each) and is_valid(each, now)]
    usable.sort(key=lambda each: (SCOPES.index(each.scope), -each.time, each.id))
    if recall.mode == "recent":
        tags = {tag.casefold() for tag in recall.tags}
        tagged = [each for each in usable if not tags or tags & {tag.casefold() for tag in each.tags}]
        usable = [each for scope in SCOPES for each in [m for m in tagged if m.scope == scope][:RECENT_PER_SCOPE]]
    fitting = (each for each in _within(usable, recall.recall_chars) if each.id not in seen)
    return Picked(tuple(Item(each, None, each.content, 0, (), f"mode is {recall.mode}") for each in fitting))


def _changes(
    owner: OwnerMemory, cache: SearchCache, view: View, already: AlreadyShown, now: float
) -> dict[str, Memory | None]:
    """The items shown earlier that have since been withdrawn, each with what replaced it."""
    memories = owner.catalog.memories
    changes: dict[str, Memory | None] = {}
    for id in (id for id in already.shown if id not in already.noticed):
        memory = memories.get(id)
        if id in cache.silenced or (memory and memory.status in ("superseded", "forgotten")):
            newest = memory and newest_version(memories, memory)
            changes[id] = newest if newest and is_valid(newest, now) and view.sees_memory(newest) else None
    return changes
