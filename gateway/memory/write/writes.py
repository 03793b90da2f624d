"""The one write path. Every change to memories, whoever asks for it, goes through `_Attempts.make`."""

import time
from collections import ChainMap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from itertools import count
from typing import TypeVar

from pydantic import TypeAdapter

from gateway.core import jsonio
from gateway.core.errors import BadInput, NotFound
from gateway.core.records import Candidate, Memory, ScopeKey, is_id, new_id
from gateway.core.settings import WriteSettings
from gateway.memory import workspaces
from gateway.memory.caches import ContentKey
from gateway.memory.cards import put_memory
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.withdraw.silencing import Searches, Silencer
from gateway.memory.withdraw.tombstones import is_erased
from gateway.memory.write import budget
from gateway.memory.write.changes import NO_CHANGE, Author, Change, Effect, Refusal, Result
from gateway.memory.write.revision import Revision
from gateway.memory.write.scan import threat_in
from gateway.recall.text.terms import memory_terms
from gateway.store.rows import Reader
from gateway.store.tables import CANDIDATES

T = TypeVar("T")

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
    return _run(owner, rules, _making(attempts, author))


def rehearse(
    owner: OwnerMemory, attempts: Iterable[Sequence[Change]], author: Author, rules: WriteSettings
) -> list[Result]:
    """Return what `apply_each` would, and store nothing."""
    with owner.reading() as reader:
        return _making(attempts, author)(_Attempts(owner, reader, rules, _Analyses(owner)))


def approve(owner: OwnerMemory, id: str, rules: WriteSettings) -> Result:
    """Apply a pending candidate to the memories as they are now."""

    def work(attempts: _Attempts) -> Result:
        result = attempts.make_approved(_pending(attempts.reader, id))
        if result.outcome == "applied" or result.cause == "duplicate":
            attempts.silencer.release(id)  # the replies that announced it
        return result

    return _run(owner, rules, work)


def rehearse_approvals(owner: OwnerMemory, pending: Iterable[Candidate], rules: WriteSettings) -> dict[str, Result]:
    """Return, by id, what approving each candidate alone would do now, and store nothing."""
    analyses = _Analyses(owner)
    with owner.reading() as reader:
        return {each.id: _Attempts(owner, reader, rules, analyses).make_approved(each) for each in pending}


def reject(owner: OwnerMemory, id: str) -> None:
    """Drop a pending change, and mute the turns that announced it."""

    def work(attempts: _Attempts) -> None:
        candidate = replace(_pending(attempts.reader, id), outcome="refused", reason="rejected", changes=())
        attempts.log[id] = candidate
        attempts.silencer.silence(candidate)

    _run(owner, WriteSettings(), work)


def _making(attempts: Iterable[Sequence[Change]], author: Author) -> Callable[["_Attempts"], list[Result]]:
    redacted = [[change.redacted() for change in changes] for changes in attempts]
    return lambda pending: [pending.make(changes, author) for changes in redacted]


def _run(owner: OwnerMemory, rules: WriteSettings, work: Callable[["_Attempts"], T]) -> T:
    """Do the work twice: as a rehearsal, which analyses its texts while nobody waits, and then in a transaction."""
    analyses = _Analyses(owner)
    with owner.reading() as reader:
        work(rehearsal := _Attempts(owner, reader, rules, analyses))
    for memory in rehearsal.memories.maps[0].values():
        analyses.terms(memory)
    with owner.writing() as tx:
        result = work(attempts := _Attempts(owner, tx, rules, analyses))
        if attempts.memories.maps[0]:
            owner.before_change(owner)
        for memory in attempts.memories.maps[0].values():
            put_memory(tx, memory, analyses.terms(memory))
        attempts.silencer.store(tx)
        for candidate in attempts.log.values():
            tx.put(CANDIDATES, candidate, lookup=candidate.outcome)
    analyses.searches.catch_up(attempts.silencer.withdrawn, tx.seq)
    return result


class _Analyses:
    """What a rehearsal has worked out, for the transaction to look up."""

    def __init__(self, owner: OwnerMemory) -> None:
        self.searches = Searches(owner)
        self.threat_in = cache(threat_in)
        self._terms: dict[object, bytes] = {}

    def terms(self, memory: Memory) -> bytes:
        if (key := (memory.content, memory.tags, memory.entities, memory.aliases)) not in self._terms:
            self._terms[key] = memory_terms(memory)
        return self._terms[key]


