"""Chooses what a request recalls."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from collections.abc import Set as AbstractSet
from dataclasses import dataclass

from gateway.ground.lifetimes import is_valid
from gateway.ground.records import Memory, Mention, Scope, Side, Turn, View
from gateway.recall.content import content_words
from gateway.recall.index import Index


@dataclass(frozen=True, kw_only=True)
class Query:
    text: str
    now: float
    view: View
    previous: str = ""
    utc_offset: float = 0
    limit: int = 4
    chars: int = 2400
    skip: AbstractSet[str] = frozenset()
    held: AbstractSet[str] = frozenset()
    turns: bool = True
    scope: Scope | None = None
    explicit: bool = False


@dataclass(frozen=True)
class Item:
    record: Memory | Turn
    side: Side | None
    text: str
    score: float
    words: tuple[str, ...]
    reason: str


@dataclass(frozen=True)
class Picked:
    items: tuple[Item, ...] = ()
    passed_over: tuple[Mention, ...] = ()


def pick(index: Index, query: Query, load_turns: Callable[[Sequence[str]], Mapping[str, Turn]]) -> Picked:
    words = content_words(query.text[-2000:])
    mass: Counter[int] = Counter()
    matched: dict[int, list[str]] = {}
    for word, holders in zip(words, index.holders(words), strict=True):
        for slot in holders.slots.tolist():
            mass[slot] += word.rarity
            matched.setdefault(slot, []).append(word.typed)
    needed = 0 if query.explicit else max(1, math.log10(1 + index.terms_on.total()) - 1.25)
    items: list[Item] = []
    for slot, score in mass.most_common():
        record = index.records[slot]
        if score < needed or len(items) == query.limit:
            break
        if record is None or record.id in query.skip:
            continue
        typed = tuple(matched[slot])
        if isinstance(record, Memory):
            in_scope = query.scope in (None, record.scope)
            if in_scope and is_valid(record, query.now) and query.view.sees_memory(record):
                items.append(Item(record, None, record.content, score, typed, "keyword"))
        elif query.turns and query.view.sees_turn(record) and (turn := load_turns([record.id]).get(record.id)):
            side: Side = "words" if slot == index.slot_of[record.id] else "reply"
            retried = turn.words.strip() == query.text.strip() and not query.explicit
            if not retried and turn.text(side).strip() not in query.held:
                text = turn.text(side)[: query.chars // query.limit]
                items.append(Item(turn, side, text, score, typed, "keyword"))
    return Picked(tuple(items))
