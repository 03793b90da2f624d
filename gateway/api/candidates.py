"""Attempts to change memories: the log of them, and the queue of those that wait for approval."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from gateway.api.http import Call
from gateway.api.shapes import Milliseconds, NextCursor, Paged, first_page, position
from gateway.core.records import Candidate, Memory, Outcome
from gateway.core.validation import AnyCase
from gateway.memory import lookup
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.write.changes import Effect

QUOTE_CHARS = 400


class CandidateQuery(Paged):
    outcome: Annotated[Outcome | None, AnyCase] = None


class Affected(BaseModel):
    id: str
    text: str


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
    return AttemptPage(items=_attempts(call.owner, found), next_cursor=cursor)


def pending(call: Call) -> Queue:
    """All the changes that wait for approval."""
    return Queue(items=_attempts(call.owner, call.actions().pending()), autoApproveAfterMs=0)


def decide(call: Call, given: Verdict) -> Decided:
    """Approve or reject a pending change."""
    result = call.actions().decide(given.id, approve=given.action == "approve")
    return Decided(ok=True, result=Ruling(id=result.candidate, outcome=result.outcome, effects=result.effects))


def _attempts(owner: OwnerMemory, candidates: list[Candidate]) -> list[Attempt]:
    records = lookup.records(owner, (id for candidate in candidates for id in candidate.ids))
    texts = {id: each.content if isinstance(each, Memory) else each.words or each.reply for id, each in records.items()}
    return [_attempt(candidate, texts) for candidate in candidates]


def _attempt(candidate: Candidate, texts: dict[str, str]) -> Attempt:
    subjects = [subject for change in candidate.changes if (subject := change.get("draft") or change.get("memory"))]
    written = () if candidate.outcome == "pending" else {candidate.text, *candidate.text.split("\n")}
    others = (id for id in candidate.ids if id in texts and texts[id] not in written)
    return Attempt(
        createdAt=int(candidate.time * 1000),
        content=candidate.text,
        scope=subjects[0].get("scope") if subjects else None,
        tags=list(dict.fromkeys(tag for subject in subjects for tag in subject.get("tags") or ())),
        claim="\n".join(filter(None, (change.get("claim") for change in candidate.changes))),
        affects=[Affected(id=id, text=texts[id][:QUOTE_CHARS]) for id in others],
        **{key: getattr(candidate, key) for key in ("id", "action", "origin", "outcome", "reason")},
        sessions=candidate.sessions,
        workspace=candidate.workspace,
    )
