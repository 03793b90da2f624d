"""Each use case once. Commands, routes, tools and `/memory` parse their input, call this, and print the result."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from gateway.core.errors import BadInput, NotFound
from gateway.core.records import Candidate, Memory, Provenance, Turn, View
from gateway.core.times import parse_duration, parse_moment
from gateway.memory import contradictions, lookup, statements, undoing, workspaces
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.services import Services
from gateway.memory.write import writes
from gateway.memory.write.acts import put_act
from gateway.memory.write.changes import Author, Cause, Change, Draft, Result
from gateway.recall.text.content import Word


class Refused(BadInput):
    """The write path did not take a change."""

    def __init__(self, reason: str, cause: Cause | Literal["outdated"] | None) -> None:
        super().__init__(f"Refused: {reason}.")
        self.reason = reason
        self.cause = cause


@dataclass(frozen=True, slots=True)
class History:
    versions: list[Memory]  # the oldest first; empty for a turn
    turns: list[Turn]  # the turn asked for, or those that the versions came from


def new_draft(content: str, *, ttl: str | None = None, valid_until: str | float | None = None, **fields: Any) -> Draft:
    """Build a draft from what a caller gave: a lifetime as text, and labels as lists."""
    try:
        seconds = parse_duration(ttl) if ttl else None
        until = parse_moment(valid_until, end_of_day=True) if valid_until else None
    except ValueError as error:
        raise BadInput(str(error)) from None
    fields = {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}
    return Draft(content=content, ttl=seconds, valid_until=until, **fields)


@dataclass(frozen=True, slots=True)
class Actions:
    """What one author can do with one owner's memory. Wherever an id is taken, a unique start of it will do."""

    services: Services
    owner: OwnerMemory
    author: Author

    @classmethod
    def of_person(
        cls, services: Services, owner: OwnerMemory, origin: str, workspace: str = "", folder: str = ""
    ) -> Self:
        """Act as the owner, who sees every workspace and writes to `workspace`."""
        view = replace(workspaces.view_of(owner, workspace), all_turns=True, all_memories=True)
        provenance = Provenance("person", workspace=view.workspace, folder=folder)
        return cls(services, owner, Author(origin=origin, view=view, provenance=provenance))

    def drawing_on(self, turns: Iterable[str]) -> Self:
        """Return the same actions, whose writes record those turns among their sources."""
        return replace(self, author=replace(self.author, other_sources=tuple(turns)))

    def remember(self, draft: Draft, supersede: str | None = None) -> Result:
        """Save a memory, or a new version of the one that `supersede` names."""
        return self.apply(Change(action="write", draft=draft, targets=(self.full_id(supersede),) if supersede else ()))

    def correct(self, id: str, truth: Draft) -> Result:
        """Replace a memory with a new version, or forget a turn and save the truth where it was said."""
        wrong = lookup.record(self.owner, id, self.author.view)
        if isinstance(wrong, Memory):
            return self.apply(Change(action="correct", draft=truth, targets=(wrong.id,)))
        author = self.author
        if author.view.all_memories:  # the person, who acts from no workspace
            there = replace(wrong.provenance, author="person", read_tool_output=False, import_id="")
            author = replace(author, view=replace(author.view, workspace=wrong.workspace), provenance=there)
            truth = statements.in_place_of(wrong, truth)
        changes = (Change(action="forget", targets=(wrong.id,)), Change(action="correct", draft=truth))
        return replace(self, author=author).apply(*changes)

    def contradicted_by(self, memory: Memory) -> list[tuple[str, str]]:
        """Return the id and the words of what is still recalled beside a memory, and may say otherwise."""
        view = workspaces.view_of(self.owner, memory.workspace if memory.scope == "workspace" else None)
        return contradictions.of(self.owner, memory, view)

    def forget(self, *ids: str) -> Result:
        """Stop recalling memories or turns."""
        return self.apply(Change(action="forget", targets=tuple(map(self.full_id, ids))))

    def forget_said(self, subject: Sequence[Word], previous_turn: str | None) -> Result:
        """Forget what was said about a subject or, with none, the turn before."""
        if not (ids := statements.meant_by(self.owner, self.author.view, subject, previous_turn)):
            raise BadInput("There is no such turn to forget.")
        return self.forget(*ids)

    def profile(self, view: View | None = None) -> list[statements.ProfileEntry]:
        """Return what opens each conversation: the saved profile and rules, and the standing statements."""
        learn = self.services.settings.current().recall.learn
        return statements.profile(self.owner, view or self.author.view, time.time(), learn=learn)

    def keep_statement(self, id: str) -> Result:
        """Save a standing statement as a memory, which holds in every workspace and takes its place."""
        found = statements.find(self.owner, self.author.view, id)
        kept = replace(self, author=replace(self.author, turn=found.card.id))
        result = kept.remember(statements.kept_draft(found.statement))
        statements.drop(self.owner, self.author.view, found)
        return result

    def drop_statement(self, id: str) -> None:
        """Stop a statement from standing, without muting its turn."""
        if self.author.read_only:
            raise Refused("this session may recall, but not change memories", "read-only")
        found = statements.find(self.owner, self.author.view, id)
        statements.drop(self.owner, self.author.view, found)
        self.log("drop", found.card.id)

    def log(self, action: str, *ids: str) -> None:
        author = self.author
        place = {"sessions": author.sessions, "workspace": author.view.workspace, "provenance": author.provenance}
        with self.owner.writing() as tx:
            put_act(tx, action, author.origin, ids=ids, undoes=author.undoes, **place)

    def restore(self, id: str) -> Result:
        """Undo a forget or a correction, by the id of what was withdrawn."""
        return self.apply(Change(action="restore", targets=(self.full_id(id),)))

    def last_change(self) -> undoing.Undo:
        """Return the person's last change, with the steps that take it back."""
        return undoing.last_change(self.owner)

    def undo(self, last: undoing.Undo) -> None:
        undoer = replace(self, author=replace(self.author, origin="undo", undoes=last.change.id, makes_room=False))
        if last.steps and undoer.apply(*last.steps).outcome != "applied":
            raise Refused("what it changed has changed again since", "outdated")
        if last.dropped_in:
            statements.undrop(self.owner, last.dropped_in.id)
            undoer.log("stand", last.dropped_in.id)

    def history(self, id: str) -> History:
        """Return every version of a memory with its source turns, or one turn."""
        record, view = lookup.record(self.owner, id, self.author.view), self.author.view
        versions = lookup.history(self.owner, record) if isinstance(record, Memory) else []
        turns = self.owner.turns([record.id, *(each.source_turn or "" for each in versions)])
        return History(list(filter(view.sees_memory, versions)), list(filter(view.sees_turn, turns.values())))

    def pending(self) -> list[Candidate]:
        """Return the changes that wait for approval, the oldest first."""
        return list(filter(self._sees, lookup.candidates(self.owner, outcome="pending")))[::-1]

    def touched_by(self, candidates: Sequence[Candidate]) -> dict[str, tuple[str, ...]]:
        """Return the ids that each candidate touched or, if it waits, names or would withdraw once approved."""
        pending = [each for each in candidates if each.outcome == "pending"]
        results = writes.rehearse_approvals(self.owner, pending, self.services.settings.current().writes)
        withdrawn = {id: result.withdrawn for id, result in results.items()}
        return {each.id: tuple(dict.fromkeys((*each.ids, *withdrawn.get(each.id, ())))) for each in candidates}

    def decide(self, id: str, *, approve: bool) -> Result:
        """Apply or drop a pending change."""
        if (candidate := lookup.candidate(self.owner, id)) is None or not self._sees(candidate):
            raise NotFound(f"No candidate has the id {id[:80]!r}. `memory-gateway pending` lists them.")
        if not approve:
            writes.reject(self.owner, candidate.id)
            return Result(outcome="refused", candidate=candidate.id)
        result = writes.approve(self.owner, candidate.id, self.services.settings.current().writes)
        if result.outcome != "applied":
            raise Refused(f"it can no longer be applied: {result.reason}", "outdated")
        return result

    def apply(self, *changes: Change) -> Result:
        """Make all of the changes or none. One that is in effect already is no error."""
        result = writes.apply(self.owner, changes, self.author, self.services.settings.current().writes)
        if result.outcome == "refused" and result.cause != "duplicate":
            raise Refused(result.reason, result.cause)
        return result

    def full_id(self, id: str) -> str:
        """Complete the start of an id. An unknown one is left for the write path to refuse and log."""
        try:
            return lookup.record(self.owner, id.strip(), self.author.view).id
        except NotFound:
            return id.strip()

    def _sees(self, candidate: Candidate) -> bool:
        return self.author.view.all_memories or self.author.view.is_here(candidate.workspace)
