"""Finds the replay records of a conversation, and stores new ones."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from gateway.core import jsonio
from gateway.core.lifetimes import DAY
from gateway.core.policy import workspace_key
from gateway.core.projects import folded
from gateway.core.records import ReplayRecord, View
from gateway.dialects.conversation import Conversation, Step
from gateway.dialects.replay import Slot
from gateway.memory import fingerprints
from gateway.memory.owner_memory import RETRY_SECONDS, OwnerMemory
from gateway.memory.replay_secrets import ReplaySecrets
from gateway.store.rows import Reader, Writer
from gateway.store.tables import REPLAY_RECORDS

IDLE_DAYS = 30


@dataclass(frozen=True, slots=True, kw_only=True)
class ReplayHistory:
    """The replay records of one conversation."""

    seed: str  # the fingerprint of an empty history
    head: str  # and of the whole one
    retry_key: str  # shared only by a request with the very same system prompt and messages
    slots: list[Slot]
    applied: list[Slot]  # those that change the model's view: all, unless some were dropped or `replay = false`
    provider_states: Sequence[ReplayRecord] = ()  # one for each reply of the history that the provider holds
    unfinished: ReplayRecord | None = None  # of this same request, which broke off a moment ago after memory calls
    continued: ReplayRecord | None = None  # of the reply that this request asks to go on with

    @property
    def records(self) -> list[ReplayRecord]:
        return self._records_of(self.slots)

    @property
    def applied_records(self) -> list[ReplayRecord]:
        return self._records_of(self.applied)

    @property
    def provider_state(self) -> ReplayRecord | None:
        """That of the response which this request continues."""
        return self.provider_states[-1] if self.provider_states else None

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

    def as_given_to(self, view: View, secrets: ReplaySecrets) -> Self:
        """Unseal the records, and stop applying those made for a model whose words this one may not hear."""
        for slot in self.slots:
            slot.record = slot.record and secrets.opened(slot.record)
        applied = [
            slot
            for slot in self.applied
            if not slot.record or slot.record.omitted or view.may_hear(slot.record.upstream)
        ]
        first_try = self.unfinished if self.unfinished and view.may_hear(self.unfinished.upstream) else None
        return replace(self, applied=applied, unfinished=first_try and secrets.opened(first_try))

    def going_idle(self, now: float) -> tuple[str, ...]:
        """Return the ids of the records that were last marked as used over a day ago."""
        return tuple(record.id for record in self.records if now - record.time > DAY)

    def _records_of(self, slots: Iterable[Slot]) -> list[ReplayRecord]:
        return [*self.provider_states, *(slot.record for slot in slots if slot.record)]


def match(
    owner: OwnerMemory,
    reader: Reader,
    conversation: Conversation,
    history: ReplayHistory,
    sessions: tuple[str, ...],
    now: float,
    waiting: Mapping[str, ReplayRecord],
    former_names: Iterable[str],
) -> ReplayHistory:
    """Give an unmatched history the replay record of each earlier request, from the store or `waiting` to be in it."""
    dialect = conversation.dialect

    def look_up(requests: Sequence[str]) -> dict[str, list[ReplayRecord]]:
        by_request = owner.replay_records(reader, requests)
        for record in (each for each in waiting.values() if each.request in by_request):
            by_request[record.request] = [record, *by_request[record.request]]
        return by_request

    head, slots = history.head, history.slots
    fingerprints.assign_records(slots, look_up, sessions)
    if fingerprints.has_gap(slots) and (resumed := _anchored(owner, reader, conversation, history, sessions)):
        head, slots = fingerprints.chained(conversation.steps, history.seed, resumed)
        fingerprints.assign_records(slots, look_up, sessions)
    elif fingerprints.has_gap(slots):  # the first release read some messages otherwise, and began with the workspace
        steps = conversation.first_release_steps()
        for name in former_names:
            former = fingerprints.chained(steps, _seed(owner, conversation, name))[1]
            fingerprints.assign_records(former, look_up, sessions)
            slots = fingerprints.filled_in(slots, former)
    history = replace(history, head=head, slots=slots, applied=slots)

    state_id = _provider_state_id(owner, dialect.continues(conversation.body))
    open_id = _open_id(owner, history.head, sessions)
    named = reader.get_many(REPLAY_RECORDS, [state_id, open_id]) | dict(waiting)
    attempt = named.get(open_id)
    is_same = attempt and attempt.retry_key in ("", history.retry_key) and attempt.dialect == dialect.name
    unfinished = attempt if attempt and is_same and attempt.rounds and now - attempt.time < RETRY_SECONDS else None
    history = replace(history, provider_states=_chain_to(named.get(state_id), look_up, reader), unfinished=unfinished)
    restarts = (at for at, slot in enumerate(history.slots) if slot.record and slot.record.fit.restarts)
    history = history.without_edits(max(restarts, default=0))
    if begun := conversation.begun:
        own = (record for record in look_up([head])[head] if record.sessions == sessions)
        if continued := fingerprints.likeliest(own, begun.digest.hex(), sessions):
            slot = Slot(head, None, begun, replace(continued, block=""))  # the new record will hold the block
            return replace(history, continued=continued, applied=[*history.applied, slot])
    return history


def _chain_to(state: ReplayRecord | None, look_up: fingerprints.Lookup, reader: Reader) -> list[ReplayRecord]:
    """Return a provider state and those before it, the oldest first. The first release's sums up all before it."""
    others = {each.id: each for each in look_up([state.request])[state.request]} if state and state.request else {}
    chain: dict[str, ReplayRecord] = {}
    while state and state.id not in chain:  # a provider may give one id twice
        chain[state.id], parent = state, state.parent if state.request else None
        state = others.get(parent) or reader.get(REPLAY_RECORDS, parent) if parent else None
    return list(reversed(chain.values()))


