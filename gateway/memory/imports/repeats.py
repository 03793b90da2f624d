"""Knows a turn that is stored already, and brings it up to date from a later copy."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from gateway.core.records import Turn
from gateway.memory.cards import put_turn
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.withdraw.tombstones import SAID, digest_of, is_erased, words_key
from gateway.memory.write.redact import redact
from gateway.store.rows import Writer
from gateway.store.tables import TOMBSTONES, TURNS

NEAR_SECONDS = 300  # between a log's time for a message and the gateway's
OPENING_CHARS = 24
TELLING_CHARS = 16  # shorter words, such as "go on", are not known again without their reply


class _Stored(NamedTuple):
    id: str
    time: float
    conversation: str  # its most specific session name
    opening: str | None  # of its reply; None if it was imported, and so is known by its conversation


class Repeats:
    """Finds the stored or erased copy of a turn that has another id: it came through the gateway, or by another way."""

    def __init__(self, owner: OwnerMemory) -> None:
        self._owner = owner
        self._stored: defaultdict[tuple[str, int], list[_Stored]] = defaultdict(list)
        self._found: dict[str, str] = {}
        with owner.reading() as reader:
            for turn in reader.scan(TURNS):
                opening = None if turn.provenance.author == "import" else _opening(turn.reply)
                self._add(
                    words_key(owner, turn.words), _Stored(turn.id, turn.time, "".join(turn.sessions[-1:]), opening)
                )
            for tombstone in (each for each in reader.scan(TOMBSTONES) if SAID in each.extra):
                key, time = tombstone.extra[SAID]
                self._add(key, _Stored(tombstone.id, time, "", ""))

    def _add(self, key: str, stored: _Stored) -> None:
        self._stored[key, int(stored.time // NEAR_SECONDS)].append(stored)

    def stored_id(self, turn: Turn) -> str:
        """Return the id of the turn's stored copy, or else its own. A stored turn is the copy of only one."""
        if not self._stored or turn.id in self._found:
            return self._found.get(turn.id, turn.id)
        key, period = words_key(self._owner, redact(turn.words)), int(turn.time // NEAR_SECONDS)
        opening = _opening(turn.reply)
        matches = [
            (each.id != turn.id, not _agree(each.opening, opening), abs(each.time - turn.time), each, near)
            for near in (self._stored.get((key, period + step), []) for step in (-1, 0, 1))
            for each in near
            if abs(each.time - turn.time) < NEAR_SECONDS
            if each.id == turn.id or each.conversation in turn.sessions[-1:] or _agree(each.opening, opening)
        ]
        if not matches:
            return turn.id
        *_, copy, near = min(matches, key=lambda match: match[:3])
        near.remove(copy)
        return self._found.setdefault(turn.id, copy.id)


def _opening(reply: str) -> str:
    return "".join(redact(reply[: 20 * OPENING_CHARS]).split())[:OPENING_CHARS]


def _agree(stored: str | None, given: str) -> bool:
    return stored is not None and (stored.startswith(given) or given.startswith(stored))


@dataclass(slots=True)
class Sorted:
    """A batch of turns, by what the store holds of them."""

    new: list[Turn] = field(default_factory=list)
    erased: int = 0
    placed: list[str] = field(default_factory=list)  # were given a workspace
    updated: int = 0  # those, and the ones whose reply has grown or was regenerated


def update_known(owner: OwnerMemory, turns: Sequence[Turn], workspace: str, *, dry_run: bool) -> Sorted:
    """Bring the stored turns up to date with a batch, and give `workspace` to those that have none."""
    result = Sorted()
    with owner.reading() as reader:
        known = reader.get_many(TURNS, (turn.id for turn in turns))
        new: dict[str, Turn] = {}
        for turn in (each for each in turns if each.id not in known):
            new[turn.id] = _later(new.get(turn.id, turn), turn)
        # Words that were erased before they had an answer must not come back with one.
        telling = (turn for turn in new.values() if turn.reply and len(turn.words) >= TELLING_CHARS)
        digests = {turn.id: digest_of(owner, replace(turn, reply="")) for turn in telling}
        erased = {each.digest for each in reader.find(TOMBSTONES, digests.values())}
    result.new = [turn for turn in new.values() if digests.get(turn.id) not in erased]
    result.erased = len(new) - len(result.new)
    due = [turn for turn in turns if turn.id in known and _merged(known[turn.id], turn, workspace) != known[turn.id]]
    if due:
        with owner.reading() if dry_run else owner.writing() as tx:
            for turn in due:
                stored = tx.get(TURNS, turn.id)
                if stored and not is_erased(owner, tx, merged := _merged(stored, turn, workspace)):
                    result.updated += 1
                    result.placed += [turn.id] * (merged.workspace != stored.workspace)
                    if isinstance(tx, Writer):
                        put_turn(tx, merged)
    return result


def _merged(stored: Turn, given: Turn, workspace: str) -> Turn:
    if stored.provenance.author in ("", given.provenance.author) and given.reply != stored.reply:
        stored = _later(stored, replace(given, reply=redact(given.reply)))
    return stored.in_workspace(workspace) if workspace == given.workspace and not stored.workspace else stored


def _later(turn: Turn, copy: Turn) -> Turn:
    """Return the turn with the copy's reply, if that has grown or is newer."""
    is_newer = (copy.reply_time or 0) > (turn.reply_time or float("inf"))
    if turn.reply.startswith(copy.reply) or not (is_newer or copy.reply.startswith(turn.reply)):
        return turn
    read = min(turn.read, len(turn.words)) if turn.unread else len(turn.words) + len(copy.reply)
    return replace(turn, reply=copy.reply, reply_time=copy.reply_time, read=read)
