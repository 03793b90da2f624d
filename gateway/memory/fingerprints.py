"""Finds the replay record of each earlier request in a history, by a fingerprint that chains its steps."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence

from gateway.core.records import ReplayRecord
from gateway.dialects.conversation import Step
from gateway.dialects.replay import Slot

Lookup = Callable[[Sequence[str]], Mapping[str, list[ReplayRecord]]]  # records, by their request's fingerprint


def chained(steps: Sequence[Step], seed: str, resumed: Mapping[int, str] | None = None) -> tuple[str, list[Slot]]:
    """Return the whole history's fingerprint, and a slot for each point at which a request may have ended.

    `resumed` gives the fingerprint before a reply, by the reply's position, where earlier history is cut off.
    """
    slots, chain, before_message = [], seed, seed
    # Words that a compaction kept without their replies are no longer the requests that they were.
    compacted = max((at for at, step in enumerate(steps) if step.kind == "summary"), default=0)
    for at, step in enumerate(steps):
        words = steps[at - 1] if at and steps[at - 1].kind == "words" else None
        if step.kind == "reply":
            chain = resumed.get(step.start, chain) if resumed else chain
            slots.append(Slot(chain, words, step))
        elif words and at > compacted:
            slots.append(Slot(chain, words, None))
        # A part's digest covers the parts before it, so that a message is the same however it is cut.
        if not (words and words.start == step.start):
            before_message = chain
        chain = hashlib.sha256(before_message.encode() + step.digest).hexdigest()[:32]
    return chain, slots


def assign_records(slots: Sequence[Slot], look_up: Lookup, sessions: tuple[str, ...]) -> None:
    """Give each slot its record. Two conversations can open alike, so follow the parents back from the newest."""
    by_request = look_up([slot.request for slot in slots])
    known = {record.id for records in by_request.values() for record in records}
    later: ReplayRecord | None = None
    for slot in reversed(slots):
        candidates = by_request[slot.request]
        if later and (later.parent is None or later.parent in known):
            slot.record = next((record for record in candidates if record.id == later.parent), None)
        else:
            slot.record = likeliest(candidates, slot.reply.digest.hex() if slot.reply else None, sessions)
        later = slot.record or later


def likeliest(candidates: Iterable[ReplayRecord], reply: str | None, sessions: tuple[str, ...]) -> ReplayRecord | None:
    """Return the record made for this reply, else an interrupted one, of whose reply the client may hold a part."""
    fitting = (
        record for record in candidates if (record.reply in (reply, "") if reply else record.sessions == sessions)
    )
    return max(
        fitting, key=lambda record: (record.reply == reply, record.sessions == sessions, record.time), default=None
    )


def has_gap(slots: Sequence[Slot]) -> bool:
    """Whether records may be missing: the last reply has none, or one names a parent that was not found."""
    found = {slot.record.id: slot.record for slot in slots if slot.record}
    last = next((slot for slot in reversed(slots) if slot.reply), None)
    return bool(last and not last.record) or any(each.parent and each.parent not in found for each in found.values())


def filled_in(slots: Sequence[Slot], others: Iterable[Slot]) -> list[Slot]:
    """Give slots without a record the one found at the same place by another reading of the history."""
    found = {_place(slot): slot for slot in others if slot.record}
    filled = []
    for slot in slots:
        other = None if slot.record else found.get(_place(slot))
        filled.append(
            slot if other is None else other if other.reply else Slot(slot.request, slot.words, None, other.record)
        )
    return filled


def _place(slot: Slot) -> int:
    step = slot.reply or slot.words
    return step.start if step else -1
