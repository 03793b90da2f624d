"""Where every importer hands in what it has read, and the report of what became of it."""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from gateway.core.pacing import batches
from gateway.core.policy import Policy
from gateway.core.reading import json_of, numbered
from gateway.core.records import EVERYTHING, Memory, Provenance, Scope, Turn, View, new_id
from gateway.core.settings import WriteSettings
from gateway.core.validation import describe
from gateway.memory import archive, workspaces
from gateway.memory.archive import Tally
from gateway.memory.caches import ContentKey, content_key
from gateway.memory.imports import undo
from gateway.memory.imports.repeats import update_known
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.write import writes
from gateway.memory.write.changes import Author, Change, Draft, Result
from gateway.memory.write.redact import redact

T = TypeVar("T")
Model = TypeVar("Model", bound=BaseModel)

SKIPS_LISTED = 100


@dataclass(slots=True)
class Report:
    formats: list[str] = field(default_factory=list)
    memories: Tally = field(default_factory=Tally)
    turns: Tally = field(default_factory=Tally)
    updated: int = 0  # turns that were there, and got a longer or newer reply or a workspace
    left_out: dict[str, int] = field(default_factory=dict)  # on purpose, by what they are
    pending: int = 0
    skipped: int = 0
    reasons: list[str] = field(default_factory=list)  # where and why, for the first of those skipped
    notes: list[str] = field(default_factory=list)

    @property
    def understood(self) -> int:
        return self.pending + sum(each.added + each.duplicates + each.erased for each in (self.memories, self.turns))

    @property
    def has_changed_the_store(self) -> bool:
        return bool(self.memories.added or self.turns.added or self.pending)

    def listed_reasons(self) -> list[str]:
        unlisted = self.skipped - len(self.reasons)
        return [*self.reasons, *[f"and {unlisted} more"] * bool(unlisted)]


