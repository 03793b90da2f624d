"""Finds the replay records of a conversation, and stores new ones."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from gateway.dialects.conversation import Conversation
from gateway.dialects.edits import Slot
from gateway.ground import jsonio
from gateway.ground.lifetimes import DAY
from gateway.ground.records import Edit
from gateway.memory.archive import RETRY_SECONDS
from gateway.memory.space import Space
from gateway.store.rows import Reader, Writer
from gateway.store.tables import EDITS, TOMBSTONES

IDLE_DAYS = 30


@dataclass(frozen=True, slots=True)
class Past:
    head: str  # the fingerprint of the whole history
    slots: list[Slot]
    kept: Edit | None  # sums up the history that the provider keeps
    cut_short: Edit | None  # of this same request, which failed a moment ago after running memory tools
    edits: list[Edit]  # the one that is kept, then those of the slots


def look_up(
    space: Space,
    reader: Reader,
    conversation: Conversation,
    workspace: str,
    sessions: tuple[str, ...],
    now: float,
) -> Past:
    continues = conversation.dialect.continues(conversation.body)
    head, slots = _slots(conversation, space.store.digest("history", space.owner, workspace, continues))
    _choose(slots, space.replay_records(reader, [slot.request for slot in slots]), sessions)
    kept_id, open_id = _kept_id(space, continues), _open_id(space, head, sessions)
    named = reader.get_many(EDITS, [kept_id, open_id])
    attempt = named.get(open_id)
    fresh = attempt and attempt.rounds and now - attempt.time < RETRY_SECONDS
    kept = named.get(kept_id)
    edits = [edit for edit in (kept, *[slot.edit for slot in slots]) if edit]
    return Past(head, slots, kept, attempt if fresh else None, edits)


def kept_workspace(space: Space, reader: Reader, conversation: Conversation) -> str | None:
    """That of the history which the provider keeps, since only its first request may have named one."""
    continues = conversation.dialect.continues(conversation.body)
    kept = reader.get(EDITS, _kept_id(space, continues)) if continues else None
    return kept.workspace if kept else None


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


def _choose(slots: Sequence[Slot], by_request: dict[str, list[Edit]], sessions: tuple[str, ...]) -> None:
    """Two conversations can share their opening, so each edit names the one before it."""
    known = {edit.id for edits in by_request.values() for edit in edits}
    later: Edit | None = None
    for slot in reversed(slots):
        candidates = by_request[slot.request]
        if later and (later.parent is None or later.parent in known):
            slot.edit = next((edit for edit in candidates if edit.id == later.parent), None)
        else:
            slot.edit = _likeliest(candidates, slot.reply.digest.hex() if slot.reply else None, sessions)
        later = slot.edit or later


def _likeliest(candidates: list[Edit], reply: str | None, sessions: tuple[str, ...]) -> Edit | None:
    """The edit made for this reply, else one whose reply was interrupted, of which the client may hold a part."""
    fitting = (edit for edit in candidates if (edit.reply in (reply, "") if reply else edit.sessions == sessions))
    return max(fitting, key=lambda edit: (edit.reply == reply, edit.sessions == sessions, edit.time), default=None)


def store(space: Space, tx: Writer, edit: Edit) -> None:
    """Stores it under an id made from what it does. A finished edit replaces the open one of its request."""
    open_id = _open_id(space, edit.request, edit.sessions)
    id = open_id
    if edit.reply:
        effect = jsonio.dumps((edit.parent, edit.block, edit.rounds, edit.tools, edit.unsigned)).decode()
        id = space.store.digest("edit", edit.request, edit.reply, effect, *edit.sessions)
        tx.delete(EDITS, [open_id])
    tx.put(EDITS, replace(edit, id=id), lookup=edit.request)


def store_kept(space: Space, tx: Writer, past: Past, edit: Edit, ids: Sequence[str], provider_id: str) -> None:
    """For a history that the provider keeps: all that a request continuing from one of `ids` must know."""
    edits = [*past.edits, edit]
    summary = replace(
        edit,
        request="",
        block="",
        rounds=(),
        # The history holds the conversation's own turns too.
        shown=tuple(dict.fromkeys(id for each in edits for id in (*each.shown, each.turn) if id)),
        noticed=tuple(dict.fromkeys(id for each in edits for id in each.noticed)),
        reminded=any(each.reminded for each in edits),
        provider_id=provider_id,
    )
    for id in ids:
        tx.put(EDITS, replace(summary, id=_kept_id(space, id)))


def without_erased(tx: Writer, edit: Edit) -> Edit:
    """An erase may have come while the model was answering."""
    erased = tx.get_many(TOMBSTONES, [*edit.shown, edit.turn or ""])
    return replace(edit, block="", rounds=(), results=()) if erased else edit


def touch(tx: Writer, edits: Iterable[Edit], now: float) -> None:
    """Keeps a living conversation's records from going idle."""
    for edit in tx.get_many(EDITS, (edit.id for edit in edits if now - edit.time > DAY)).values():
        tx.put(EDITS, replace(edit, time=now))


def drop_idle(tx: Writer, now: float) -> None:
    tx.delete_older(EDITS, now - IDLE_DAYS * DAY)


def _open_id(space: Space, request: str, sessions: tuple[str, ...]) -> str:
    return space.store.digest("open", request, *sessions)


def _kept_id(space: Space, response_id: str) -> str:
    return space.store.digest("kept", space.owner, response_id)
