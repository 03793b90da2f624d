"""Takes out of recall the turns that stated or repeated something since corrected, forgotten or rejected."""

from collections.abc import Container, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property

from gateway.core.records import Candidate, Memory, Turn, TurnCard
from gateway.memory.cards import update_turn
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.withdraw.claims import Claim
from gateway.memory.withdraw.echoes import Strength
from gateway.memory.withdraw.links import Links, Record, Usage, text_of, wording_of
from gateway.store.rows import Reader, Writer
from gateway.store.tables import CANDIDATES, TURNS

Key = tuple[str, ...]


class Searches:
    """The searches of one change, kept out of its transaction.

    The change is first rehearsed on a reader, which runs them. In the transaction their results are only looked
    up. Afterwards `catch_up` mutes what was stored in between.
    """

    def __init__(self, owner: OwnerMemory) -> None:
        self._owner = owner
        self._links: Links | None = None
        self._found: dict[Key, list[str]] = {}
        self._seq = 0  # the owner's counter at the first search

    def ids(self, reader: Reader, record: Record, truth: str) -> list[str]:
        """Return the ids of the turns and memories that go with the record."""
        key = _key(record, truth)
        if key not in self._found and not isinstance(reader, Writer):
            if self._links is None:
                self._seq, self._links = self._owner.catalog.version.seq, Links(self._owner, reader)
            self._found[key] = _search(self._links, record, truth)
        return self._found.get(key, [])

    def catch_up(self, withdrawn: Sequence[tuple[Record, str]], seq: int) -> None:
        """Mute the echoes that the searches came too early for. `seq` is that of the change's transaction."""
        if not withdrawn or (seq == self._seq + 1 and all(_key(*each) in self._found for each in withdrawn)):
            return
        with self._owner.reading() as reader:
            links, late = Links(self._owner, reader), {turn.id for turn, _ in reader.changed(TURNS, self._seq)}
            with self._owner.searching(reader) as cache:
                read = cache.cards.keys() - late
            found = {}
            for record, truth in withdrawn:
                known = self._found.get(_key(record, truth))
                found[record.id] = _search(
                    links, record, truth, known or (), {*read, *known} if known is not None else ()
                )
        if any(found.values()):
            with self._owner.writing() as tx:
                silencer = Silencer(self._owner, tx, self)
                for cause in _withdrawn(self._owner, tx, found):
                    silencer.mark(found[cause], cause)
                silencer.store(tx)


def _key(record: Record, truth: str) -> Key:
    """A memory that a change makes up has another id in the rehearsal, so its text and place stand for it."""
    return (*((record.scope, record.workspace) if isinstance(record, Memory) else [record.id]), text_of(record), truth)


def _search(
    links: Links, record: Record, truth: str, known: Iterable[str] = (), skip: Container[str] = ()
) -> list[str]:
    if isinstance(record, Candidate):
        found = links.made_from(record, through=known, skip=skip)
        # What the person said before the write was asked for is theirs, whatever becomes of it.
        return [
            each.record.id for each in found if each.record.time > record.time or each.record.id == record.source_turn
        ]
    if not (claim := Claim.of(text_of(record), truth)).outdated:
        return []
    ids: list[str] = []
    alike = [each.record.id for each in links.stating(record, claim, skip)]
    if isinstance(record, Turn):
        ids += (record.id, *(memory.id for memory in links.saved_from(record.id)))
    elif record.source_turn:
        ids.append(record.source_turn)
    for each in links.made_from(record, wording_of(record, truth), through=[*ids, *known], alike=alike, skip=skip):
        if isinstance(each.record, Turn) or each.strength > Strength.WEAK:
            ids.append(each.record.id)
    return [*alike, *ids]


