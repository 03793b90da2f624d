"""The one write path. Every change to memories, whoever asks for it, goes through `_Attempts.make`."""

import time
from collections import ChainMap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache

from pydantic import TypeAdapter

from gateway.core import jsonio
from gateway.core.errors import BadInput, NotFound
from gateway.core.records import Candidate, Memory, ScopeKey, Turn, View, is_id, new_id
from gateway.core.settings import WriteSettings
from gateway.memory.caches import ContentKey
from gateway.memory.cards import put_memory, put_turn
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.withdraw.silencing import Silencer
from gateway.memory.withdraw.tombstones import is_erased
from gateway.memory.write import budget
from gateway.memory.write.changes import NO_CHANGE, Author, Change, Effect, Refusal, Result
from gateway.memory.write.revision import Revision
from gateway.memory.write.scan import threat_in
from gateway.store.rows import Reader, Writer
from gateway.store.tables import CANDIDATES

MAX_CONTENT = 20_000
MAX_LABELS = 64  # tags, entities and aliases together
MAX_LABEL = 200


def apply(owner: OwnerMemory, changes: Sequence[Change], author: Author, rules: WriteSettings) -> Result:
    """Apply all of the changes or none, as one entry of the audit log."""
    return apply_each(owner, [changes], author, rules)[0]


def apply_each(
    owner: OwnerMemory, attempts: Iterable[Sequence[Change]], author: Author, rules: WriteSettings
) -> list[Result]:
    """Apply several lists of changes in one transaction. Each list succeeds or fails by itself."""
    redacted = [[change.redacted() for change in changes] for changes in attempts]
    searches = any(change.may_withdraw for changes in redacted for change in changes)
    with _attempts(owner, rules, searches=searches) as pending:
        return [pending.make(changes, author) for changes in redacted]


def rehearse(
    owner: OwnerMemory, attempts: Iterable[Sequence[Change]], author: Author, rules: WriteSettings
) -> list[Result]:
    """Return what `apply_each` would, and store nothing."""
    with suppress(_Rehearsed), _attempts(owner, rules, searches=False) as pending:
        results = [pending.make([change.redacted() for change in changes], author) for changes in attempts]
        raise _Rehearsed
    return results


def approve(owner: OwnerMemory, id: str, rules: WriteSettings) -> Result:
    """Applies a pending candidate to the memories as they are now."""
    with _attempts(owner, rules, searches=True) as pending:
        candidate = _pending(pending.tx, id)
        author = Author(
            origin=candidate.origin,
            view=View(workspace=candidate.workspace, all_turns=True),
            sessions=candidate.sessions,
            turn=candidate.source_turn,
            other_sources=candidate.other_sources,
            provenance=candidate.provenance,
            is_import=True,
        )
        return pending.make(_change_lists().validate_python(candidate.changes), author, candidate)


def waiting(reader: Reader) -> list[Candidate]:
    """Return the changes that wait for approval."""
    return reader.find(CANDIDATES, ["pending"])


def reject(owner: OwnerMemory, id: str) -> None:
    with owner.writing() as tx:
        _record(tx, replace(_pending(tx, id), outcome="refused", reason="rejected", changes=()))


class _Rehearsed(Exception):
    """Rolls the transaction back."""


