"""Finds the replay records of a conversation, and stores new ones."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from gateway.core import jsonio
from gateway.core.lifetimes import DAY
from gateway.core.records import ReplayRecord
from gateway.dialects.conversation import Conversation
from gateway.dialects.replay import Slot
from gateway.memory.archive import RETRY_SECONDS
from gateway.memory.owner_memory import OwnerMemory
from gateway.store.rows import Reader, Writer
from gateway.store.tables import REPLAY_RECORDS, TOMBSTONES

IDLE_DAYS = 30


@dataclass(frozen=True, slots=True)
class ReplayHistory:
    head: str  # the fingerprint of the whole history
    slots: list[Slot]
    provider_state: ReplayRecord | None  # sums up the history that the provider keeps
    cut_short: ReplayRecord | None  # of this same request, which failed a moment ago after running memory tools
    records: list[ReplayRecord]  # the one that is kept, then those of the slots


def look_up(
    owner: OwnerMemory,
    reader: Reader,
    conversation: Conversation,
    workspace: str,
    sessions: tuple[str, ...],
    now: float,
) -> ReplayHistory:
    continues = conversation.dialect.continues(conversation.body)
    head, slots = _slots(conversation, owner.store.digest("history", owner.name, workspace, continues))
    _choose(slots, owner.replay_records(reader, [slot.request for slot in slots]), sessions)
    state_id, open_id = _provider_state_id(owner, continues), _open_id(owner, head, sessions)
    named = reader.get_many(REPLAY_RECORDS, [state_id, open_id])
    attempt = named.get(open_id)
    fresh = attempt and attempt.rounds and now - attempt.time < RETRY_SECONDS
    provider_state = named.get(state_id)
    records = [record for record in (provider_state, *[slot.record for slot in slots]) if record]
    return ReplayHistory(head, slots, provider_state, attempt if fresh else None, records)


def provider_state_workspace(owner: OwnerMemory, reader: Reader, conversation: Conversation) -> str | None:
    """That of the history which the provider keeps, since only its first request may have named one."""
    continues = conversation.dialect.continues(conversation.body)
    provider_state = reader.get(REPLAY_RECORDS, _provider_state_id(owner, continues)) if continues else None
    return provider_state.workspace if provider_state else None


def _slots(conversation: Conversation, seed: str) -> tuple[str, list[Slot]]:
    steps, slots, chain, before_message = conversation.steps, [], seed, seed
    # Words that a compaction kept without their replies are no longer the requests that they were.
    compacted = max((at for at, step in enumerate(steps) if step.kind == "summary"), default=0)
    for at, step in enumerate(steps):
        words = steps[at - 1] if at and steps[at - 1].kind == "words" else None
        if step.kind == "reply":
            slots.append(Slot(chain, words, step))
        elif words and at > compacted:
            slots.append(Slot(chain, words, None))
        # A part's digest covers the parts before it, so that a message is the same however it is cut.
        if not (words and words.start == step.start):
            before_message = chain
        chain = hashlib.sha256(before_message.encode() + step.digest).hexdigest()[:32]
    return chain, slots


def _choose(slots: Sequence[Slot], by_request: dict[str, list[ReplayRecord]], sessions: tuple[str, ...]) -> None:
    """Two conversations can share their opening, so each edit names the one before it."""
    known = {record.id for records in by_request.values() for record in records}
    later: ReplayRecord | None = None
    for slot in reversed(slots):
        candidates = by_request[slot.request]
        if later and (later.parent is None or later.parent in known):
            slot.record = next((record for record in candidates if record.id == later.parent), None)
        else:
            slot.record = _likeliest(candidates, slot.reply.digest.hex() if slot.reply else None, sessions)
        later = slot.record or later


def _likeliest(candidates: list[ReplayRecord], reply: str | None, sessions: tuple[str, ...]) -> ReplayRecord | None:
    """The edit made for this reply, else one whose reply was interrupted, of which the client may hold a part."""
    fitting = (
        record for record in candidates if (record.reply in (reply, "") if reply else record.sessions == sessions)
    )
    return max(
        fitting, key=lambda record: (record.reply == reply, record.sessions == sessions, record.time), default=None
    )


def store(owner: OwnerMemory, tx: Writer, record: ReplayRecord) -> None:
    """Stores it under an id made from what it does. A finished edit replaces the open one of its request."""
    open_id = _open_id(owner, record.request, record.sessions)
    id = open_id
    if record.reply:
        effect = jsonio.dumps((record.parent, record.block, record.rounds, record.tools, record.unsigned)).decode()
        id = owner.store.digest("edit", record.request, record.reply, effect, *record.sessions)
        tx.delete(REPLAY_RECORDS, [open_id])
    tx.put(REPLAY_RECORDS, replace(record, id=id), lookup=record.request)


def store_provider_state(
    owner: OwnerMemory, tx: Writer, past: ReplayHistory, record: ReplayRecord, ids: Sequence[str], provider_id: str
) -> None:
    """For a history that the provider keeps: all that a request continuing from one of `ids` must know."""
    records = [*past.records, record]
    summary = replace(
        record,
        request="",
        block="",
        rounds=(),
        # The history holds the conversation's own turns too.
        shown=tuple(dict.fromkeys(id for each in records for id in (*each.shown, each.turn) if id)),
        noticed=tuple(dict.fromkeys(id for each in records for id in each.noticed)),
        reminded=any(each.reminded for each in records),
        provider_id=provider_id,
    )
    for id in ids:
        tx.put(REPLAY_RECORDS, replace(summary, id=_provider_state_id(owner, id)))


def without_erased(tx: Writer, record: ReplayRecord) -> ReplayRecord:
    """An erase may have come while the model was answering."""
    erased = tx.get_many(TOMBSTONES, [*record.shown, record.turn or ""])
    return replace(record, block="", rounds=(), results=()) if erased else record


def touch(tx: Writer, records: Iterable[ReplayRecord], now: float) -> None:
    """Keeps a living conversation's records from going idle."""
    for record in tx.get_many(REPLAY_RECORDS, (record.id for record in records if now - record.time > DAY)).values():
        tx.put(REPLAY_RECORDS, replace(record, time=now))


def drop_idle(tx: Writer, now: float) -> None:
    tx.delete_older(REPLAY_RECORDS, now - IDLE_DAYS * DAY)


def _open_id(owner: OwnerMemory, request: str, sessions: tuple[str, ...]) -> str:
    return owner.store.digest("open", request, *sessions)


def _provider_state_id(owner: OwnerMemory, response_id: str) -> str:
    return owner.store.digest("kept", owner.name, response_id)