class Silencer:
    """Works out which turns change."""

    def __init__(
        self, owner: OwnerMemory, reader: Reader, searches: Searches, earlier: "Silencer | None" = None
    ) -> None:
        self._owner, self._reader, self._searches = owner, reader, searches
        self._earlier = earlier.changed if earlier else {}  # changed already in this transaction
        self.changed: dict[str, Turn] = {}
        self.withdrawn: list[tuple[Record, str]] = []

    def turn(self, id: str) -> Turn | None:
        return next(iter(self._turns([id])), None)

    def silence(self, record: Record, truth: str = "") -> list[str]:
        """Mute the turns that go with the record, and return their ids with those of the memories that do."""
        self.withdrawn.append((record, truth))
        ids = self._searches.ids(self._reader, record, truth)
        self.mark([record.id, *ids], record.id)
        return ids

    def mark(self, ids: Iterable[str], cause: str) -> None:
        for turn in self._turns(ids):
            self._set(turn, (*turn.silenced_by, cause))

    def release(self, cause: str) -> None:
        for turn in self._turns({*self._silenced, *self._earlier, *self.changed}):
            if cause in turn.silenced_by:
                self._set(turn, (id for id in turn.silenced_by if id != cause))

    def free(self, turn: Turn) -> None:
        self.release(turn.id)
        self._set(turn, ())

    def take_over(self, other: "Silencer") -> None:
        self.changed |= other.changed
        self.withdrawn += other.withdrawn

    def store(self, tx: Writer) -> None:
        for turn in self.changed.values():
            update_turn(tx, turn)

    @cached_property
    def _silenced(self) -> set[str]:
        with self._owner.searching(self._reader) as cache:
            return set(cache.silenced)

    def _set(self, turn: Turn, causes: Iterable[str]) -> None:
        self.changed[turn.id] = replace(turn, silenced_by=tuple(dict.fromkeys(causes)))

    def _turns(self, ids: Iterable[str]) -> list[Turn]:
        stored = self._reader.get_many(TURNS, sorted(ids))
        return [self.changed.get(id) or self._earlier.get(id) or turn for id, turn in stored.items()]


def seen_up_to(owner: OwnerMemory, reader: Reader, id: str) -> list[str]:
    """Return the ids of a turn, of those before it in its conversation, and of all that they were shown."""
    earlier: dict[str, Turn | TurnCard] = {}
    with owner.searching(reader) if owner.has_index else nullcontext() as cache:  # a turn is stored without waiting
        while id not in earlier and (card := cache.cards.get(id) if cache else reader.get(TURNS, id)):
            earlier[id], id = card, card.parent
    return [id for card in earlier.values() for id in (card.id, *card.shown)]


def withdrawn_among(owner: OwnerMemory, reader: Reader, seen: Sequence[str]) -> dict[str, Record]:
    """Return the withdrawn records that a model has seen, by themselves or through a turn that they muted."""
    if not seen:
        return {}
    with owner.searching(reader) if owner.has_index else nullcontext() as cache:
        silenced = cache.silenced.intersection(seen) if cache else seen
    causes = (cause for turn in reader.get_many(TURNS, silenced).values() for cause in turn.silenced_by)
    return _withdrawn(owner, reader, {*(id for id in seen if not id.startswith("t_")), *causes})


def causes_to_silence(owner: OwnerMemory, reader: Reader, turn: Turn, withdrawn: Iterable[Record]) -> tuple[str, ...]:
    """Return the ids of those withdrawn records that a new turn repeats."""
    causes = []
    for record in withdrawn:
        successor = owner.catalog.memories.get(record.superseded_by or "") if isinstance(record, Memory) else None
        wording, usage = wording_of(record, successor.content if successor else ""), Usage(owner, reader, record.time)
        if isinstance(record, Candidate):  # only the reply announces a write
            echo = wording.echo_in("", turn.reply, usage.is_common)
        elif isinstance(record, Turn) and wording.echo_in(turn.words, "", usage.is_common):
            echo = None  # the person has chosen to say it again
        else:
            echo = wording.echo_in(turn.words, turn.reply, usage.is_common)
        if echo or (isinstance(record, Memory) and record.source_turn == turn.id and wording.claims):
            causes.append(record.id)
    return tuple(causes)


def _withdrawn(owner: OwnerMemory, reader: Reader, ids: Iterable[str]) -> dict[str, Record]:
    ids = list(ids)
    memories = filter(None, map(owner.catalog.memories.get, ids))
    turns = reader.get_many(TURNS, (id for id in ids if id.startswith("t_"))).values()
    candidates = reader.get_many(CANDIDATES, (id for id in ids if id.startswith("c_"))).values()
    records: list[Record] = [
        *(each for each in memories if each.status in ("superseded", "forgotten")),
        *(each for each in turns if each.id in each.silenced_by),
        *(each for each in candidates if each.outcome != "applied"),
    ]
    return {record.id: record for record in records}