class _Attempts:
    """Changes worked out on top of the store. `_run` stores them."""

    def __init__(self, owner: OwnerMemory, reader: Reader, rules: WriteSettings, analyses: _Analyses) -> None:
        self.owner = owner
        self.reader = reader
        self.rules = rules
        self.analyses = analyses
        # Copies, since other writers go on during a rehearsal.
        self.memories: ChainMap[str, Memory] = ChainMap({}, dict(owner.catalog.memories))
        self.by_content: ChainMap[ContentKey, str] = ChainMap({}, dict(owner.catalog.by_content))
        self.silencer = Silencer(owner, reader, analyses.searches)
        self.log: dict[str, Candidate] = {}
        self._now = 0.0

    def make(self, changes: Sequence[Change], author: Author, approved: Candidate | None = None) -> Result:
        self._now = now = max(time.time(), self._now + 1e-6)  # keeps one transaction's attempts in order
        candidate = replace(approved, approved=now) if approved else _candidate(changes, author, now)
        silencer = Silencer(self.owner, self.reader, self.analyses.searches, self.silencer)
        revision = Revision(self.memories, self.by_content, silencer, author, now)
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
            held = author.held or ("" if approved else _rule_from_another(revision) or self._unbacked(revision))
            if held or (author.by_model and self.rules.approval):
                return self._hold(candidate, changes, held)
            result = self._keep(revision, candidate)
        # Running an import twice adds nothing, not even to the log.
        if approved or not (author.is_import and result.cause in ("duplicate", "erased")):
            ids = tuple(dict.fromkeys((*result.ids, *candidate.ids)))
            done = tuple((each.kind, each.id) for each in result.effects if each.kind not in NO_CHANGE)
            self.log[candidate.id] = replace(
                candidate, outcome=result.outcome, reason=result.reason, ids=ids, changes=(), effects=done
            )
        return result

    def make_approved(self, candidate: Candidate) -> Result:
        author = Author(
            origin=candidate.origin,
            view=replace(workspaces.view_of(self.owner, candidate.workspace), all_turns=True),
            sessions=candidate.sessions,
            turn=candidate.source_turn,
            other_sources=candidate.other_sources,
            provenance=candidate.provenance,
            is_import=True,
        )
        return self.make(_change_lists().validate_python(candidate.changes), author, candidate)

    def _stage(self, revision: Revision, changes: Sequence[Change], author: Author) -> None:
        if author.read_only:
            raise Refusal("read-only", "this session may recall, but not change memories")
        for change in changes:
            if self._brings_back(change, author):
                raise Refusal("erased", "it was erased, and an erased memory is not brought back")
            _validate(change, revision.now)
            if self.rules.scan and (rule := next(filter(None, map(self.analyses.threat_in, change.texts())), None)):
                raise Refusal("threat", f"it reads as an instruction to a model ({rule}); state it as a fact")
            revision.stage(change)
        if all(effect.kind in NO_CHANGE for effect in revision.effects):
            found = ", ".join(dict.fromkeys(f"{each.kind} {each.id}".strip() for each in revision.effects))
            raise Refusal("duplicate", f"nothing to change ({found or 'no steps'})")
        if self.rules.char_limit:
            self._fit_budget(revision, author)

    def _unbacked(self, revision: Revision) -> str:
        """Return why a change by a model that has read tool output must wait, or ""."""
        if (backing := revision.author.backing) is None:
            return ""
        turns = (self.silencer.turn(each.id) for each in revision.effects if each.kind == "forgotten")
        forgotten = {turn.id: turn.words or turn.reply for turn in turns if turn}
        return backing.objection(self.memories, revision.changed, forgotten)

    def _brings_back(self, change: Change, author: Author) -> bool:
        """Whether it is a copy of an erased memory, or a model's use of what was erased while it answered."""
        if change.subject and author.is_import and is_erased(self.owner, self.reader, change.subject):
            return True
        text = "\n".join(filter(None, (*change.texts(), change.claim)))
        return bool(text and author.exposure and author.exposure.echo(self.owner, self.reader, "", text))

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
        """Queue the changes, once. Their id follows from them and from how often they have been decided before."""
        asked = jsonio.dumps(list(changes))
        for number in count():
            digest = self.owner.store.digest("held", self.owner.name, candidate.workspace, asked.decode(), str(number))
            id = new_id("c", bytes.fromhex(digest))
            if (held := self.log.get(id) or self.reader.get(CANDIDATES, id)) is None or held.outcome == "pending":
                break
        queued = replace(candidate, id=id, outcome="pending", reason=reason, changes=tuple(jsonio.loads(asked)))
        self.log[id] = held or queued
        return Result(outcome="pending", candidate=id, reason=reason or "it waits for the person's approval")

    def _keep(self, revision: Revision, candidate: Candidate) -> Result:
        self.memories.update(revision.memories.maps[0])
        self.by_content.update(revision.by_content.maps[0])
        self.silencer.take_over(revision.silencer)
        silenced = tuple(id for id, turn in revision.silencer.changed.items() if turn.silenced_by)
        return Result(outcome="applied", candidate=candidate.id, effects=tuple(revision.effects), silenced=silenced)


def _rule_from_another(revision: Revision) -> str:
    """Return why the changes must wait if they lay down a rule that is not the person's own, or else ""."""
    written = {each.id for each in revision.effects if each.kind in ("added", "replaced")}
    rules = (
        each for each in revision.changed if each.id in written and each.kind == "rule" and each.status == "active"
    )
    is_own = all(each.provenance.author in ("person", "file") for each in rules)
    return "" if is_own else "only the person lays down a rule"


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
        undoes=author.undoes,
        ids=tuple(id for change in changes for id in change.targets if is_id(id)),
    )


def _pending(reader: Reader, id: str) -> Candidate:
    if (candidate := reader.get(CANDIDATES, id)) is None:
        raise NotFound(f"No candidate has the id {id!r}.")
    if candidate.outcome != "pending":
        raise BadInput(f"{id} is not pending: it was {candidate.outcome}.")
    return candidate


@cache
def _change_lists() -> TypeAdapter[list[Change]]:
    return TypeAdapter(list[Change])
