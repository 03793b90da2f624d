"""Stores what one request leaves behind, in one transaction."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Self

from gateway.core.records import Receipt, ReplayRecord, Tombstone, Turn
from gateway.memory import archive, attempts, consolidation, replay
from gateway.memory.attempts import TurnTarget
from gateway.memory.cards import put_turn
from gateway.memory.injection import count_uses
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.withdraw.echoes import Strength
from gateway.memory.withdraw.erase_filter import EraseFilter, strings
from gateway.memory.withdraw.links import Record
from gateway.memory.withdraw.meanwhile import Exposure
from gateway.memory.withdraw.silencing import causes_to_silence, seen_up_to, withdrawn_among
from gateway.recall.text.terms import turn_terms
from gateway.store.rows import Reader, Writer
from gateway.store.tables import RECEIPTS


@dataclass(frozen=True, slots=True, kw_only=True)
class RequestRows:
    time: float
    store_seq: int  # the owner's counter when the request began
    seen: tuple[str, ...] = ()  # ids of all that its model had in view: what it was shown, and its own turns
    target: TurnTarget | None = None  # with the reply
    follows: archive.Endings | None = None  # of the turn before it, if the store was away and that is yet to be found
    chosen: TurnTarget | None = None  # the turn before it, with the reply that a swipe had replaced
    replay_record: ReplayRecord | None = None
    anchor: str = ""  # an id, by which that record is found if the history before it is cut off
    replayed: tuple[str, ...] = ()  # ids of earlier replay records, to keep from going idle
    provider_state: ReplayRecord | None = None
    provider_state_ids: tuple[str, ...] = ()  # the response ids by which a later request may continue
    receipt: Receipt | None = None
    used: tuple[str, ...] = ()  # ids of the memories that were recalled
    marks: dict[str, int] = field(default_factory=dict)  # how far consolidation has read each turn

    def without_changes_to_memory(self) -> Self:
        """Keep what a read-only session leaves: its replay records and its receipt."""
        return replace(self, target=None, chosen=None, used=(), marks={})

    def without_reply(self) -> Self:
        """Keep the person's words, and what earlier requests of the turn replied."""
        if not (target := self.target):
            return self
        return self.with_turn(replace(target.turn, reply=target.turn.reply[: target.start]))

    def with_turn(self, turn: Turn) -> Self:
        """Put in another state of the turn, and make the other rows name that."""
        assert self.target is not None
        record, state = (
            each and replace(each, turn=turn.id, turn_length=len(turn.reply), turn_mark=attempts.mark_of(turn))
            for each in (self.replay_record, self.provider_state)
        )
        receipt = self.receipt and replace(self.receipt, turn=turn.id)
        target = replace(self.target, turn=turn)
        return replace(self, target=target, replay_record=record, provider_state=state, receipt=receipt)

    def scrubbed(self, erased: EraseFilter) -> Self:
        """Remove what an erase would from the same rows in the store."""
        record, state, receipt = map(erased.scrub, (self.replay_record, self.provider_state, self.receipt))
        target = None if self.target and erased.takes(self.target.turn) else self.target
        return replace(self, target=target, chosen=None, replay_record=record, provider_state=state, receipt=receipt)


def store(owner: OwnerMemory, rows: RequestRows, exposure: Exposure, max_receipts: int, *, durable: bool) -> None:
    """Analyse the rows, and then store them. If something was withdrawn in between, do it again."""
    if rows.follows:
        rows = _linked_late(owner, rows)
        exposure = Exposure(rows.store_seq, rows.seen)
    while True:
        with owner.reading() as reader:
            version = owner.catalog.version
            tombstones, withdrawn = basis = _basis(owner, reader, rows, exposure)
            left, causes = _checked(owner, reader, rows, exposure, tombstones, withdrawn.values())
        terms = turn_terms(left.target.turn) if left.target else b""
        with owner.writing(durable=durable) as tx:
            if tx.version() == version or _basis(owner, tx, rows, exposure) == basis:
                return _put(owner, tx, left, terms, causes, max_receipts)


