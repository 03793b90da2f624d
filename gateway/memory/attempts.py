"""Which turn a request writes to: its own, that of the try it repeats, or the one that its tool loop began.

Only the very same request replaces a reply. Where two differ, each keeps a turn of its own.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace

from gateway.core.records import Attempt, ReplayRecord, Turn, new_id
from gateway.memory.cards import put_turn
from gateway.memory.owner_memory import RETRY_SECONDS, OwnerMemory
from gateway.memory.write.redact import redact
from gateway.recall.text.terms import digest_of
from gateway.store.rows import Reader, Writer
from gateway.store.tables import TOMBSTONES, TURNS


@dataclass(frozen=True, slots=True)
class TurnTarget:
    """Where a reply goes in the archive."""

    turn: Turn  # with the part of its reply that earlier requests gave
    start: int = 0  # the length of that part
    lookup: str | None = None  # by which a retry finds it; None when a tool loop goes on
    extends: str = ""  # the mark of the stored turn that it adds to
    overrules: bool = False  # of two requests that go on from the same part, the client keeps the later
    spare_id: str = field(default_factory=lambda: new_id("t"))  # in case another request takes the turn first

    def with_reply(self, text: str, shown: Iterable[str]) -> Turn:
        reply = "\n\n".join(filter(None, (self.turn.reply, redact(text))))
        return replace(self.turn, reply=reply, shown=tuple(dict.fromkeys((*self.turn.shown, *shown))))


def mark_of(turn: Turn) -> str:
    """Return a text that tells one state of a turn from another."""
    return f"{turn.attempt.key}:{digest_of(turn.reply)}"


def target_for_words(owner: OwnerMemory, reader: Reader, turn: Turn, waiting: Mapping[str, Turn]) -> TurnTarget:
    """Start a new turn or, if the same request came lately, aim at that turn to replace its reply."""
    key = turn.attempt.key
    # The lookup changes with the time, so that a daily prompt does not pile up under one.
    period = int(turn.time // RETRY_SECONDS)
    lookups = [owner.store.digest(key, str(each)) for each in (period, period - 1)]
    known = {each.id: each for each in reader.find(TURNS, lookups)} | dict(waiting)
    tries = (each for each in known.values() if each.attempt.key == key and turn.time - each.time < RETRY_SECONDS)
    first = max(tries, key=lambda each: each.attempt.model == turn.attempt.model, default=None)
    if first is None:  # it may not have been answered yet
        first = owner.first_try(replace(turn, words=""))
        stored = known.get(first.id) or reader.get(TURNS, first.id) if first.id != turn.id else None
        if (stored and (stored.attempt.key != key or turn.time - stored.time >= RETRY_SECONDS)) or (
            first.id != turn.id and reader.get(TOMBSTONES, first.id)
        ):
            first = owner.first_try(replace(turn, words=""), afresh=True)
    same = replace(turn, id=first.id, time=first.time, conversation=first.conversation, parent=first.parent)
    return TurnTarget(same, lookup=lookups[0])


def target_in_turn(
    stored: Turn, before: ReplayRecord, attempt: Attempt, said_so_far: Callable[[], str], *, overrules: bool = False
) -> TurnTarget:
    """Aim at the turn of the request `before`, after its reply. `said_so_far` gives that reply as the client has it."""
    overrules = overrules and before.turn_mark.endswith(f":{digest_of(stored.reply[: before.turn_length])}")
    if overrules or stored.attempt.key == attempt.key or before.turn_mark in ("", mark_of(stored)):
        turn = replace(stored, reply=stored.reply[: before.turn_length], attempt=attempt)
        return TurnTarget(turn, len(turn.reply), extends=mark_of(stored), overrules=overrules)
    # Another try has taken the turn, and the client has gone on with this one.
    id = new_id("t", bytes.fromhex(attempt.key))
    turn = replace(stored, id=id, reply=redact(said_so_far()), attempt=attempt, read=0)
    return TurnTarget(turn, len(turn.reply))


def target_continuing(stored: Turn, start: int, attempt: Attempt) -> TurnTarget:
    """Aim at a reply that the client asks to go on with. The request brings its text again, from `start` on."""
    return TurnTarget(replace(stored, reply=stored.reply[:start], attempt=attempt), start, extends=mark_of(stored))


def target_chosen(stored: Turn, record: ReplayRecord, reply: str, *, is_taken: bool) -> TurnTarget:
    """Aim at a turn whose reply a swipe replaced. If another chat has gone on from that one, both are kept."""
    id = new_id("t", bytes.fromhex(record.id)) if is_taken else stored.id
    read = min(stored.read, len(stored.words))
    return TurnTarget(
        replace(stored, id=id, reply=redact(reply), read=read, unread=True), extends=mark_of(stored), spare_id=stored.id
    )


def keep_chosen(tx: Writer, chosen: TurnTarget) -> None:
    """Store it, unless the turn that it was made from has changed, or has been muted or erased."""
    stored = tx.get(TURNS, chosen.spare_id)
    if (
        stored
        and mark_of(stored) == chosen.extends
        and not stored.silenced_by
        and not tx.get(TOMBSTONES, chosen.turn.id)
    ):
        put_turn(tx, replace(chosen.turn, dropped=stored.dropped, distilled=stored.distilled))


def settle(reader: Reader, target: TurnTarget) -> tuple[Turn, bool]:
    """Return the turn as it is to be stored now, and whether it is to be. Writes may come twice, and out of order."""
    turn, found = target.turn, reader.get_many(TURNS, (target.spare_id, target.turn.id))
    if (stored := found.get(target.spare_id) or found.get(turn.id)) is None:
        return turn, not reader.get(TOMBSTONES, turn.id)
    mine, theirs = turn.attempt, stored.attempt
    turn = replace(
        turn,
        id=stored.id,
        time=stored.time,
        shown=tuple(dict.fromkeys((*stored.shown, *turn.shown))),
        silenced_by=stored.silenced_by,
        dropped=stored.dropped,
        distilled=stored.distilled and stored.words == turn.words,
        read=min(stored.read, len(stored.words) + target.start),
        unread=True,
    )
    # A client may fall back on another model, but two models' finished replies are both worth keeping.
    if mine.key == theirs.key and not (mine.finished and theirs.finished and mine.model != theirs.model):
        if mine.finished:
            return turn, not theirs.finished or mine.time >= theirs.time
        # A try that fails must not cost the reply that another gave.
        return turn, not theirs.finished and (mine.time == theirs.time or len(stored.reply) <= target.start)
    if mark_of(stored) == target.extends:
        return turn, True
    if target.overrules and stored.reply.startswith(turn.reply[: target.start]):
        return turn, mine.time >= theirs.time
    is_held = theirs.time >= mine.time and stored.reply.startswith(turn.reply)
    return (
        (turn, False)
        if is_held or not mine.finished
        else (replace(turn, id=target.spare_id, time=mine.time, read=0), True)
    )
