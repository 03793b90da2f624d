"""Chooses the items from a retriever's hits: without repeats, with what belongs beside them, and cut to size."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gateway.core.records import Memory, Mention, Side, Turn
from gateway.recall.excerpt import excerpt
from gateway.recall.hits import Hit, Item, Picked
from gateway.recall.query.query import Query
from gateway.recall.text import cues
from gateway.recall.text.content import content_words
from gateway.recall.text.english import STOP_WORDS

SPARES = 4  # turns read beyond the limit, to stand in for any that prove to be repeats
NEAR_MISSES = 5
NEAR_DUPLICATE = 0.85  # of the words of both
COMPARED = 400  # characters
LINK_SCORE = 0.5  # of the memory that it is linked to

_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+")


LoadTurns = Callable[[Sequence[str]], Mapping[str, Turn]]


@dataclass(frozen=True, slots=True)
class Records:
    """How selection reads what its hits name."""

    memories: Mapping[str, Memory]  # those in use, by id
    load_turns: LoadTurns
    sharing_entities: Callable[[Memory], Iterable[tuple[str, Memory]]]


class _Choice(NamedTuple):
    hit: Hit
    record: Memory | Turn
    text: str
    wording: frozenset[str]
    negated: bool


def select(query: Query, hits: list[Hit], near_misses: list[Mention], records: Records) -> Picked:
    """Fill the query's places from `hits`, which come best first."""
    hits = _prefer_memories(records.memories, query, hits, near_misses)
    ids = list(dict.fromkeys(hit.record.id for hit in hits if hit.side))[: query.limit + SPARES]
    chooser = _Chooser(query, records, records.load_turns(ids) if ids else {})
    for hit in hits:
        chooser.offer(hit)
    chooser.follow_entities()
    items = _cut_to_size(chooser.chosen, query.chars)
    recalled = {item.record.id for item in items}
    missed = {miss.id: miss for miss in (*chooser.passed_over, *near_misses) if miss.id not in recalled}
    return Picked(items, tuple(missed.values())[:NEAR_MISSES])


def _prefer_memories(memories: Mapping[str, Memory], query: Query, hits: list[Hit], misses: list[Mention]) -> list[Hit]:
    """Put a memory in the place of the turn that it came from, unless the turn matched on something else."""
    if not any(hit.side for hit in hits):
        return hits
    by_id = {hit.record.id: hit for hit in hits if not hit.side}
    drawn_from: dict[str, list[Memory]] = {}
    for id in [*by_id, *sorted(filter(memories.__contains__, query.skip))]:
        if source := memories[id].source_turn:
            drawn_from.setdefault(source, []).append(memories[id])
    if not drawn_from:
        return hits
    kept: dict[tuple[str, Side | None], Hit] = {}
    for hit in hits:
        memory = next((each for each in drawn_from.get(hit.record.id, ()) if _covers(each, hit)), None)
        if memory:
            misses.insert(0, hit.passed_over(f"memory {memory.id} came from it"))
        if stand_in := by_id.get(memory.id) if memory else hit:
            kept.setdefault(stand_in.key, stand_in)
    return list(kept.values())


def _covers(memory: Memory, hit: Hit) -> bool:
    terms = {word.term for word in content_words(memory.content[:COMPARED])}
    return sum(word.rarity if word.term in terms else -word.rarity for word in hit.words) >= 0


class _Chooser:
    def __init__(self, query: Query, records: Records, turns: Mapping[str, Turn]) -> None:
        self._query, self._records, self._turns = query, records, turns
        self.chosen: list[_Choice] = []
        self.passed_over: list[Mention] = []

    @property
    def _free(self) -> int:
        return self._query.limit - len(self.chosen)

    def offer(self, hit: Hit) -> None:
        if self._has(hit):
            return
        if not self._free:
            if len(self.passed_over) < 2:
                self.passed_over.append(hit.passed_over("better matches took every place"))
        elif choice := self._read(hit):
            rivals = [each for rival in self._rivals(hit) if (each := self._read(rival))]
            if original := next((each for each in self.chosen if self._repeats(choice, each)), None):
                self.passed_over.append(hit.passed_over(f"repeats {original.record.id}"))
            elif rivals and self._free == 1 and self.chosen:
                self.passed_over.append(hit.passed_over("no place for the memory that it conflicts with"))
            else:
                self.chosen += [choice, *rivals][: self._free]

    def follow_entities(self) -> None:
        """Fill the places that no direct match wants with memories that share an entity with a chosen one."""
        for hit, record, *_ in list(self.chosen):
            if self._free and isinstance(record, Memory):
                for name, other in self._records.sharing_entities(record):
                    reason = f'shares "{name}" with {record.id}'
                    self.offer(Hit(other, None, hit.score * LINK_SCORE, (), reason))

    def _has(self, hit: Hit) -> bool:
        return any(choice.hit.key == hit.key for choice in self.chosen)

    def _rivals(self, hit: Hit) -> list[Hit]:
        ids = hit.record.conflicts if isinstance(hit.record, Memory) else ()
        others = filter(None, map(self._records.memories.get, dict.fromkeys(ids)))
        reason = f"conflicts with {hit.record.id}"
        rivals = (Hit(other, None, hit.score, (), reason) for other in others if self._query.allows(other))
        return [rival for rival in rivals if rival.key != hit.key and not self._has(rival)]

    def _read(self, hit: Hit) -> _Choice | None:
        record: Memory | Turn
        if isinstance(hit.record, Memory):
            record, text = hit.record, hit.record.content
        elif hit.side and (turn := self._turns.get(hit.record.id)):
            record, text = turn, turn.text(hit.side)
        else:
            return None
        plain = cues.plain(text[:COMPARED])
        return _Choice(hit, record, text, frozenset(_WORD.findall(plain)) - STOP_WORDS, cues.denies(plain))

    def _repeats(self, later: _Choice, chosen: _Choice) -> bool:
        """Whether it repeats a chosen text. One changed word can be a correction, so a newer one must add nothing."""
        if later.negated != chosen.negated or (self._query.explicit and isinstance(later.record, Memory)):
            return False
        if len(later.text) > COMPARED and later.hit.words != chosen.hit.words:
            return False
        shared, both = later.wording & chosen.wording, later.wording | chosen.wording
        if later.wording == shared and len(shared) >= len(both) / 2:
            return True
        return len(shared) >= NEAR_DUPLICATE * len(both) and later.record.time < chosen.record.time


def _cut_to_size(chosen: list[_Choice], chars: int) -> tuple[Item, ...]:
    """Share out `chars`. Short texts leave their spare room to long ones. An excerpt never takes more than a third."""
    texts: dict[tuple[str, Side | None], str] = {}
    left = chars
    for hit, _, text, *_ in sorted(chosen, key=lambda choice: len(choice.text)):
        room = left // (len(chosen) - len(texts))
        texts[hit.key] = excerpt(text, hit.words, min(room, max(chars // 3, 300)) if hit.side else room)
        left -= len(texts[hit.key])
    return tuple(
        Item(record, hit.side, texts[hit.key], round(hit.score, 2), hit.typed, hit.reason)
        for hit, record, *_ in chosen
        if texts[hit.key]
    )