def _anchored(
    owner: OwnerMemory, reader: Reader, conversation: Conversation, history: ReplayHistory, sessions: tuple[str, ...]
) -> dict[int, str]:
    """Find the exchanges whose earlier history the client has cut off. Return the fingerprint before each reply."""
    if any(step.kind == "summary" for step in conversation.steps):  # after a compaction, all is due again
        return {}
    ids = {
        slot.reply.start: anchor_id(owner, history, slot.words, slot.reply.digest.hex(), sessions)
        for slot in history.slots
        if slot.words and slot.reply and not slot.record
    }
    found = reader.get_many(REPLAY_RECORDS, ids.values())
    return {start: found[id].request for start, id in ids.items() if id in found}


def anchor_id(owner: OwnerMemory, history: ReplayHistory, words: Step, reply: str, sessions: tuple[str, ...]) -> str:
    """Return the id of an anchor: a row with no text, by which one exchange finds the fingerprint of its history."""
    return owner.store.digest("anchor", history.seed, words.digest.hex(), reply, *sessions)


def save_anchor(tx: Writer, id: str, record: ReplayRecord) -> None:
    tx.put(REPLAY_RECORDS, ReplayRecord(id=id, time=record.time, request=record.request))


def other_tries(owner: OwnerMemory, reader: Reader, record: ReplayRecord) -> list[ReplayRecord]:
    """Return the records of the other replies that the same request got."""
    return [each for each in owner.replay_records(reader, [record.request])[record.request] if each.id != record.id]


def unmatched(owner: OwnerMemory, conversation: Conversation, place: str, sessions: tuple[str, ...]) -> ReplayHistory:
    """Return the conversation's fingerprints, with no records. `place` is its workspace or folder, as it was sent."""
    dialect, body = conversation.dialect, conversation.body
    seed = _seed(owner, conversation, folded(workspace_key(place)))
    head, slots = fingerprints.chained(conversation.steps, seed)
    asked = jsonio.dumps((dialect.instructions(body), conversation.items))
    key = owner.store.digest("retry", head, hashlib.sha256(asked).hexdigest(), *sessions)
    return ReplayHistory(seed=seed, head=head, retry_key=key, slots=slots, applied=slots)


def chain_key(owner: OwnerMemory, history: ReplayHistory, provider_id: str) -> str:
    """Return the `request` that all the provider states of a chain of responses share, so one query finds them."""
    return (history.provider_state and history.provider_state.request) or owner.store.digest("chain", provider_id)


def provider_state_workspace(owner: OwnerMemory, reader: Reader, conversation: Conversation) -> str | None:
    """Return the workspace of a history that the provider holds, since only its first request may have named one."""
    continues = conversation.dialect.continues(conversation.body)
    provider_state = reader.get(REPLAY_RECORDS, _provider_state_id(owner, continues)) if continues else None
    return provider_state.workspace if provider_state else None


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


def _seed(owner: OwnerMemory, conversation: Conversation, place: str) -> str:
    return owner.store.digest("history", owner.name, place, conversation.dialect.continues(conversation.body))


def _open_id(owner: OwnerMemory, request: str, sessions: tuple[str, ...]) -> str:
    return owner.store.digest("open", request, *sessions)


def _provider_state_id(owner: OwnerMemory, response_id: str) -> str:
    return owner.store.digest("kept", owner.name, response_id)
