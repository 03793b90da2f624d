"""Maps a working directory to a workspace, and merges two workspaces that are one project."""

from collections import Counter
from dataclasses import dataclass, replace

from gateway.core.errors import BadInput, NotFound
from gateway.core.policy import workspace_key
from gateway.core.records import EVERYTHING, View
from gateway.memory.caches import content_key
from gateway.memory.cards import put_memory, put_turn
from gateway.memory.owner_memory import OwnerMemory, put_state
from gateway.store.tables import TURNS

ROOTS = "workspace-roots"
MERGED = "workspace-merges"


@dataclass(frozen=True, slots=True)
class Workspace:
    name: str
    memories: int
    turns: int


def resolve(owner: OwnerMemory, named: str, directory: str) -> str:
    """Return the workspace: the name given, else the longest known root above the directory, else the directory."""
    if not (name := workspace_key(named or directory)):
        return ""
    if not named:
        above = (root for root in owner.cached_state(ROOTS) or () if f"{name}/".startswith(f"{root}/"))
        name = max(above, key=len, default=name)
    merged: str = (owner.cached_state(MERGED) or {}).get(name, name)
    return merged


def view_of(owner: OwnerMemory, workspace: str | None) -> View:
    """Return what a request in that workspace sees, or everything if none is named."""
    owner.refresh()
    return EVERYTHING if workspace is None else View(workspace=resolve(owner, workspace, ""))


def register_root(owner: OwnerMemory, directory: str) -> str:
    """Make the folders inside a directory one workspace, and return that workspace's name."""
    root = workspace_key(directory)
    if root not in owner.state(ROOTS, ()):
        with owner.writing() as tx:
            put_state(tx, ROOTS, sorted({*owner.catalog.state.get(ROOTS, ()), root}))
    return resolve(owner, root, "")


def known(owner: OwnerMemory) -> list[Workspace]:
    with owner.reading() as reader, owner.searching(reader) as cache:
        turns = Counter(card.workspace for card in cache.cards.values())
    placed = (memory for memory in owner.memories() if memory.scope == "workspace")
    memories = Counter(memory.workspace for memory in placed if memory.status == "active")
    roots = (resolve(owner, root, "") for root in owner.state(ROOTS, ()))
    return [Workspace(name, memories[name], turns[name]) for name in sorted({*turns, *memories, *roots})]


def merge(owner: OwnerMemory, source: str, target: str) -> Workspace:
    """Move everything in `source` to `target`, redirect later requests there too, and return what moved."""
    source = workspace_key(source)
    if source not in {each.name for each in known(owner)}:
        raise NotFound(f"No workspace is called {source!r}. `memory-gateway workspace list` shows them.")
    with owner.writing(searches=True) as tx:
        target = resolve(owner, target, "")
        if not source or not target or source == target:
            raise BadInput("Give the names of two different workspaces.")
        with owner.searching(tx) as cache:
            turn_ids = [card.id for card in cache.cards.values() if card.workspace == source]
        memories = [each for each in owner.catalog.memories.values() if each.workspace == source]
        for memory in (replace(each, workspace=target) for each in memories):
            twin = owner.catalog.by_content.get(content_key(memory)) if memory.status == "active" else None
            put_memory(tx, replace(memory, status="superseded", superseded_by=twin) if twin else memory)
        for turn in tx.get_many(TURNS, turn_ids).values():
            put_turn(tx, replace(turn, workspace=target))
        merges = {**owner.catalog.state.get(MERGED, {}), source: target}
        put_state(tx, MERGED, {old: target if new == source else new for old, new in merges.items()})
    return Workspace(target, sum(each.status == "active" for each in memories), len(turn_ids))
