"""What a process keeps in memory of one owner's rows. The store is the truth; these follow its counter."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, compress, filterfalse
from operator import attrgetter
from typing import Any

from gateway.core.pacing import batches
from gateway.core.records import PINNED_KINDS, Memory, Provenance, State, Tombstone, Turn, TurnCard
from gateway.memory.cards import read_turn_card, terms_of_memory
from gateway.memory.segments import Segment
from gateway.memory.withdraw.claims import normalise
from gateway.recall.keywords.batch import NOWHERE
from gateway.recall.keywords.index import Index
from gateway.recall.keywords.records import TurnLinks, links_of
from gateway.recall.text.terms import turn_terms
from gateway.store.rows import Reader, Version, Writer
from gateway.store.tables import MEMORIES, STATE, TOMBSTONES, TURNS

ContentKey = tuple[str, str, str]
Rows = Iterable[tuple[Any, bytes]]


def content_key(memory: Memory) -> ContentKey:
    """Return a key that is equal for memories that say the same thing in the same place."""
    return memory.scope, memory.workspace, normalise(memory.content)


def first_version(memories: Mapping[str, Memory], memory: Memory) -> Memory:
    return _end_of_chain(memories, memory, attrgetter("supersedes"))


def newest_version(memories: Mapping[str, Memory], memory: Memory) -> Memory:
    return _end_of_chain(memories, memory, attrgetter("superseded_by"))


def _end_of_chain(memories: Mapping[str, Memory], memory: Memory, step: Callable[[Memory], str | None]) -> Memory:
    seen = {memory.id}  # an imported chain can loop
    while (other := memories.get(step(memory) or "")) and other.id not in seen:
        memory = other
        seen.add(memory.id)
    return memory


class Catalog:
    """Every memory, in every version, and the owner's named values."""

    def __init__(self, version: Version) -> None:
        self.version = version
        self.memories: dict[str, Memory] = {}
        self.by_content: dict[ContentKey, str] = {}  # active ones
        self.pinned: dict[str, Memory] = {}  # active ones
        self.state: dict[str, Any] = {}
        self.source_turns: dict[str, Provenance] = {}  # the first release's memories name only their turn

    def load(self, reader: Reader, since: int) -> None:
        self.absorb(rows := list(reader.changed(MEMORIES, since)))
        sources = (memory.source_turn for memory, _ in rows if memory.source_turn and not memory.provenance.author)
        self.source_turns |= {id: turn.provenance for id, turn in reader.get_many(TURNS, sources).items()}
        self.absorb(reader.changed(STATE, since))
        if since:
            self.absorb(reader.changed(TOMBSTONES, since))

    def follow(self, tx: Writer) -> None:
        self.absorb(tx.written)

    def absorb(self, rows: Rows) -> None:
        for record, _ in rows:
            if isinstance(record, State):
                self.state[record.id] = record.value
            elif isinstance(record, Tombstone):
                self._unlist(record.id)
                self.memories.pop(record.id, None)
            elif isinstance(record, Memory):
                self._unlist(record.id)
                self.memories[record.id] = record
                if record.status == "active":
                    self.by_content[content_key(record)] = record.id
                    if record.kind in PINNED_KINDS:
                        self.pinned[record.id] = record

    def _unlist(self, id: str) -> None:
        self.pinned.pop(id, None)
        if (old := self.memories.get(id)) and self.by_content.get(key := content_key(old)) == id:
            del self.by_content[key]


class TurnCards(Mapping[str, TurnCard]):
    """Every turn's card, by id. Most are made as they are read, so going through all of them takes a while."""

    def __init__(self, index: Index, muted: Mapping[str, TurnCard]) -> None:
        self._index, self._muted = index, muted

    def __getitem__(self, id: str) -> TurnCard:
        card = self._index.records[self._index.slot_of.get(id, NOWHERE)]
        return card if isinstance(card, TurnCard) else self._muted[id]

    def __iter__(self) -> Iterator[str]:
        return chain(filterfalse(self._index.memories.__contains__, self._index.slot_of), self._muted)

    def links(self) -> Iterator[TurnLinks]:
        """Yield every turn's, as they are now. That needs no lock."""
        return chain(self._index.records.links(), list(map(links_of, self._muted.values())))

    def __len__(self) -> int:
        return len(self._index.slot_of) - len(self._index.memories) + len(self._muted)


class SearchCache:
    """The search index, and a card for every turn. Only commands that search pay for loading it."""

    def __init__(self, version: Version) -> None:
        self.version = version
        self.index = Index()
        self._muted: dict[str, TurnCard] = {}  # they are not in the index
        self.cards = TurnCards(self.index, self._muted)
        self.unread: defaultdict[str, set[str]] = defaultdict(set)  # ids, by workspace
        self.silenced: set[str] = set()

    def follow(self, tx: Writer) -> None:
        self.absorb(tx.written)

    def load(self, reader: Reader, since: int) -> None:
        for turns in batches(reader.changed_cards(TURNS, since), len):
            self.add(Segment.of(_with_terms(card, reader) for card in turns))
        self.put_memories([(each, terms_of_memory(each, card)) for each, card in reader.changed(MEMORIES, since)])
        self.absorb(reader.changed(TOMBSTONES, since))

    def absorb(self, rows: Rows) -> None:
        for record, card in rows:
            if isinstance(record, Turn):
                turn, terms = read_turn_card(card)
                self.add(Segment.of([(turn, turn_terms(record) if terms is None else terms)]))
            elif isinstance(record, Memory):
                self.put_memories([(record, terms_of_memory(record, card))])
            elif isinstance(record, Tombstone):
                self._remove(record.id)

    def add(self, segment: Segment) -> None:
        ids, muted = segment.audible.facts.ids, [card.id for card in segment.muted]
        for id in (*self.index.replaced_by(segment.audible), *self.silenced.intersection(ids), *muted):
            self._remove(id)
        self.index.add(segment.audible)
        self._muted.update((card.id, card) for card in segment.muted)
        self.silenced.update(card.id for card in segment.muted)
        slots = range(len(self.index.records) - 2 * len(ids), len(self.index.records), 2)
        for card in map(self.index.records.card, compress(slots, segment.audible.facts.unread)):
            self.unread[card.workspace].add(card.id)

    def put_memories(self, rows: list[tuple[Memory, bytes]]) -> None:
        """Take in memories with their terms."""
        self.index.put_memories(row for row in rows if row[0].status == "active")
        for memory, _ in rows:
            if memory.status != "active":
                self.index.remove(memory.id)

    def _remove(self, id: str) -> None:
        if old := self.cards.get(id):
            self.unread[old.workspace].discard(id)
        self.silenced.discard(id)
        self._muted.pop(id, None)
        self.index.remove(id)


def _with_terms(card: bytes, reader: Reader) -> tuple[TurnCard, bytes]:
    turn, terms = read_turn_card(card)
    if terms is None:
        terms = turn_terms(reader.get(TURNS, turn.id) or Turn(id=turn.id, time=turn.time))
    return turn, terms
