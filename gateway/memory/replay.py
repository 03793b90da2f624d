"""Finds the replay records of a conversation, and stores new ones."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from gateway.core import jsonio
from gateway.core.lifetimes import DAY
from gateway.core.records import ReplayRecord
from gateway.dialects.conversation import Conversation
from gateway.dialects.replay import Slot
from gateway.memory.owner_memory import RETRY_SECONDS, OwnerMemory
from gateway.store.rows import Reader, Writer
from gateway.store.tables import REPLAY_RECORDS

IDLE_DAYS = 30


@dataclass(frozen=True, slots=True, kw_only=True)
class ReplayHistory:
    """The replay records of one conversation."""

    head: str  # the fingerprint of the whole history
    retry_key: str  # shared only by a request with the very same system prompt and messages
    slots: list[Slot]
    applied: list[Slot]  # those that change the model's view: all, unless some were dropped or `replay = false`
    provider_state: ReplayRecord | None  # sums up the history that the provider holds
    unfinished: ReplayRecord | None  # of this same request, which broke off a moment ago after memory calls

    @property
    def records(self) -> list[ReplayRecord]:
        return self._records_of(self.slots)

    @property
    def applied_records(self) -> list[ReplayRecord]:
        return self._records_of(self.applied)

    @property
    def parent(self) -> ReplayRecord | None:
        """The record of the request before this one."""
        return next((slot.record for slot in reversed(self.slots) if slot.record), self.provider_state)

    def current_turn_only(self, conversation: Conversation) -> Self:
        """Apply only the current turn's records, and those that leave out a `/memory` exchange."""
        turn_start = max((step.start for step in conversation.steps if step.kind == "words"), default=-1)
        applied = [
            slot
            for slot in self.applied
            if (slot.record and slot.record.omitted) or (slot.reply and slot.reply.start > turn_start)
        ]
        return replace(self, applied=applied)

    def without_edits(self, count: int | None = None) -> Self:
        """Stop applying the first `count` slots, or all. `/memory` exchanges stay left out."""
        omitted = [slot for slot in self.applied[:count] if slot.record and slot.record.omitted]
        return replace(self, applied=[*omitted, *([] if count is None else self.applied[count:])])

    def going_idle(self, now: float) -> tuple[str, ...]:
        """Return the ids of the records that were last marked as used over a day ago."""
        return tuple(record.id for record in self.records if now - record.time > DAY)

    def _records_of(self, slots: Iterable[Slot]) -> list[ReplayRecord]:
        return [record for record in (self.provider_state, *(slot.record for slot in slots)) if record]


def match(
    owner: OwnerMemory,
    reader: Reader,
    conversation: Conversation,
    history: ReplayHistory,
    sessions: tuple[str, ...],
    now: float,
    waiting: Mapping[str, ReplayRecord],
) -> ReplayHistory:
    """Give an unmatched history the replay record of each earlier request, from the store or `waiting` to be in it."""
    dialect = conversation.dialect
    by_request = owner.replay_records(reader, [slot.request for slot in history.slots])
    for record in (each for each in waiting.values() if each.request in by_request):
        by_request[record.request] = [record, *by_request[record.request]]
    _assign_records(history.slots, by_request, sessions)
    state_id = _provider_state_id(owner, dialect.continues(conversation.body))
    open_id = _open_id(owner, history.head, sessions)
    named = reader.get_many(REPLAY_RECORDS, [state_id, open_id]) | dict(waiting)
    attempt = named.get(open_id)
    is_same = attempt and attempt.retry_key in ("", history.retry_key) and attempt.dialect == dialect.name
    unfinished = attempt if attempt and is_same and attempt.rounds and now - attempt.time < RETRY_SECONDS else None
    history = replace(history, provider_state=named.get(state_id), unfinished=unfinished)
    restarts = (at for at, slot in enumerate(history.slots) if slot.record and slot.record.fit.restarts)
    return history.without_edits(max(restarts, default=0))


def unmatched(
    owner: OwnerMemory, conversation: Conversation, workspace: str, sessions: tuple[str, ...]
) -> ReplayHistory:
    """Return the conversation's fingerprints, with no records."""
    dialect, body = conversation.dialect, conversation.body
    continues = dialect.continues(body)
    head, slots = _slots(conversation, owner.store.digest("history", owner.name, workspace, continues))
    asked = jsonio.dumps((dialect.instructions(body), conversation.items))
    key = owner.store.digest("retry", head, hashlib.sha256(asked).hexdigest(), *sessions)
    return ReplayHistory(head=head, retry_key=key, slots=slots, applied=slots, provider_state=None, unfinished=None)


def provider_state_workspace(owner: OwnerMemory, reader: Reader, conversation: Conversation) -> str | None:
    """Return the workspace of a history that the provider holds, since only its first request may have named one."""
    continues = conversation.dialect.continues(conversation.body)
    provider_state = reader.get(REPLAY_RECORDS, _provider_state_id(owner, continues)) if continues else None
    return provider_state.workspace if provider_state else None


def _slots(conversation: Conversation, seed: str) -> tuple[str, list[Slot]]:
    """Return the whole history's fingerprint, and a slot for each point at which a request may have ended."""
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


def _assign_records(
    slots: Sequence[Slot], by_request: dict[str, list[ReplayRecord]], sessions: tuple[str, ...]
) -> None:
    """Give each slot its record. Two conversations can open alike, so follow the parents back from the newest."""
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
    """Return the record made for this reply, else an interrupted one, of whose reply the client may hold a part."""
    fitting = (
        record for record in candidates if (record.reply in (reply, "") if reply else record.sessions == sessions)
    )
    return max(
        fitting, key=lambda record: (record.reply == reply, record.sessions == sessions, record.time), default=None
    )


def identified(
    owner: OwnerMemory, record: ReplayRecord | None, state: ReplayRecord | None, response_ids: Iterable[str]
) -> Iterator[ReplayRecord]:
    """Yield a request's record under an id made from its content, and its provider state under each response's."""
    if record and record.reply:
        effect = jsonio.dumps((record.parent, record.block, record.rounds, record.tools, record.unsigned)).decode()
        yield replace(record, id=owner.store.digest("edit", record.request, record.reply, effect, *record.sessions))
    elif record:
        yield replace(record, id=unfinished_id(owner, record))
    if state:
        yield from (replace(state, id=_provider_state_id(owner, id)) for id in response_ids)


def unfinished_id(owner: OwnerMemory, record: ReplayRecord) -> str:
    return _open_id(owner, record.request, record.sessions)


def save(owner: OwnerMemory, tx: Writer, record: ReplayRecord) -> None:
    """Store a record. A finished one replaces its request's unfinished one."""
    if record.request and record.reply:
        tx.delete(REPLAY_RECORDS, [unfinished_id(owner, record)])
    tx.put(REPLAY_RECORDS, record, lookup=record.request)


def touch(tx: Writer, ids: Iterable[str], now: float) -> None:
    """Mark records as used, so that a living conversation's do not go idle."""
    for record in tx.get_many(REPLAY_RECORDS, ids).values():
        tx.put(REPLAY_RECORDS, replace(record, time=now))


def drop_idle(tx: Writer, now: float) -> None:
    tx.delete_older(REPLAY_RECORDS, now - IDLE_DAYS * DAY)


def _open_id(owner: OwnerMemory, request: str, sessions: tuple[str, ...]) -> str:
    return owner.store.digest("open", request, *sessions)


def _provider_state_id(owner: OwnerMemory, response_id: str) -> str:
    return owner.store.digest("kept", owner.name, response_id)
