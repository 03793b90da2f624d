"""Chooses what is recalled: the shortlist, without repeats, with what belongs beside it, cut to size."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from gateway.core.records import Memory, Mention, Turn
from gateway.recall.excerpt import excerpt
from gateway.recall.keywords import entities
from gateway.recall.keywords.index import Index
from gateway.recall.keywords.shortlist import Entry, entry_at, shortlist
from gateway.recall.keywords.visibility import VisibilityFilter
from gateway.recall.query.query import Item, Picked, Query
from gateway.recall.query.searches import Search
from gateway.recall.text import cues
from gateway.recall.text.content import content_words
from gateway.recall.text.english import STOP_WORDS

__all__ = ["Item", "Picked", "Query", "pick"]

SPARES = 4  # turns read beyond the limit, to stand in for any that prove to be repeats
NEAR_MISSES = 5
NEAR_DUPLICATE = 0.85  # of the words of both
COMPARED = 400  # characters
LINK_SCORE = 0.5  # of the memory that it is linked to

_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+")


class _Choice(NamedTuple):
    entry: Entry
    record: Memory | Turn
    text: str
    wording: frozenset[str]
    negated: bool


def pick(
    index: Index, query: Query, searches: Sequence[Search], load_turns: Callable[[Sequence[str]], Mapping[str, Turn]]
) -> Picked:
    """Read the query's `asks` before taking the index: a new language has its word list loaded then."""
    if query.limit <= 0 or query.chars <= 0 or not query.text.strip():
        return Picked()
    visible = VisibilityFilter(index, query)
    entries, near_misses = shortlist(index, query, searches, visible)
    entries = _prefer_memories(index, query, entries, near_misses)
    ids = list(dict.fromkeys(entry.record.id for entry in entries if entry.side))[: query.limit + SPARES]
    chooser = _Chooser(index, query, visible, load_turns(ids) if ids else {})
    for entry in entries:
        chooser.offer(entry)
    chooser.follow_entities()

    items = _cut_to_size(chooser.chosen, query.chars)
    recalled = {item.record.id for item in items}
    missed = {miss.id: miss for miss in (*chooser.passed_over, *near_misses) if miss.id not in recalled}
    return Picked(items, tuple(missed.values())[:NEAR_MISSES])


def _prefer_memories(index: Index, query: Query, entries: list[Entry], misses: list[Mention]) -> list[Entry]:
    """A memory takes the place of the turn it came from, unless the turn matched on something else."""
    if not any(entry.side for entry in entries):
        return entries
    by_id = {entry.record.id: entry for entry in entries if not entry.side}
    drawn_from: dict[str, list[Memory]] = {}
    for id in [*by_id, *sorted(filter(index.memories.__contains__, query.skip))]:
        if source := index.memories[id].source_turn:
            drawn_from.setdefault(source, []).append(index.memories[id])
    if not drawn_from:
        return entries
    kept: dict[int, Entry] = {}
    for entry in entries:
        memory = next((each for each in drawn_from.get(entry.record.id, ()) if _covers(each, entry)), None)
        if memory:
            misses.insert(0, entry.passed_over(f"memory {memory.id} came from it"))
        if stand_in := by_id.get(memory.id) if memory else entry:
            kept.setdefault(stand_in.slot, stand_in)
    return list(kept.values())


def _covers(memory: Memory, entry: Entry) -> bool:
    terms = {word.term for word in content_words(memory.content[:COMPARED])}
    return sum(word.rarity if word.term in terms else -word.rarity for word in entry.words) >= 0


class _Chooser:
    def __init__(self, index: Index, query: Query, visible: VisibilityFilter, turns: Mapping[str, Turn]) -> None:
        self._index, self._query, self._visible, self._turns = index, query, visible, turns
        self.chosen: list[_Choice] = []
        self.passed_over: list[Mention] = []

    @property
    def _free(self) -> int:
        return self._query.limit - len(self.chosen)

    def offer(self, entry: Entry) -> None:
        if self._has(entry.slot):
            return
        if not self._free:
            if len(self.passed_over) < 2:
                self.passed_over.append(entry.passed_over("better matches took every place"))
        elif choice := self._read(entry):
            rivals = [each for rival in self._rivals(entry) if (each := self._read(rival))]
            if original := next((each for each in self.chosen if self._repeats(choice, each)), None):
                self.passed_over.append(entry.passed_over(f"repeats {original.record.id}"))
            elif rivals and self._free == 1 and self.chosen:
                self.passed_over.append(entry.passed_over("no place for the memory that it conflicts with"))
            else:
                self.chosen += [choice, *rivals][: self._free]

    def follow_entities(self) -> None:
        """One hop, and only into places that no direct match wants."""
        for entry, record, *_ in list(self.chosen):
            if self._free and isinstance(record, Memory):
                for name, slot in entities.linked(self._index, self._visible, record):
                    reason = f'shares "{name}" with {record.id}'
                    self.offer(entry_at(self._index, slot, entry.score * LINK_SCORE, (), reason))

    def _has(self, slot: int) -> bool:
        return any(choice.entry.slot == slot for choice in self.chosen)

    def _rivals(self, entry: Entry) -> list[Entry]:
        ids = entry.record.conflicts if isinstance(entry.record, Memory) else ()
        slots = [self._index.slot_of[id] for id in ids if id in self._index.memories and id != entry.record.id]
        return [
            entry_at(self._index, slot, entry.score, (), f"conflicts with {entry.record.id}")
            for slot in dict.fromkeys(slots)
            if self._visible.allows(slot) and not self._has(slot)
        ]

    def _read(self, entry: Entry) -> _Choice | None:
        record: Memory | Turn
        if isinstance(entry.record, Memory):
            record, text = entry.record, entry.record.content
        elif entry.side and (turn := self._turns.get(entry.record.id)):
            record, text = turn, turn.text(entry.side)
        else:
            return None
        plain = cues.plain(text[:COMPARED])
        return _Choice(entry, record, text, frozenset(_WORD.findall(plain)) - STOP_WORDS, cues.denies(plain))

    def _repeats(self, later: _Choice, chosen: _Choice) -> bool:
        """One changed word can be a correction, so a newer text must add nothing at all to be a repeat."""
        if later.negated != chosen.negated or (self._query.explicit and isinstance(later.record, Memory)):
            return False
        if len(later.text) > COMPARED and later.entry.words != chosen.entry.words:
            return False
        shared, both = later.wording & chosen.wording, later.wording | chosen.wording
        if later.wording == shared and len(shared) >= len(both) / 2:
            return True
        return len(shared) >= NEAR_DUPLICATE * len(both) and later.record.time < chosen.record.time


def _cut_to_size(chosen: list[_Choice], chars: int) -> tuple[Item, ...]:
    """Short texts leave their spare room to long ones. An excerpt never takes more than a third."""
    texts: dict[int, str] = {}
    left = chars
    for entry, _, text, *_ in sorted(chosen, key=lambda choice: len(choice.text)):
        room = left // (len(chosen) - len(texts))
        texts[entry.slot] = excerpt(text, entry.words, min(room, max(chars // 3, 300)) if entry.side else room)
        left -= len(texts[entry.slot])
    return tuple(
        Item(record, entry.side, texts[entry.slot], round(entry.score, 2), entry.typed, entry.reason)
        for entry, record, *_ in chosen
        if texts[entry.slot]
    )
