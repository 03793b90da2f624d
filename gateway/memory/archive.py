"""Links a new turn to the one before it, and stores the turns that an import brings."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from gateway.core.records import Turn
from gateway.memory.cards import put_turn
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.withdraw.silencing import withdrawn_among
from gateway.memory.withdraw.tombstones import digest_of
from gateway.memory.write.redact import redact
from gateway.recall.text.terms import digest_of as digest_of_text
from gateway.recall.text.terms import turn_terms
from gateway.store.rows import Reader, Writer
from gateway.store.tables import TOMBSTONES, TURNS

RECENT_TURNS = 50  # searched for a turn's parent when no replay record names it
ENDING_CHARS = 200

Endings = tuple[int, int]


def linked(turn: Turn, parent: Turn | None) -> Turn:
    """Return a new turn as the next one after `parent`, or as the first of its conversation."""
    if parent is None:
        return replace(turn, conversation=turn.conversation or turn.id)
    turn = with_tool_output(turn, parent.provenance.read_tool_output)
    agents_own = "" if turn.conversation == turn.id else turn.conversation
    return replace(turn, parent=parent.id, conversation=agents_own or parent.conversation or parent.id)


def with_tool_output(turn: Turn, has_read: bool) -> Turn:
    return replace(turn, provenance=replace(turn.provenance, read_tool_output=True)) if has_read else turn


def first_stored(reader: Reader, ids: Iterable[str], waiting: Mapping[str, Turn]) -> Turn | None:
    return next(filter(None, (waiting.get(id) or reader.get(TURNS, id) for id in ids)), None)


def endings(words: str, reply: str) -> Endings:
    """Return hashes of how a turn's two texts end, by which it is known in a client's history."""
    said, replied = (
        digest_of_text(redact(text.rstrip()[-10 * ENDING_CHARS :])[-ENDING_CHARS:]) for text in (words, reply)
    )
    return said, replied


def latest_ending(reader: Reader, like: Turn, wanted: Endings) -> Turn | None:
    """Find the recent turn of the same session that ends most alike."""

    def likeness(turn: Turn) -> int:
        return sum(
            bool(one) and one == other for one, other in zip(endings(turn.words, turn.reply), wanted, strict=True)
        )

    return max(filter(likeness, _recent(reader, like)), key=likeness, default=None)


def latest_of_session(reader: Reader, like: Turn) -> Turn | None:
    return next(_recent(reader, like), None)


def has_sequel(reader: Reader, turn: Turn, now: float) -> bool:
    """Whether a recent turn follows it."""
    return any(each.parent == turn.id for each in _recent(reader, replace(turn, time=now)))


def any_withdrawn(owner: OwnerMemory, reader: Reader, ids: Sequence[str]) -> bool:
    """Whether one of the rows has been forgotten, corrected or erased."""
    return bool(withdrawn_among(owner, reader, ids) or reader.get_many(TOMBSTONES, ids))


def _recent(reader: Reader, like: Turn) -> Iterator[Turn]:
    turns = islice(reader.scan(TURNS, newest_first=True, after=(like.time, ""), page=10), RECENT_TURNS)
    return (turn for turn in turns if (turn.sessions, turn.workspace) == (like.sessions, like.workspace))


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
