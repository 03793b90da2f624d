"""Chooses the items from a retriever's hits: without repeats, with what belongs beside them, and cut to size."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from gateway.core.records import Memory, Mention, Side, Turn
from gateway.recall.amendments import amendments
from gateway.recall.excerpt import conclusion, excerpt
from gateway.recall.exchanges import Exchanges
from gateway.recall.hits import Hit, Item, Picked, Quote, Role
from gateway.recall.query.query import Query
from gateway.recall.text import cues
from gateway.recall.text.content import content_words
from gateway.recall.text.english import STOP_WORDS

SPARES = 4  # turns read beyond the limit, to stand in for any that prove to be repeats
NEAR_MISSES = 5
NEAR_DUPLICATE = 0.85  # of the words of both
COMPARED = 400  # characters
LINK_SCORE = 0.5  # of the memory that it is linked to
LABEL_CHARS = 30  # that say who spoke and when, for each quote after an item's first
LEAST_CHARS = 60  # of a quote
# The most that a quote takes of the room, by its role.
_SHARES: dict[Role, float] = {"match": 1 / 3, "answer": 1 / 4, "ending": 1 / 6, "amendment": 1 / 8, "context": 1 / 12}

_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+")

SharingEntities = Callable[[Memory], Iterable[tuple[str, Memory]]]


@dataclass(slots=True)
class _Choice:
    hit: Hit
    record: Memory | Turn
    text: str  # of what matched
    wording: frozenset[str]
    negated: bool
    quotes: list[Quote]

    def links(self) -> set[tuple[str, Role]]:
        return {(quote.record.id, quote.role) for quote in self.quotes if quote.role in ("ending", "amendment")}


def select(
    query: Query, hits: list[Hit], near_misses: list[Mention], exchanges: Exchanges, sharing_entities: SharingEntities
) -> Picked:
    """Fill the query's places from `hits`, which come best first."""
    hits = _prefer_memories(exchanges.index.memories, query, hits, near_misses)
    exchanges.load(list(dict.fromkeys(hit.record.id for hit in hits if hit.side))[: query.limit + SPARES])
    chooser = _Chooser(query, exchanges)
    for hit in hits:
        chooser.offer(hit)
    chooser.follow_entities(sharing_entities)
    items = _cut_to_size(chooser.chosen, query.chars)
    recalled = {quote.record.id for item in items for quote in item.quotes}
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
    def __init__(self, query: Query, exchanges: Exchanges) -> None:
        self._query, self._exchanges = query, exchanges
        self.chosen: list[_Choice] = []
        self.passed_over: list[Mention] = []

    @property
    def _free(self) -> int:
        return self._query.limit - len(self.chosen)

    def offer(self, hit: Hit) -> None:
        if self._is_quoted(hit):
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
                for each in [choice, *rivals][: self._free]:
                    self._take(each)

    def follow_entities(self, sharing_entities: SharingEntities) -> None:
        """Fill the places that no direct match wants with memories that share an entity with a chosen one."""
        for choice in list(self.chosen):
            if self._free and isinstance(choice.record, Memory):
                for name, other in sharing_entities(choice.record):
                    reason = f'shares "{name}" with {choice.record.id}'
                    self.offer(Hit(other, None, choice.hit.score * LINK_SCORE, (), reason))

    def _take(self, choice: _Choice) -> None:
        """Add it with what ended and amended it. Each of those is said once, on the line of the earlier words."""
        hit, record = choice.hit, choice.record
        if self._query.exchanges:
            if isinstance(record, Turn) and not isinstance(hit.record, Memory):
                choice.quotes = self._exchanges.around(hit.record, record, hit.side or "words")
            choice.quotes += amendments(self._exchanges, choice.quotes)
        links = choice.links()
        linked_ids = {id for id, _ in links}
        for at, other in enumerate(self.chosen):
            if other.record.id in linked_ids:
                self.chosen[at] = choice
                self.chosen = [each for each in self.chosen if each.record.id not in linked_ids]
                return
            if links & other.links():
                self.passed_over.append(hit.passed_over(f"ended or was amended as {other.record.id} was"))
                return
        self.chosen.append(choice)

    def _is_quoted(self, hit: Hit) -> bool:
        """Whether a chosen item holds its record. That item then shows the side that matched as a match too."""
        for choice in self.chosen:
            same = [at for at, quote in enumerate(choice.quotes) if quote.record.id == hit.record.id]
            if not same or not (self._query.exchanges or choice.hit.side == hit.side):
                continue
            record = choice.quotes[same[0]].record
            if (at := next((at for at in same if choice.quotes[at].side == hit.side), None)) is not None:
                quote = choice.quotes[at]
                choice.quotes[at] = quote._replace(role="match") if quote.role in ("answer", "context") else quote
            elif isinstance(record, Turn) and hit.side:
                role = choice.quotes[same[0]].role
                at = same[0] + (hit.side == "reply")
                role = role if role in ("ending", "amendment") else "match"
                choice.quotes.insert(at, Quote(record, hit.side, record.text(hit.side), role))
            return True
        return False

    def _rivals(self, hit: Hit) -> list[Hit]:
        ids = hit.record.conflicts if isinstance(hit.record, Memory) else ()
        others = filter(None, map(self._exchanges.index.memories.get, dict.fromkeys(ids)))
        reason = f"conflicts with {hit.record.id}"
        rivals = (Hit(other, None, hit.score, (), reason) for other in others if self._query.allows(other))
        return [rival for rival in rivals if rival.key != hit.key and not self._is_quoted(rival)]

    def _read(self, hit: Hit) -> _Choice | None:
        record: Memory | Turn
        if isinstance(hit.record, Memory):
            record, text = hit.record, hit.record.content
        elif hit.side and (turn := self._exchanges.turn(hit.record.id)):
            record, text = turn, turn.text(hit.side)
        else:
            return None
        plain = cues.plain(text[:COMPARED])
        wording = frozenset(_WORD.findall(plain)) - STOP_WORDS
        return _Choice(hit, record, text, wording, cues.has("denial", plain), [Quote(record, hit.side, text)])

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
    """Share out `chars`. Short quotes leave their spare room to long ones, and a line is shortened, never split."""

    def wanted(quote: Quote) -> int:
        return min(len(quote.text), max(int(chars * _SHARES[quote.role]), 200) if quote.side else chars)

    def cost(choice: _Choice) -> int:
        return sum(min(wanted(quote), LEAST_CHARS) + LABEL_CHARS for quote in choice.quotes) - LABEL_CHARS

    while len(chosen) > 1 and sum(map(cost, chosen)) > chars and any(len(each.quotes) > 1 for each in chosen):
        chosen = chosen[:-1]
    places = [(choice, at) for choice in chosen for at in range(len(choice.quotes))]
    left = max(chars // 2, chars - LABEL_CHARS * (len(places) - len(chosen)))
    for done, (choice, at) in enumerate(sorted(places, key=lambda place: wanted(place[0].quotes[place[1]]))):
        quote = choice.quotes[at]
        room = min(wanted(quote), left // (len(places) - done))
        is_proposal = any(each.role == "ending" for each in choice.quotes)  # "ok, do it" needs its recommendation
        keeps_end = quote.side == "reply" and (quote.role != "match" or is_proposal)
        words = choice.hit.words or content_words(choice.hit.passage)
        text = conclusion(quote.text, room) if keeps_end else excerpt(quote.text, words, room)
        choice.quotes[at] = quote._replace(text=text)
        left -= len(text)
    return tuple(
        Item(each.record, each.hit.side, round(each.hit.score, 2), each.hit.typed, _reason(each), tuple(each.quotes))
        for each in chosen
        if all(quote.text for quote in each.quotes)
    )


def _reason(choice: _Choice) -> str:
    verbs = {"ending": "ended by", "amendment": "amended by"}
    return ", ".join([choice.hit.reason, *(f"{verbs[role]} {id}" for id, role in sorted(choice.links()))])