@dataclass(slots=True)
class Intake:
    owner: OwnerMemory
    rules: WriteSettings = field(default_factory=WriteSettings)
    workspace: str | None = None  # for records that name none
    zone: tzinfo | None = None  # for times that name none
    dry_run: bool = False
    progress: Callable[[int], None] = lambda records: None
    scope: Scope | None = None  # in place of a plugin's own
    repository: str = ""  # where workspace memories go when nothing names their project
    author: Author | None = None  # of a bundle that came through a route or a tool
    policy: Callable[[], Policy] = Policy
    file_done: Callable[[], None] = lambda: None
    change_policy: Callable[[Callable[[Policy], Policy]], None] = lambda edit: None
    ids: list[str] = field(default_factory=list)  # of the memories that it added or found
    per_scope: Counter[str] = field(default_factory=Counter)  # memories added
    report: Report = field(default_factory=Report)
    entry: undo.Import = field(default_factory=undo.Import)
    _added: set[str] = field(default_factory=set)  # ids of memories
    _seen: Counter[str] = field(default_factory=Counter)
    _rehearsed: set[ContentKey] = field(default_factory=set)

    @property
    def id(self) -> str:
        return self.entry.id

    @property
    def started(self) -> float:
        return self.entry.time

    @contextmanager
    def undoable(self) -> Iterator[None]:
        """Wrap the import, so that `--undo` finds it even if it breaks off."""
        self.owner.refresh()
        if not self.dry_run:
            undo.record(self.owner, self.entry)
        try:
            yield
        finally:
            if not self.dry_run:
                self.entry.formats = self.report.formats
                undo.record(
                    self.owner, self.entry, is_empty=not (self.report.has_changed_the_store or self.entry.placed)
                )

    def found(self, format: str) -> None:
        if format not in self.report.formats:
            self.report.formats.append(format)

    def read_lines(self, lines: Iterable[bytes], source: str = "") -> Iterator[tuple[str, Any]]:
        """Yield each line's place and value, and report those that are not JSON as skipped."""
        for number, line in numbered(lines):
            try:
                yield f"{source}line {number}", json_of(line)
            except ValueError as error:
                self.skip(f"{source}line {number}", error)

    def checked(
        self, model: type[Model], values: Iterable[tuple[str, Any]], required: Container[str] | None = None
    ) -> Iterator[Model]:
        """Yield the values that fit a model, and report the others. With `required`, only those of such a `type`."""
        for place, value in values:
            try:
                yield model.model_validate(value)
            except ValidationError as error:
                if required is None or not isinstance(value, dict) or str(value.get("type")) in required:
                    self.skip(place, describe(error))

    def read_json(self, path: Path, shape: type[T]) -> T:
        """Return a JSON file's value, or an empty one if it is missing or, with a report, unreadable."""
        try:
            if isinstance(value := json_of(path.read_bytes()), shape):
                return value
            self.skip(path.name, f"it is not a JSON {'array' if shape is list else 'object'}")
        except FileNotFoundError:
            pass
        except (ValueError, OSError) as error:
            self.skip(path.name, error)
        return shape()

    def workspace_for_turns(self, own: str = "") -> str:
        return workspaces.resolve(self.owner, own or self.workspace or "", "")

    def known_folders(self) -> list[str]:
        return [*workspaces.projects_of(self.owner).roots, *self.policy().exclude_workspaces]

    def workspace_for_memories(self, project: str | None = None) -> str:
        root = (project or self.repository) if self.workspace is None else ""
        if root and not self.dry_run and root not in (self.owner.cached_state(workspaces.ROOTS) or ()):
            workspaces.register_root(self.owner, root)
        workspace = workspaces.resolve(self.owner, self.workspace or root, "")
        if self.workspace is None:
            self.note(
                f"Workspace memories go to {workspace or 'requests with no workspace'}; --workspace names another."
            )
        return workspace

    def skip(self, place: str, why: object) -> None:
        self.report.skipped += 1
        if len(self.report.reasons) < SKIPS_LISTED:
            self.report.reasons.append(f"{place}: {why}")

    def leave_out(self, what: str) -> None:
        self.report.left_out[what] = self.report.left_out.get(what, 0) + 1

    def pass_over(self, kind: str, known: Container[str] = ()) -> None:
        """Count a message that is neither the person's nor a reply, unless its kind is known to be that."""
        if kind not in known:
            self.leave_out(f"messages of the unknown kind {kind[:40]!r}")

    def note(self, text: str) -> None:
        if text not in self.report.notes:
            self.report.notes.append(text)

    def id_for(self, prefix: str, *parts: str) -> str:
        """Derive an id that is the same at each import. It is keyed, because ids are on disk in clear."""
        return new_id(prefix, bytes.fromhex(self.owner.store.digest("id", *parts)))

    def turn_id(self, *parts: str) -> str:
        """Derive a turn's id. A source that holds the same turn twice gets two ids."""
        first = self.id_for("t", *parts)
        self._seen[first] += 1
        return first if self._seen[first] == 1 else self.id_for("t", first, str(self._seen[first]))

    def add_turns(self, turns: Iterable[Turn]) -> None:
        provenance = Provenance("import", import_id=self.id)
        turns = (turn if turn.provenance.author else replace(turn, provenance=provenance) for turn in turns)
        workspace, tally = self.workspace_for_turns(), self.report.turns
        turns = (turn.in_workspace(turn.workspace or workspace) for turn in turns)
        for batch in batches(turns, lambda turn: len(turn.words) + len(turn.reply)):
            found = update_known(self.owner, batch, workspace, dry_run=self.dry_run)
            archive.adopt_turns(self.owner, found.new, tally, dry_run=self.dry_run)
            tally.erased += found.erased
            tally.duplicates += len(batch) - len(found.new) - found.erased
            self.report.updated += found.updated
            self.entry.placed += found.placed
            self.entry.adopted += (turn.id for turn in found.new if turn.provenance.import_id != self.id)
            self.progress(len(batch))
            if not all(turn.workspace for turn in found.new):
                self.note(
                    "Turns that name no workspace are recalled only by requests that have none. For agents in any"
                    ' project to recall them, set turns = "shared" under [recall]; for one, import again with'
                    " --workspace."
                )

    def add_memories(self, memories: Iterable[tuple[str, Memory]], origin: str) -> None:
        """Store memories, each given with its place in the source."""
        author = replace(self.author or Author(origin=origin), is_import=True, makes_room=False)
        for batch in batches(memories, lambda each: len(each[1].content)):
            # A model states facts. It does not get to choose their dates, ids or counts of use.
            changes = [_as_draft(each) if author.by_model else Change(action="adopt", memory=each) for _, each in batch]
            results = self._write(changes, author)
            for (place, memory), result in zip(batch, results, strict=True):
                self._count(place, memory, result)

    def follow_corrections(self, successors: Mapping[str, str]) -> None:
        """Withdraw the memories in use that the source has replaced, given the id of each one's newest version."""
        memories = self.owner.catalog.memories
        for old in [each for id in successors if (each := memories.get(id)) and each.status == "active"]:
            new = memories.get(successors[old.id])
            if new and new.id in self._added and new.status == "active" and old.workspace in ("", new.workspace):
                author = Author(origin="import", view=replace(EVERYTHING, workspace=new.workspace), is_import=True)
                change = Change(action="write", draft=Draft(content=new.content, scope=new.scope), targets=(old.id,))
                if self._write([change], author)[0].outcome == "applied":
                    self.note(f"{old.id} is replaced by {new.id}, as in the file.")
                    continue
            self.note(f"{old.id} is in use here, but not in the file. To follow it: memory-gateway forget {old.id}")

    def hold_memories(self, memories: Iterable[tuple[str, Memory]], origin: str, reason: str) -> None:
        """Queue memories for approval."""
        for place, memory in memories:
            author = Author(origin=origin, view=View(workspace=memory.workspace), is_import=True, held=reason)
            self._count(place, memory, *self._write([_as_draft(memory)], author))

    def _write(self, changes: list[Change], author: Author) -> list[Result]:
        provenance = replace(author.provenance, author="model" if author.by_model else "import", import_id=self.id)
        author = replace(author, provenance=provenance)
        write = writes.rehearse if self.dry_run else writes.apply_each
        self.progress(len(changes))
        return write(self.owner, ([change] for change in changes), author, self.rules)

    def _count(self, place: str, memory: Memory, result: Result) -> None:
        tally, known = self.report.memories, self.owner.catalog.memories.get(memory.id)
        # A dry run stores nothing, so the store cannot tell it of a duplicate in an earlier batch.
        rehearsed = self.dry_run and memory.status == "active" and result.outcome == "applied"
        if known and result.cause == "duplicate" and known.content != redact(memory.content.strip()):
            self.skip(place, f"its text has changed since it was imported as {known.id}")
        elif result.cause == "duplicate" or (rehearsed and content_key(memory) in self._rehearsed):
            tally.duplicates += 1
        elif result.cause == "erased" and not self.author:
            tally.erased += 1
        elif result.outcome == "pending":
            self.report.pending += 1
        elif result.outcome == "applied":
            tally.added += 1
            self.per_scope[memory.scope] += 1
            self._added.add(memory.id)
            self.entry.adopted += [memory.id] * bool(memory.provenance.author)
        else:
            self.skip(place, result.reason)
        self.ids += result.ids
        if rehearsed:
            self._rehearsed.add(content_key(memory))


def _as_draft(memory: Memory) -> Change:
    return Change(action="write", draft=Draft(content=memory.content, scope=memory.scope, tags=memory.tags))