def _linked_late(owner: OwnerMemory, rows: RequestRows) -> RequestRows:
    """Find the turn before one that was said while the store was away, and through it what its model had seen."""
    with owner.reading() as reader:
        if not (
            rows.target and rows.follows and (parent := archive.latest_ending(reader, rows.target.turn, rows.follows))
        ):
            return rows
        seen = (*rows.seen, *seen_up_to(owner, reader, parent.id))
    return replace(rows, seen=seen).with_turn(archive.linked(rows.target.turn, parent))


def _basis(
    owner: OwnerMemory, reader: Reader, rows: RequestRows, exposure: Exposure
) -> tuple[list[Tombstone], dict[str, Record]]:
    """Return what has been erased since the request began, and the withdrawn rows that its model has seen."""
    # The links reach further back than the replay records, past an outage or a compaction.
    earlier = seen_up_to(owner, reader, rows.target.turn.parent) if rows.target and rows.target.turn.parent else ()
    return exposure.tombstones(reader), withdrawn_among(owner, reader, (*exposure.seen, *earlier))


def _checked(
    owner: OwnerMemory,
    reader: Reader,
    rows: RequestRows,
    exposure: Exposure,
    tombstones: list[Tombstone],
    withdrawn: Iterable[Record],
) -> tuple[RequestRows, tuple[str, ...]]:
    """Return the rows without what was erased while the model answered, and the ids that mute their turn."""
    causes: tuple[str, ...] = ()
    if tombstones:
        rows = rows.scrubbed(EraseFilter({each.id for each in tombstones}))
        # Its hidden rounds may quote a row that an earlier request was shown.
        record = rows.replay_record
        if record and record.rounds and exposure.echo(owner, reader, "", "\n".join(strings(record.rounds))):
            receipt = rows.receipt and replace(rows.receipt, sent=None)
            rows = replace(rows, replay_record=EraseFilter({record.id}).scrub(record), receipt=receipt)
    if tombstones and (target := rows.target):
        echo = exposure.echo(owner, reader, target.turn.words, target.turn.reply[target.start :])
        if echo is Strength.WEAK:
            causes = tuple(exposure.erased(reader))
        elif echo:
            rows = rows.without_reply()
    if rows.target:
        causes += causes_to_silence(owner, reader, rows.target.turn, withdrawn)
    return rows, causes


def _put(
    owner: OwnerMemory, tx: Writer, rows: RequestRows, terms: bytes, causes: tuple[str, ...], max_receipts: int
) -> None:
    if rows.chosen:
        attempts.keep_chosen(tx, rows.chosen)
    if target := rows.target:
        turn, is_due = attempts.settle(tx, target)
        rows = rows.with_turn(turn)
        if is_due and (turn.words or turn.reply):
            silenced_by = tuple(dict.fromkeys((*turn.silenced_by, *causes)))
            put_turn(tx, replace(turn, silenced_by=silenced_by), terms=terms, lookup=target.lookup)
    for record in replay.identified(owner, rows.replay_record, rows.provider_state, rows.provider_state_ids):
        replay.save(owner, tx, record)
    if rows.anchor and rows.replay_record:
        replay.save_anchor(tx, rows.anchor, rows.replay_record)
    replay.touch(tx, rows.replayed, rows.time)
    if rows.receipt:
        _save_receipt(tx, rows.receipt, max_receipts)
    count_uses(owner, tx, rows.used, rows.time)
    consolidation.mark_read(tx, rows.marks)
    if rows.replay_record and rows.replay_record.reminded:
        consolidation.note_reminder(tx, rows.time)


def _save_receipt(tx: Writer, receipt: Receipt, limit: int) -> None:
    tx.put(RECEIPTS, receipt)
    if tx.seq % (1 + limit // 100) == 0:  # counting them each time would cost more than the rest
        tx.keep_newest(RECEIPTS, limit)
