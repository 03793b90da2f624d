"""Attempts to change memories: the log of them, and the queue of those that wait for approval."""

from typing import Annotated, Literal

from aiohttp import web
from pydantic import BaseModel, Field

from gateway.api.access import api_owner
from gateway.api.http import ADMIN, Refused, from_body, from_query
from gateway.api.shapes import Milliseconds, NextCursor, Paged, first_page, position
from gateway.core.records import Candidate, Outcome
from gateway.core.validation import AnyCase
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.write import writes
from gateway.memory.write.changes import Effect
from gateway.store.rows import Reader
from gateway.store.tables import CANDIDATES, TURNS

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


def page(request: web.Request, body: bytes) -> AttemptPage:
    """Every attempt to change memories, the newest first."""
    owner, query = api_owner(request), from_query(request, CandidateQuery)
    with owner.reading() as reader:
        rows = reader.scan(
            CANDIDATES, newest_first=True, after=position(query.cursor), lookup=query.outcome, page=query.limit + 1
        )
        found, cursor = first_page(rows, query.limit)
        return AttemptPage(items=_attempts(owner, reader, found), next_cursor=cursor)


def pending(request: web.Request, body: bytes) -> Queue:
    """All the changes that wait for approval."""
    owner = api_owner(request)
    with owner.reading() as reader:
        waiting = list(reader.scan(CANDIDATES, lookup="pending"))
        return Queue(items=_attempts(owner, reader, waiting), autoApproveAfterMs=0)


def decide(request: web.Request, body: bytes) -> Decided:
    """Approve or reject a pending change."""
    owner, given = api_owner(request), from_body(body, Verdict)
    if given.action == "reject":
        writes.reject(owner, given.id)
        return Decided(ok=True, result=Ruling(id=given.id, outcome="refused", effects=()))
    result = writes.approve(owner, given.id, request.app[ADMIN].services.settings.current().writes)
    if result.outcome != "applied":
        raise Refused(422, f"It can no longer be applied: {result.reason}.")
    return Decided(ok=True, result=Ruling(id=given.id, outcome=result.outcome, effects=result.effects))


def _attempts(owner: OwnerMemory, reader: Reader, candidates: list[Candidate]) -> list[Attempt]:
    ids = {id for candidate in candidates for id in candidate.ids}
    texts = {id: turn.words or turn.reply for id, turn in reader.get_many(TURNS, ids).items()}
    texts |= {memory.id: memory.content for memory in filter(None, map(owner.catalog.memories.get, ids))}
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
