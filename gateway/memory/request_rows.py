"""Stores what one request leaves behind, in one transaction."""

from dataclasses import dataclass, field, replace
from typing import Self

from gateway.core.records import Receipt, ReplayRecord, Turn
from gateway.memory import archive, consolidation, replay
from gateway.memory.injection import count_uses
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.withdraw.erase_filter import ERASED
from gateway.recall.text.terms import turn_terms
from gateway.store.rows import Reader, Writer
from gateway.store.tables import RECEIPTS, TOMBSTONES


@dataclass(frozen=True, slots=True, kw_only=True)
class RequestRows:
    time: float
    store_seq: int  # the owner's counter when the request began
    turn: Turn | None = None
    turn_lookup: str | None = None
    replay_record: ReplayRecord | None = None
    replayed: tuple[str, ...] = ()  # ids of earlier replay records, to keep from going idle
    provider_state: ReplayRecord | None = None
    provider_state_ids: tuple[str, ...] = ()  # the response ids by which a later request may continue
    receipt: Receipt | None = None
    used: tuple[str, ...] = ()  # ids of the memories that were recalled
    marks: dict[str, int] = field(default_factory=dict)  # how far consolidation has read each turn

    def without_changes_to_memory(self) -> Self:
        """Keep what a read-only session leaves: its replay records and its receipt."""
        return replace(self, turn=None, used=(), marks={})


def store(owner: OwnerMemory, rows: RequestRows, max_receipts: int) -> None:
    analysed = rows.turn
    terms = turn_terms(analysed) if analysed else b""  # before the transaction, since a long text takes a while
    with owner.writing(searches=bool(analysed and analysed.shown), durable=False) as tx:
        if tx.version().seq != rows.store_seq:
            rows = _without_erased(tx, rows)
        if rows.turn and (rows.turn.words or rows.turn.reply):
            archive.save_turn(owner, tx, rows.turn, terms if rows.turn is analysed else None, rows.turn_lookup)
        if rows.replay_record:
            replay.save(owner, tx, rows.replay_record)
        if rows.provider_state:
            replay.save_provider_state(owner, tx, rows.provider_state, rows.provider_state_ids)
        replay.touch(tx, rows.replayed, rows.time)
        if rows.receipt:
            _save_receipt(tx, rows.receipt, max_receipts)
        count_uses(owner, tx, rows.used, rows.time)
        consolidation.mark_read(tx, rows.marks)


def _without_erased(reader: Reader, rows: RequestRows) -> RequestRows:
    """Take out whatever may quote a record that was erased while the model was answering."""

    def any_erased(*ids: str | None) -> bool:
        return bool(reader.get_many(TOMBSTONES, filter(None, ids)))

    turn, record, state, receipt = rows.turn, rows.replay_record, rows.provider_state, rows.receipt
    if turn and any_erased(*turn.shown):
        turn = replace(turn, reply="", shown=())
    if record and any_erased(record.turn, *record.shown):
        record = replace(record, block="", rounds=(), results=())
        # The provider waits for an answer to each call, so only their text goes.
        state = state and replace(state, results=tuple(replace(each, text=ERASED) for each in state.results))
    if receipt and any_erased(receipt.turn, *(each.id for each in (*receipt.recalled, *receipt.passed_over))):
        receipt = replace(receipt, recalled=(), passed_over=())
    return replace(rows, turn=turn, replay_record=record, provider_state=state, receipt=receipt)


def _save_receipt(tx: Writer, receipt: Receipt, limit: int) -> None:
    tx.put(RECEIPTS, receipt)
    if tx.seq % (1 + limit // 100) == 0:  # counting them each time would cost more than the rest
        tx.keep_newest(RECEIPTS, limit)
