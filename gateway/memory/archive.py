"""Keeping turns: those that pass through the proxy, and those that an import brings."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

from gateway.core.records import Turn
from gateway.memory.cards import put_turn
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.replay import RETRY_SECONDS
from gateway.memory.withdraw.silencing import causes_to_silence
from gateway.memory.withdraw.tombstones import digest_of
from gateway.memory.write.redact import redact
from gateway.recall.text.terms import turn_terms
from gateway.store.rows import Reader, Writer
from gateway.store.tables import TOMBSTONES, TURNS

SHOWN_KEPT = 200  # of a long conversation's ids, the latest
RECENT_TURNS = 50  # searched for a turn's parent when no replay record names it
ENDING_CHARS = 200


@dataclass(frozen=True, slots=True)
class TurnTarget:
    """Where a reply goes in the archive."""

    turn: Turn  # with the part of its reply that earlier rounds gave
    lookup: str | None  # by which a retry finds it; None when a tool loop goes on
    replaces: Turn | None = None  # as it is stored, if this reply takes the place of an earlier one

    def with_reply(self, text: str, shown: Iterable[str]) -> Turn:
        reply = "\n\n".join(filter(None, (self.turn.reply, redact(text))))
        return replace(self.turn, reply=reply, shown=tuple(dict.fromkeys(shown))[-SHOWN_KEPT:])


def linked(turn: Turn, parent: Turn | None) -> Turn:
    """Return a new turn as the next one after `parent`, or as the first of its conversation."""
    if parent is None:
        return replace(turn, conversation=turn.conversation or turn.id)
    turn = with_tool_output(turn, parent.provenance.read_tool_output)
    return replace(turn, parent=parent.id, conversation=turn.conversation or parent.conversation or parent.id)


def with_tool_output(turn: Turn, has_read: bool) -> Turn:
    return replace(turn, provenance=replace(turn.provenance, read_tool_output=True)) if has_read else turn


def first_stored(reader: Reader, ids: Iterable[str]) -> Turn | None:
    return next(filter(None, (reader.get(TURNS, id) for id in ids)), None)


def latest_with_reply(reader: Reader, like: Turn, reply: str) -> Turn | None:
    """Find a recent turn of the same session by the end of its reply."""
    ending = redact(reply).strip()[-ENDING_CHARS:]
    return next((turn for turn in _recent(reader, like) if ending and turn.reply.rstrip().endswith(ending)), None)


def latest_of_session(reader: Reader, like: Turn) -> Turn | None:
    return next(_recent(reader, like), None)


def _recent(reader: Reader, like: Turn) -> Iterator[Turn]:
    turns = islice(reader.scan(TURNS, newest_first=True, page=10), RECENT_TURNS)
    return (turn for turn in turns if (turn.sessions, turn.workspace) == (like.sessions, like.workspace))


def target_for_words(owner: OwnerMemory, reader: Reader, turn: Turn, request: str) -> TurnTarget:
    """Start a new turn or, if the same request came lately, aim at that turn to replace its reply."""
    # The lookup changes with the time, so that a daily prompt does not pile up under one.
    period = int(turn.time // RETRY_SECONDS)
    lookups = [owner.store.digest(request, str(each), *turn.sessions) for each in (period, period - 1)]
    for earlier in reader.find(TURNS, lookups):
        if turn.time - earlier.time < RETRY_SECONDS:
            again = replace(
                turn, id=earlier.id, time=earlier.time, conversation=earlier.conversation, parent=earlier.parent
            )
            return TurnTarget(again, lookups[0], earlier if earlier.reply else None)
    return TurnTarget(turn, lookups[0])


def target_in_turn(reader: Reader, id: str, reply_length: int) -> TurnTarget | None:
    """Aim at a stored turn, after that much of its reply. None if it has been erased."""
    if (turn := reader.get(TURNS, id)) is None:
        return None
    return TurnTarget(replace(turn, reply=turn.reply[:reply_length]), None, turn if turn.reply[reply_length:] else None)


def save_turn(owner: OwnerMemory, tx: Writer, turn: Turn, terms: bytes | None, lookup: str | None) -> None:
    if tx.get(TOMBSTONES, turn.id):  # erased while the model was answering
        return
    causes = causes_to_silence(owner, tx, turn)
    if stored := tx.get(TURNS, turn.id):
        causes = tuple(dict.fromkeys((*stored.silenced_by, *causes)))
        turn = replace(turn, read=min(stored.read, len(stored.words)) if lookup else stored.read, unread=True)
    put_turn(tx, replace(turn, silenced_by=causes), terms=terms, lookup=lookup)


@dataclass(slots=True)
class Tally:
    added: int = 0
    duplicates: int = 0
    erased: int = 0


def adopt_turns(owner: OwnerMemory, turns: Iterable[Turn], tally: Tally, *, dry_run: bool = False) -> None:
    """Stores a batch from elsewhere in one transaction, but for ids that are known and texts that were erased."""
    batch = [replace(turn, words=redact(turn.words), reply=redact(turn.reply)) for turn in turns]
    with owner.reading() as reader:
        known = reader.get_many(TURNS, (turn.id for turn in batch))
    fresh = {turn.id: turn for turn in batch if turn.id not in known}
    tally.duplicates += len(batch) - len(fresh)
    if not fresh:
        return
    digests = {id: digest_of(owner, turn) for id, turn in fresh.items()}
    terms = {} if dry_run else {id: turn_terms(turn) for id, turn in fresh.items()}
    with owner.reading() if dry_run else owner.writing() as tx:
        erased = {
            *tx.get_many(TOMBSTONES, fresh),
            *(each.digest for each in tx.find(TOMBSTONES, digests.values())),
        }
        for id, turn in fresh.items():
            if id in erased or digests[id] in erased:
                tally.erased += 1
                continue
            tally.added += 1
            if isinstance(tx, Writer):
                put_turn(tx, turn, terms=terms[id])
