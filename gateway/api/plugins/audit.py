"""The audit routes, in the shapes of dsh-memory-v2."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import Annotated, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from gateway.api.http import Call
from gateway.api.shapes import first_page, position
from gateway.core.errors import BadInput
from gateway.core.jsonio import Json
from gateway.core.records import Candidate, Kind, Mention, Outcome, Receipt
from gateway.core.times import iso_time, parse_moment
from gateway.core.validation import AnyCase
from gateway.memory import lookup
from gateway.memory.owner_memory import OwnerMemory

Entry = TypeVar("Entry", Candidate, Receipt)

_COLLECTIONS: dict[Kind, str] = {"fact": "语义", "conclusion": "结论", "profile": "画像", "temporary": "临时"}
_STATES: dict[Outcome, str] = {"applied": "已转正", "pending": "待审批", "refused": "已拒绝"}


class AuditQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    since: Annotated[float, BeforeValidator(parse_moment)] = 0
    session: str | None = None
    outcome: Annotated[str | None, AnyCase] = None
    limit: int = Field(default=50, ge=1, le=1000)
    cursor: str | None = None


def candidates(call: Call, query: AuditQuery) -> Json:
    """Attempts to change memories, the newest first."""
    owner = call.owner
    _check_outcome(query, tuple(_STATES))
    found, cursor = _page(lookup.candidates(owner, position(query.cursor)), query, lambda each: each.outcome)
    return {"条数": len(found), "候选": [_candidate(owner, each) for each in found], "next_cursor": cursor}


def receipts(call: Call, query: AuditQuery) -> Json:
    """What memory did for each request, as ids without text, the newest first."""
    owner = call.owner
    _check_outcome(query, ("recalled", "none"))
    found, cursor = _page(
        lookup.receipts(owner, position(query.cursor)), query, lambda each: "recalled" if each.recalled else "none"
    )
    return {"条数": len(found), "receipts": list(map(_receipt, found)), "next_cursor": cursor}


def stats(call: Call) -> Json:
    """How many memories the default owner has."""
    owner = call.services.owners.get()
    kinds = Counter(_plugins_kind(memory.kind) for memory in owner.memories() if memory.status == "active")
    return {
        "条数": kinds.total(),
        "各类数量": {name: kinds[kind] for kind, name in _COLLECTIONS.items()},
        "候选数": lookup.count_candidates(owner),
    }


def _plugins_kind(kind: Kind) -> Kind:
    """The plugin has no rules. It pins its profile, as rules are pinned."""
    return "profile" if kind == "rule" else kind


def _page(
    rows: Iterator[Entry], query: AuditQuery, outcome_of: Callable[[Entry], str]
) -> tuple[list[Entry], str | None]:
    """Return the first rows that the query asks for, and the next page's cursor."""
    wanted = (
        each
        for each in takewhile(lambda each: each.time >= query.since, rows)
        if query.outcome in (None, outcome_of(each)) and (query.session is None or query.session in each.sessions)
    )
    return first_page(wanted, query.limit)


def _check_outcome(query: AuditQuery, choices: tuple[str, ...]) -> None:
    if query.outcome not in (None, *choices):
        raise BadInput(f"outcome must be one of {', '.join(choices)}")


def _candidate(owner: OwnerMemory, candidate: Candidate) -> Json:
    stored = owner.catalog.memories.get(candidate.ids[0]) if candidate.ids and candidate.outcome == "applied" else None
    is_new = candidate.action in ("write", "adopt") and not (stored and stored.supersedes)
    return {
        "id": candidate.id,
        "类型": "事实" if is_new else "更新",
        "text": candidate.text,
        "来源": candidate.origin,
        "置信度": 1,
        "created_at": iso_time(candidate.time),
        "状态": _STATES[candidate.outcome],
        "落库id": stored and stored.id,
        "落库类别": stored and _COLLECTIONS[_plugins_kind(stored.kind)],
        **(
            {"实体": stored.entities if stored else ()}
            if is_new
            else {"动作": candidate.action, "原因": candidate.reason}
        ),
        **{
            key: getattr(candidate, key)
            for key in ("action", "origin", "outcome", "reason", "sessions", "workspace", "ids")
        },
    }


def _receipt(receipt: Receipt) -> Json:
    """Return a receipt for an auditor, without the matched words, which are private."""

    def without_words(mentions: tuple[Mention, ...]) -> list[Json]:
        return [{"id": each.id, "score": each.score} for each in mentions]

    plain = ("sessions", "workspace", "agent", "upstream", "turn", "profile", "chars", "tool_calls", "rounds", "notes")
    return {
        "id": receipt.id,
        "created_at": iso_time(receipt.time),
        "recalled": without_words(receipt.recalled),
        "passed_over": without_words(receipt.passed_over),
        **{key: getattr(receipt, key) for key in plain},
    }
