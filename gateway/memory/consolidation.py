"""Hands the model the turns that it has not yet gone through for things worth keeping.

Each turn carries its own mark, so a workspace's cursor is simply its oldest unread turn. That holds
across restarts, for turns imported into the past, and for a turn that grows after it was read.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice

from gateway.core.lifetimes import day_number
from gateway.core.records import Turn, TurnCard, View
from gateway.memory.caches import SearchCache
from gateway.memory.cards import update_turn
from gateway.memory.owner_memory import OwnerMemory, put_state
from gateway.store.rows import Writer
from gateway.store.tables import TURNS

MAX_CODE_POINTS = 8000
MAX_TURNS = 100
_REMINDED = "reminded-on"  # the day on which a block last asked for consolidation


@dataclass(frozen=True, slots=True)
class Passage:
    turn: Turn
    words: str
    reply: str
    end: int  # the turn's mark once this has been read

    @property
    def finishes_turn(self) -> bool:
        return self.end >= _length(self.turn)


def has_backlog(cache: SearchCache, view: View, count: int) -> bool:
    unread = filter(view.sees_turn, _unread(cache, view))
    return count > 0 and next(islice(unread, count - 1, None), None) is not None


def was_reminded_today(owner: OwnerMemory, now: float) -> bool:
    return bool(owner.cached_state(_REMINDED) == day_number(now))


def note_reminder(tx: Writer, now: float) -> None:
    put_state(tx, _REMINDED, day_number(now))


def _unread(cache: SearchCache, view: View) -> Iterator[TurnCard]:
    ours = (ids for name, ids in cache.unread.items() if view.projects.same(name, view.workspace))
    return (cache.cards[id] for ids in ours for id in ids)


def oldest_unread(
    owner: OwnerMemory, view: View, marks: Mapping[str, int], rounds: int | None = None
) -> tuple[list[Passage], int]:
    """Return the next passages past `marks`, and how many turns are unread after them."""
    with owner.reading() as reader:
        with owner.searching(reader) as cache:
            cards = list(_unread(cache, view))
        ids = [card.id for card in sorted(filter(view.sees_turn, cards), key=lambda card: (card.time, card.id))]
        passages: list[Passage] = []
        room, remaining = MAX_CODE_POINTS, len(ids)
        for id in ids:
            if not room or len(passages) >= min(rounds or MAX_TURNS, MAX_TURNS):
                break
            turn = reader.get(TURNS, id)
            start = max(turn.read, marks.get(id, 0)) if turn else 0
            if turn is None or marks.get(id, -1) >= _length(turn):
                remaining -= 1
                continue
            end = min(_length(turn), start + room)
            if passages and end < _length(turn):
                break  # a turn is cut only when it cannot fit by itself
            reply = turn.reply[max(0, start - len(turn.words)) : max(0, end - len(turn.words))]
            passages.append(Passage(turn, turn.words[start:end], reply, end))
            room -= max(0, end - start)
            remaining -= passages[-1].finishes_turn
    return passages, remaining


def mark_read(tx: Writer, marks: Mapping[str, int]) -> None:
    for id, turn in tx.get_many(TURNS, marks).items():
        read = max(turn.read, marks[id])
        update_turn(tx, replace(turn, read=read, unread=read < _length(turn)))


def _length(turn: Turn) -> int:
    return len(turn.words) + len(turn.reply)
