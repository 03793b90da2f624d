"""What has happened lately: the conversations, the changes, and what memory cost."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from gateway.core.policy import is_listed
from gateway.core.records import PAUSE_SECONDS, Candidate, Turn, View
from gateway.memory import lookup
from gateway.memory.owner_memory import OwnerMemory


@dataclass(frozen=True, slots=True)
class Log:
    conversations: list[list[Turn]]  # each from its oldest turn on, and the one that went on last at the end
    changes: list[Candidate]  # the oldest first


def log(owner: OwnerMemory, view: View, session: str | None, limit: int) -> Log:
    """Return the latest `limit` turns, by conversation, and as many changes. `session` may be a glob."""

    def is_wanted(record: Turn | Candidate) -> bool:
        named = session is None or is_listed(record.sessions, (session,))
        return named and view.sees_workspace(record.workspace)

    changes = list(islice(filter(is_wanted, lookup.candidates(owner)), limit))
    return Log(list(_conversations(islice(filter(is_wanted, lookup.turns(owner)), limit)))[::-1], changes[::-1])


def _conversations(newest_first: Iterable[Turn]) -> Iterator[list[Turn]]:
    latest: dict[object, list[Turn]] = {}
    found: list[list[Turn]] = []
    for turn in newest_first:
        later = latest.get(key := (turn.conversation or turn.sessions, turn.workspace))
        if later is None or (not turn.conversation and later[-1].time - turn.time > PAUSE_SECONDS):
            found.append(later := [])
            latest[key] = later
        later.append(turn)
    return (turns[::-1] for turns in found)
