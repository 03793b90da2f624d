"""Attempts to change memories: the log of them, and the queue of those that wait for approval."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from gateway.api.http import Call
from gateway.api.shapes import Milliseconds, NextCursor, Paged, Seconds, excerpt, first_page, position
from gateway.core.records import Candidate, Memory, Outcome
from gateway.core.validation import AnyCase
from gateway.memory import lookup
from gateway.memory.write.changes import Effect
from gateway.memory.write.writes import MAX_CONTENT

QUOTE_CHARS = 400


class CandidateQuery(Paged):
    outcome: Annotated[Outcome | None, AnyCase] = None


class Affected(BaseModel):
    id: str
    text: str


class Proposed(BaseModel):
    """A memory that a pending change would save. Null is left to the version before, or to the defaults."""

    content: str
    scope: str | None
    kind: str | None
    tags: list[str] | None
    entities: list[str] | None
    aliases: list[str] | None
    ttl: float | None = Field(description="Seconds until it may be out of date.")
    valid_until: Seconds | None


class Attempt(BaseModel):
    id: str
    createdAt: Milliseconds
    action: str
    origin: str
    outcome: Outcome
    reason: str
    content: str = Field(description="What it would store.")
    scope: str | None = Field(description="The scope that a pending change asks for.")
    tags: list[str] = Field(description="The tags that a pending change asks for.")
    proposed: list[Proposed]
    claim: str = Field(description="What a pending correction overrules.")
    sessions: tuple[str, ...]
    workspace: str
    affects: list[Affected] = Field(description="The other records that it replaces, forgets or restores.")


class AttemptPage(BaseModel):
    items: list[Attempt]
    next_cursor: NextCursor


class Queue(BaseModel):
    items: list[Attempt] = Field(description="The oldest first.")
    autoApproveAfterMs: int = Field(description="Always 0: nothing is approved by waiting.")


class Verdict(BaseModel):
    id: str
    action: Annotated[Literal["approve", "reject"], AnyCase]


class Ruling(BaseModel):
    id: str
    outcome: Outcome
    effects: tuple[Effect, ...]


class Decided(BaseModel):
    ok: bool
    result: Ruling


def page(call: Call, query: CandidateQuery) -> AttemptPage:
    """Every attempt to change memories, the newest first."""
    found, cursor = first_page(lookup.candidates(call.owner, position(query.cursor), query.outcome), query.limit)
    return AttemptPage(items=_attempts(call, found), next_cursor=cursor)


def pending(call: Call) -> Queue:
    """All the changes that wait for approval."""
    return Queue(items=_attempts(call, call.actions().pending()), autoApproveAfterMs=0)


def decide(call: Call, given: Verdict) -> Decided:
    """Approve or reject a pending change."""
    result = call.actions().decide(given.id, approve=given.action == "approve")
    return Decided(ok=True, result=Ruling(id=result.candidate, outcome=result.outcome, effects=result.effects))


def _attempts(call: Call, candidates: list[Candidate]) -> list[Attempt]:
    touched = call.actions().touched_by(candidates)
    records = lookup.records(call.owner, (id for ids in touched.values() for id in ids))
    texts = {id: each.content if isinstance(each, Memory) else each.words or each.reply for id, each in records.items()}
    return [_attempt(candidate, touched[candidate.id], texts) for candidate in candidates]


def _attempt(candidate: Candidate, touched: tuple[str, ...], texts: dict[str, str]) -> Attempt:
    subjects = [subject for change in candidate.changes if (subject := change.get("draft") or change.get("memory"))]
    written = () if candidate.outcome == "pending" else {candidate.text, *candidate.text.split("\n")}
    chars = MAX_CONTENT if candidate.outcome == "pending" else QUOTE_CHARS
    others = (id for id in touched if id in texts and texts[id] not in written)
    return Attempt(
        createdAt=int(candidate.time * 1000),
        content=candidate.text,
        scope=subjects[0].get("scope") if subjects else None,
        tags=list(dict.fromkeys(tag for subject in subjects for tag in subject.get("tags") or ())),
        proposed=[Proposed(**{name: each.get(name) for name in Proposed.model_fields}) for each in subjects],
        claim="\n".join(filter(None, (change.get("claim") for change in candidate.changes))),
        affects=[Affected(id=id, text=excerpt(texts[id], (), chars)) for id in others],
        **{key: getattr(candidate, key) for key in ("id", "action", "origin", "outcome", "reason")},
        sessions=candidate.sessions,
        workspace=candidate.workspace,
    )
