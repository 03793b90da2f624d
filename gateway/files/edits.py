"""Compares a file with what it held when last synced, and puts the difference through the write path."""

import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from gateway.core.pacing import batches
from gateway.core.records import PINNED_KINDS, Memory, Provenance, ScopeKey, View, is_own_id, new_id
from gateway.core.settings import WriteSettings
from gateway.files.lines import LINE_ID, Line, by_line_id, line_id, line_of
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.write import writes
from gateway.memory.write.changes import Author, Change, Draft, Result

MANY_LINES = 5  # so many removed at once, or all of several, wait for approval
ORIGIN = "file"

Synced = dict[str, str]  # a keyed hash of each line, by its id


@dataclass(slots=True)
class Adoption:
    synced: Synced  # what the file holds, but for its refused lines
    refused: list[str] = field(default_factory=list)
    held: str = ""  # says that a change waits for approval

    def note(self, result: Result) -> None:
        if result.outcome == "pending":
            self.held = f"{result.reason}; that waits for `memory-gateway approve {result.candidate}`"


@dataclass(frozen=True, slots=True)
class Link:
    """What is known of a file in a project."""

    stored: Synced  # the store's lines at the last sync
    committed: Callable[[], set[str] | None]  # see `linked.committed_contents`

    def objection(self, old: Memory | None, new: Line | None) -> str:
        """Return why that edit must wait for the person, or ""."""
        if any(each and each.kind in PINNED_KINDS for each in (old, new)):
            return "a project's file changes what opens every conversation there"
        is_persons = old is not None and old.status == "active" and old.origin != ORIGIN
        if old and is_persons and (committed := self.committed()) is not None and old.content not in committed:
            return "git put a project's file back, without a memory that was never committed"
        return ""


def fingerprint(owner: OwnerMemory, line: Line) -> str:
    return owner.store.digest("line", line.statement())


def adopt_edits(
    owner: OwnerMemory,
    place: ScopeKey,
    lines: dict[int, Line],
    synced: Synced,
    rules: WriteSettings,
    link: Link | None = None,
) -> Adoption:
    """Write the differences between a file's lines and its last synced state to the store."""
    memories = {each.id: each for each in owner.memories()}
    here = by_line_id(memories, place)
    known = {line_id(memories, each) for each in memories.values()} | here.keys()
    author = Author(
        origin=ORIGIN,
        view=View(workspace=place.workspace, all_turns=True),
        is_import=True,
        makes_room=False,
        provenance=Provenance("linked-file" if link else "file", workspace=place.workspace),
    )

    adoption = Adoption({})
    edits: dict[str, list[tuple[int, str, list[Change]]]] = defaultdict(list)  # by why they wait; "" if they do not
    for number, (line, digest) in _with_distinct_ids(owner, lines, synced).items():
        key = line.id or digest
        adoption.synced[key] = digest
        # An unchanged line that the store had and does not know was lost from it, and the file is the only copy.
        is_lost = line.id and line.id not in known and (link is None or line.id in link.stored)
        old = here.get(line.id)
        if (is_lost or synced.get(key) != digest) and (changes := _changes(line, old, memories, place)):
            edits[link.objection(old, line) if link else ""].append((number, key, changes))

    removed = [here[id] for id in synced if id not in adoption.synced and id in here and here[id].status == "active"]
    # Removals come first, so that a line which only lost its id is not taken for a duplicate of itself.
    retyped = {line.content for line in lines.values() if not line.id}
    removals: dict[str, list[Change]] = defaultdict(list)
    for memory in (each for each in removed if each.content not in retyped):
        removals[link.objection(memory, None) if link else ""].append(Change(action="forget", targets=(memory.id,)))
    for reason, forgets in removals.items():
        if not reason and (len(forgets) >= MANY_LINES or (len(forgets) > 1 and not lines)):
            reason = f"{len(forgets)} lines were removed from the {place.scope} file at once"
        adoption.note(writes.apply(owner, forgets, replace(author, held=reason), rules))

    for reason, group in edits.items():
        for batch in batches(group, lambda edit: 0):
            results = writes.apply_each(
                owner, (changes for _, _, changes in batch), replace(author, held=reason), rules
            )
            for (number, key, _), result in zip(batch, results, strict=True):
                adoption.note(result)
                if result.outcome == "refused" and result.cause not in ("duplicate", "erased"):
                    adoption.refused.append(f"line {number}: {result.reason}")
                    adoption.synced[key] = synced.get(key, "")
    return adoption


def _with_distinct_ids(owner: OwnerMemory, lines: dict[int, Line], synced: Synced) -> dict[int, tuple[Line, str]]:
    """Return each line with its fingerprint. Where lines share an id, the unchanged one keeps it."""
    digests = {number: fingerprint(owner, line) for number, line in lines.items()}
    owners: dict[str, int] = {}
    for number, line in lines.items():
        if line.id not in owners or synced.get(line.id) == digests[number]:
            owners[line.id] = number
    return {
        number: (line if owners[line.id] == number else replace(line, id="", since=None), digests[number])
        for number, line in lines.items()
    }


def _changes(line: Line, known: Memory | None, memories: dict[str, Memory], place: ScopeKey) -> list[Change]:
    if known is None or known.superseded_by or known.status == "superseded":
        return [Change(action="adopt", memory=_new_memory(line, place, memories))]
    changes = [] if known.status == "active" else [Change(action="restore", targets=(known.id,))]
    if line_of(memories, line.id, known).statement() != line.statement():
        draft = Draft(
            content=line.content,
            kind=line.kind,
            tags=line.tags,
            entities=line.entities,
            aliases=line.aliases,
            ttl=line.ttl,
            valid_until=line.valid_until,
            inherits_lifetime=False,
        )
        changes.append(Change(action="write", draft=draft, targets=(known.id,)))
    return changes


def _new_memory(line: Line, place: ScopeKey, memories: dict[str, Memory]) -> Memory:
    # An id that is taken belongs to another scope, or to another clone of the same project.
    id = line.id if is_own_id("m", line.id) and line.id not in memories else new_id("m")
    written = time.time() if line.since is None else line.since
    return Memory(
        id=id,
        time=written,
        confirmed=written,
        content=line.content,
        scope=place.scope,
        workspace=place.workspace,
        kind=line.kind,
        tags=line.tags,
        entities=line.entities,
        aliases=line.aliases,
        ttl=line.ttl,
        valid_until=line.valid_until,
        origin=ORIGIN,
        extra={LINE_ID: line.id} if line.id and line.id != id else {},
    )
