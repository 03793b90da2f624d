"""Compares a file with what it held when last synced, and puts the difference through the write path."""

import time
from dataclasses import dataclass, field, replace

from gateway.core.pacing import batches
from gateway.core.records import Memory, Provenance, ScopeKey, View, is_own_id, new_id
from gateway.core.settings import WriteSettings
from gateway.files.lines import LINE_ID, Line, by_line_id, line_id, line_of
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.write import writes
from gateway.memory.write.changes import Author, Change, Draft

MANY_LINES = 5  # so many removed at once, or all of several, wait for approval
ORIGIN = "file"

Synced = dict[str, str]  # a keyed hash of each line, by its id


@dataclass(slots=True)
class Adoption:
    synced: Synced  # what the file holds, but for its refused lines
    refused: list[str] = field(default_factory=list)
    held: str = ""  # says that a removal waits for approval


def fingerprint(owner: OwnerMemory, line: Line) -> str:
    return owner.store.digest("line", line.statement())


def adopt_edits(
    owner: OwnerMemory, place: ScopeKey, lines: dict[int, Line], synced: Synced, rules: WriteSettings, *, linked: bool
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
        provenance=Provenance("linked-file" if linked else "file", workspace=place.workspace),
    )
    adoption, edits = Adoption({}), []
    for number, (line, digest) in _with_distinct_ids(owner, lines, synced).items():
        key = line.id or digest
        adoption.synced[key] = digest
        # An unchanged line that the store does not know was lost from it, and the file is the only copy.
        unchanged = synced.get(key) == digest and (line.id in known or not line.id)
        if not unchanged and (changes := _changes(line, here.get(line.id), memories, place)):
            edits.append((number, key, changes))
    removed = [here[id] for id in synced if id not in adoption.synced and id in here and here[id].status == "active"]
    # Removals come first, so that a line which only lost its id is not taken for a duplicate of itself.
    retyped = {line.content for line in lines.values() if not line.id}
    if forgets := [Change(action="forget", targets=(each.id,)) for each in removed if each.content not in retyped]:
        if len(forgets) >= MANY_LINES or (len(forgets) > 1 and not lines):
            reason = f"{len(forgets)} lines were removed from the {place.scope} file at once"
            result = writes.apply(owner, forgets, replace(author, held=reason), rules)
            adoption.held = f"{reason}; they stay until `memory-gateway approve {result.candidate}`"
        else:
            writes.apply(owner, forgets, author, rules)
    for batch in batches(edits, lambda edit: 0):
        results = writes.apply_each(owner, (changes for _, _, changes in batch), author, rules)
        for (number, key, _), result in zip(batch, results, strict=True):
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
