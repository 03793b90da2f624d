"""What a process keeps in memory of one owner's rows. The store is the truth; these follow its counter."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from gateway.core.records import PINNED_KINDS, Memory, Provenance, State, Tombstone, Turn, TurnCard
from gateway.memory.cards import read_turn_card, terms_of_memory
from gateway.memory.withdraw.claims import normalise
from gateway.recall.keywords.index import Index
from gateway.recall.text.terms import turn_terms
from gateway.store.rows import Reader, Version, Writer
from gateway.store.tables import MEMORIES, STATE, TOMBSTONES, TURNS

ContentKey = tuple[str, str, str]
Rows = Iterable[tuple[Any, bytes]]


def content_key(memory: Memory) -> ContentKey:
    """Return a key that is equal for memories that say the same thing in the same place."""
    return memory.scope, memory.workspace, normalise(memory.content)


def newest_version(memories: Mapping[str, Memory], memory: Memory) -> Memory:
    seen = {memory.id}  # an imported chain can loop
    while (later := memories.get(memory.superseded_by or "")) and later.id not in seen:
        memory = later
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


class SearchCache:
    """The search index, and a card for every turn. Only commands that search pay for loading it."""

    def __init__(self, version: Version) -> None:
        self.version = version
        self.index = Index()
        self.cards: dict[str, TurnCard] = {}
        self.unread: defaultdict[str, dict[str, TurnCard]] = defaultdict(dict)  # by workspace
        self.silenced: set[str] = set()

    def follow(self, tx: Writer) -> None:
        self.absorb(tx.written)

    def load(self, reader: Reader, since: int) -> None:
        self._put_turns(_with_terms(card, reader) for card in reader.changed_cards(TURNS, since))
        self._put_memories(list(reader.changed(MEMORIES, since)))
        if since:
            self.absorb(reader.changed(TOMBSTONES, since))

    def absorb(self, rows: Rows) -> None:
        for record, card in rows:
            if isinstance(record, Turn):
                turn, terms = read_turn_card(card)
                self._put_turns([(turn, turn_terms(record) if terms is None else terms)])
            elif isinstance(record, Memory):
                self._put_memories([(record, card)])
            elif isinstance(record, Tombstone):
                self._unlist(record.id)
                self.index.remove(record.id)

    def _put_memories(self, rows: list[tuple[Memory, bytes]]) -> None:
        self.index.put_memories(
            (memory, terms_of_memory(memory, card)) for memory, card in rows if memory.status == "active"
        )
        for memory, _ in rows:
            if memory.status != "active":
                self.index.remove(memory.id)

    def _put_turns(self, rows: Iterable[tuple[TurnCard, bytes]]) -> None:
        silenced = []

        def audible() -> Iterator[tuple[TurnCard, bytes]]:
            for turn, terms in rows:
                self._unlist(turn.id)
                self.cards[turn.id] = turn
                if turn.silenced:
                    silenced.append(turn.id)
                    continue
                if turn.unread:
                    self.unread[turn.workspace][turn.id] = turn
                yield turn, terms

        self.index.put_turns(audible())
        self.silenced.update(silenced)
        for id in silenced:
            self.index.remove(id)

    def _unlist(self, id: str) -> None:
        self.silenced.discard(id)
        if old := self.cards.pop(id, None):
            self.unread[old.workspace].pop(id, None)


def _with_terms(card: bytes, reader: Reader) -> tuple[TurnCard, bytes]:
    turn, terms = read_turn_card(card)
    if terms is None:
        terms = turn_terms(reader.get(TURNS, turn.id) or Turn(id=turn.id, time=turn.time))
    return turn, terms
