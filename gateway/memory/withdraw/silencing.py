"""Takes out of recall the turns that stated or repeated something since corrected or forgotten."""

from collections.abc import Iterable
from dataclasses import replace

from gateway.core.records import Memory, Turn
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.withdraw.claims import Claim
from gateway.store.rows import Reader
from gateway.store.tables import TURNS

# The share of a claim's terms from which a turn is worth reading. An echo may hold little more than one word.
_MAY_STATE, _MAY_ECHO = 0.65, 0.2


class Silencer:
    """Works out which turns change. The write path stores `changed`."""

    def __init__(self, owner: OwnerMemory, reader: Reader, earlier: dict[str, Turn]) -> None:
        self._owner = owner
        self._reader = reader
        self._earlier = earlier  # changed already in this transaction
        self.changed: dict[str, Turn] = {}

    def turn(self, id: str) -> Turn | None:
        return next(iter(self._turns([id])), None)

    def silence(self, record: Memory | Turn, claim: Claim) -> None:
        source = record.id if isinstance(record, Turn) else record.source_turn
        everywhere = isinstance(record, Memory) and record.scope != "workspace"
        with self._owner.searching(self._reader) as cache:
            likely = {*cache.index.turns_sharing(claim.search_text, _MAY_STATE), *cache.silenced}
            ids = {*cache.index.turns_sharing(claim.search_text, _MAY_ECHO), *likely}
            ids = {id for id in ids if everywhere or cache.cards[id].workspace == record.workspace}
        for turn in self._turns([*sorted(ids), *([source] if source else [])]):
            shown = record.id in turn.shown or (source is not None and source in turn.shown)
            if turn.id == source or (claim.echoed_in(turn) if shown else turn.id in likely and claim.stated_in(turn)):
                self._mark(turn, (*turn.silenced_by, record.id))

    def release(self, cause: str) -> None:
        with self._owner.searching(self._reader) as cache:
            ids = sorted({*cache.silenced, *self._earlier, *self.changed})
        for turn in self._turns(ids):
            if cause in turn.silenced_by:
                self._mark(turn, (id for id in turn.silenced_by if id != cause))

    def free(self, turn: Turn) -> None:
        self.release(turn.id)
        self._mark(turn, ())

    def _mark(self, turn: Turn, causes: Iterable[str]) -> None:
        self.changed[turn.id] = replace(turn, silenced_by=tuple(dict.fromkeys(causes)))

    def _turns(self, ids: list[str]) -> list[Turn]:
        stored = self._reader.get_many(TURNS, ids)
        return [self.changed.get(id) or self._earlier.get(id) or turn for id, turn in stored.items()]


def causes_to_silence(owner: OwnerMemory, reader: Reader, turn: Turn) -> tuple[str, ...]:
    """Return the ids of the withdrawn records that a new turn's model was shown, and that the turn repeats."""
    if not turn.shown:
        return ()
    memories = owner.catalog.memories
    claims = {}
    for memory in filter(None, map(memories.get, turn.shown)):
        if memory.status in ("superseded", "forgotten"):
            truth = memories.get(memory.superseded_by or "")
            claims[memory.id] = Claim.of(memory.content, truth.content if truth else "")
    with owner.searching(reader) as cache:
        silenced = cache.silenced.intersection(turn.shown)
    for earlier in reader.get_many(TURNS, silenced).values():
        for cause in earlier.silenced_by:
            stated = memories[cause].content if cause in memories else earlier.words or earlier.reply
            truth = memories.get(memories[cause].superseded_by or "") if cause in memories else None
            claims.setdefault(cause, Claim.of(stated, truth.content if truth else ""))
    return tuple(id for id, claim in claims.items() if claim.outdated and claim.echoed_in(turn))
