"""What has happened lately: the conversations, the changes, and what memory cost."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import TypeVar

from gateway.core.policy import is_listed
from gateway.core.records import PAUSE_SECONDS, Candidate, Turn, TurnCard, View
from gateway.memory import lookup
from gateway.memory.owner_memory import OwnerMemory

AnyTurn = TypeVar("AnyTurn", Turn, TurnCard)


@dataclass(frozen=True, slots=True)
class Log:
    conversations: list[list[Turn]]  # each from its oldest turn on, and the one that went on last at the end
    changes: list[Candidate]  # the oldest first


@dataclass(frozen=True, slots=True, kw_only=True)
class Cost:
    """What memory added to the requests since some time."""

    requests: int
    block_chars: int  # each block once, though later requests send it again
    tool_schema_chars: int
    hidden_rounds: int
    input_tokens: int
    cached_tokens: int
    cached_share: float | None  # None if no provider reported tokens


def log(owner: OwnerMemory, view: View, session: str | None, limit: int) -> Log:
    """Return the latest `limit` turns, by conversation, and as many changes. `session` may be a glob."""

    def is_wanted(record: Turn | Candidate) -> bool:
        named = session is None or is_listed(record.sessions, (session,))
        return named and view.sees_workspace(record.workspace)

    changes = list(islice(filter(is_wanted, lookup.candidates(owner)), limit))
    return Log(list(by_conversation(islice(filter(is_wanted, lookup.turns(owner)), limit)))[::-1], changes[::-1])


def cost(owner: OwnerMemory, since: float) -> Cost:
    receipts = list(takewhile(lambda each: each.time >= since, lookup.receipts(owner)))
    rounds = [usage for each in receipts for usage in each.rounds]
    sent, cached = sum(each.input for each in rounds), sum(each.cached for each in rounds)
    return Cost(
        requests=len(receipts),
        block_chars=sum(each.chars for each in receipts),
        tool_schema_chars=sum(each.tool_chars * len(each.rounds) for each in receipts),
        hidden_rounds=sum(len(each.rounds[1:]) for each in receipts),
        input_tokens=sent,
        cached_tokens=cached,
        cached_share=round(cached / sent, 3) if sent else None,
    )


def by_conversation(newest_first: Iterable[AnyTurn]) -> Iterator[list[AnyTurn]]:
    """Group turns, each group from its oldest on, and the group that went on last first."""
    latest: dict[object, list[AnyTurn]] = {}
    found: list[list[AnyTurn]] = []
    for turn in newest_first:
        later = latest.get(key := (turn.conversation or turn.sessions, turn.workspace))
        if later is None or (not turn.conversation and later[-1].time - turn.time > PAUSE_SECONDS):
            found.append(later := [])
            latest[key] = later
        later.append(turn)
    return (turns[::-1] for turns in found)