class _Attempts:
    def __init__(self, owner: OwnerMemory, tx: Writer, rules: WriteSettings) -> None:
        self.owner = owner
        self.tx = tx
        self.rules = rules
        self.memories: ChainMap[str, Memory] = ChainMap({}, owner.catalog.memories)
        self.by_content: ChainMap[ContentKey, str] = ChainMap({}, owner.catalog.by_content)
        self.turns: dict[str, Turn] = {}
        self._now = 0.0

    def make(self, changes: Sequence[Change], author: Author, approved: Candidate | None = None) -> Result:
        self._now = now = max(time.time(), self._now + 1e-6)  # keeps one transaction's attempts in order
        candidate = approved or _candidate(changes, author, now)
        revision = Revision(self.memories, self.by_content, Silencer(self.owner, self.tx, self.turns), author, now)
        try:
            self._stage(revision, changes, author)
        except Refusal as refusal:
            effects = tuple(revision.effects) if refusal.cause == "duplicate" else ()
            result = Result(
                outcome="refused",
                candidate=candidate.id,
                reason=str(refusal),
                cause=refusal.cause,
                effects=effects,
            )
            if refusal.cause in ("erased", "read-only"):
                candidate = replace(candidate, text="")
        else:
            if author.held or (author.by_model and self.rules.approval):
                return self._hold(candidate, changes, author.held)
            result = self._keep(revision, candidate)
        # Running an import twice adds nothing, not even to the log.
        if approved or not (author.is_import and result.cause in ("duplicate", "erased")):
            ids = tuple(dict.fromkeys((*result.ids, *candidate.ids)))
            _record(self.tx, replace(candidate, outcome=result.outcome, reason=result.reason, ids=ids, changes=()))
        return result

    def _stage(self, revision: Revision, changes: Sequence[Change], author: Author) -> None:
        if author.read_only:
            raise Refusal("read-only", "this session may recall, but not change memories")
        for change in changes:
            if author.is_import and change.subject and is_erased(self.owner, self.tx, change.subject):
                raise Refusal("erased", "it was erased, and an erased memory is not brought back")
            _validate(change, revision.now)
            if self.rules.scan and (rule := next(filter(None, map(threat_in, change.texts())), None)):
                raise Refusal("threat", f"it reads as an instruction to a model ({rule}); state it as a fact")
            revision.stage(change)
        if all(effect.kind in NO_CHANGE for effect in revision.effects):
            found = ", ".join(dict.fromkeys(f"{each.kind} {each.id}".strip() for each in revision.effects))
            raise Refusal("duplicate", f"nothing to change ({found or 'no steps'})")
        if self.rules.char_limit:
            self._fit_budget(revision, author)

    def _fit_budget(self, revision: Revision, author: Author) -> None:
        limit, now = self.rules.char_limit, revision.now
        written = {memory.id for memory in revision.changed}
        for place in sorted({ScopeKey.of(memory) for memory in revision.changed}):
            before = budget.usage(budget.held_in(place, self.memories.values(), now))
            held = budget.held_in(place, revision.memories.values(), now)
            if budget.usage(held) <= max(limit, before):
                continue
            retired = budget.to_retire(held, written, limit, now) if author.makes_room else None
            if retired is None:
                raise Refusal(
                    "budget",
                    f"the {place.scope} scope holds {before} of {limit} characters and this would make it"
                    f" {budget.usage(held)}; shorten it, or forget or merge other memories",
                )
            for memory in retired:
                revision.put(replace(memory, status="retired"))
                revision.effects.append(Effect("retired", memory.id))

    def _hold(self, candidate: Candidate, changes: Sequence[Change], reason: str) -> Result:
        asked = tuple(jsonio.loads(jsonio.dumps(list(changes))))
        same = (each for each in waiting(self.tx) if (each.changes, each.workspace) == (asked, candidate.workspace))
        held = next(same, replace(candidate, outcome="pending", reason=reason, changes=asked))
        _record(self.tx, held)
        return Result(outcome="pending", candidate=held.id, reason=reason or "it waits for the person's approval")

    def _keep(self, revision: Revision, candidate: Candidate) -> Result:
        self.memories.update(revision.memories.maps[0])
        self.by_content.update(revision.by_content.maps[0])
        turns = revision.silencer.changed
        self.turns.update(turns)
        silenced = tuple(id for id, turn in turns.items() if turn.silenced_by)
        return Result(outcome="applied", candidate=candidate.id, effects=tuple(revision.effects), silenced=silenced)


@contextmanager
def _attempts(owner: OwnerMemory, rules: WriteSettings, *, searches: bool) -> Iterator[_Attempts]:
    with owner.writing(searches=searches) as tx:
        attempts = _Attempts(owner, tx, rules)
        yield attempts
        if attempts.memories.maps[0]:
            owner.before_change(owner)
        for memory in attempts.memories.maps[0].values():
            put_memory(tx, memory)
        for turn in attempts.turns.values():
            put_turn(tx, turn)


def _validate(change: Change, now: float) -> None:
    if not (texts := change.texts()):
        return
    content, evidence, *labels = texts
    if not content:
        raise Refusal("invalid", "the content is empty")
    if max(len(content), len(evidence), len(change.claim)) > MAX_CONTENT:
        raise Refusal("invalid", f"a memory holds at most {MAX_CONTENT} characters; split it")
    if len(labels) > MAX_LABELS or any(len(label) > MAX_LABEL for label in labels):
        raise Refusal("invalid", f"at most {MAX_LABELS} tags, entities and aliases, of {MAX_LABEL} characters each")
    if change.draft and change.draft.valid_until is not None and change.draft.valid_until <= now:
        raise Refusal("invalid", "valid_until is in the past, so it would never be recalled")
    draft = change.draft
    if draft and draft.kind == "temporary" and not (change.targets or draft.ttl or draft.valid_until):
        raise Refusal("invalid", "a temporary memory needs a ttl or a valid_until")


def _candidate(changes: Sequence[Change], author: Author, now: float) -> Candidate:
    texts = (change.subject.content[:MAX_CONTENT] for change in changes if change.subject)
    return Candidate(
        id=new_id("c"),
        time=now,
        action=changes[0].action if len(changes) == 1 else "batch",
        origin=author.origin,
        outcome="refused",
        text="\n".join(texts),
        sessions=author.sessions,
        workspace=author.view.workspace,
        source_turn=author.turn,
        other_sources=author.other_sources,
        provenance=author.provenance,
        ids=tuple(id for change in changes for id in change.targets if is_id(id)),
    )


def _record(tx: Writer, candidate: Candidate) -> None:
    tx.put(CANDIDATES, candidate, lookup=candidate.outcome)


def _pending(tx: Writer, id: str) -> Candidate:
    if (candidate := tx.get(CANDIDATES, id)) is None:
        raise NotFound(f"No candidate has the id {id!r}.")
    if candidate.outcome != "pending":
        raise BadInput(f"{id} is not pending: it was {candidate.outcome}.")
    return candidate


@cache
def _change_lists() -> TypeAdapter[list[Change]]:
    return TypeAdapter(list[Change])
