"""An owner's workspaces: learning a project's folders, and joining and parting projects."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from gateway.core.errors import BadInput, NotFound
from gateway.core.policy import workspace_key
from gateway.core.projects import Projects, folded, is_inside
from gateway.core.records import EVERYTHING, Memory, View
from gateway.core.repositories import Repository, holds_home, home_folder, repository_at, same_folders
from gateway.memory.caches import content_key
from gateway.memory.cards import update_memory, update_turn
from gateway.memory.owner_memory import OwnerMemory, put_state
from gateway.memory.write.acts import put_act
from gateway.store.rows import Writer
from gateway.store.tables import TURNS

# The names of the owner's stored values.
ROOTS = "workspace-roots"
ALIASES = "workspace-aliases"
MERGED = "workspace-merges"  # the first release's merges moved the rows, and left aliases that learning never changes
JOINS = "workspace-joins"
_MARKS = "workspace-marks"  # by which a root is known again once it has moved: a keyed hash of its remote or inode
_TWINS = "workspace-twins"  # ids of the memories that an equal one stands in for, while their workspaces are joined

Pairs = tuple[tuple[str, str], ...]


@dataclass(frozen=True, slots=True)
class Workspace:
    name: str
    memories: int
    turns: int
    joined: tuple[str, ...] = ()  # its other names


def projects_of(owner: OwnerMemory) -> Projects:
    """Return the owner's projects, as last read."""
    aliases, merged, joins = (tuple((owner.cached_state(name) or {}).items()) for name in (ALIASES, MERGED, JOINS))
    return _projects(tuple(owner.cached_state(ROOTS) or ()), aliases + merged, joins)


@lru_cache(maxsize=256)
def _projects(roots: tuple[str, ...], aliases: Pairs, joins: Pairs) -> Projects:
    return Projects((root for root in roots if not holds_home(Path(root))), dict(aliases), dict(joins))


def resolve(owner: OwnerMemory, named: str, directory: str) -> str:
    """Return the workspace: the name given, else the longest known root above the directory, else the directory."""
    return projects_of(owner).workspace(named, directory)


def former_names(owner: OwnerMemory, named: str, directory: str) -> list[str]:
    """Return each workspace that the first release may have given a request. It found fewer clients' folders."""
    name = workspace_key(named or directory)
    roots = (root for root in owner.cached_state(ROOTS) or () if is_inside(name, root))
    names = [name] if named else [name, *roots, ""]
    return list(dict.fromkeys((*names, *map((owner.cached_state(MERGED) or {}).get, names, names))))


def excluded_with(owner: OwnerMemory, in_file: Iterable[str], own: Iterable[str]) -> tuple[str, ...]:
    """Return every folder that the exclusions cover. Only the policy file's entries are looked up on this machine."""
    found = (each for entry in in_file for each in (entry, *same_folders(entry)))
    homes = (home_folder(), "/home/*", "/Users/*", "?:/Users/*")  # an owner's may be on another machine
    expanded = (home + entry[1:] if entry[:2] in ("~", "~/", "~\\") else entry for entry in own for home in homes)
    return projects_of(owner).excluded_with(tuple(dict.fromkeys((*found, *expanded))))


def view_of(owner: OwnerMemory, workspace: str | None) -> View:
    """Return what a request in that workspace sees, or everything if none is named."""
    owner.refresh()
    if workspace is None:
        return EVERYTHING
    return View(workspace=resolve(owner, workspace, ""), projects=projects_of(owner))


def register_root(owner: OwnerMemory, directory: str) -> str:
    """Make the folders inside a directory one workspace, and return that workspace's name."""
    _learn(owner, workspace_key(directory), ())
    return resolve(owner, directory, "")


def register_repository(owner: OwnerMemory, repository: Repository, folder: Path) -> None:
    """Make a repository's folders one project. `folder` is one of them, by a path that may hold symbolic links."""
    root, checkout = workspace_key(str(repository.root)), workspace_key(str(repository.checkout))
    owner.refresh()
    registered = projects_of(owner).roots  # a folder inside needs an entry only if it has a root of its own
    inside = (each for each in (*repository.submodules, folder.resolve()) if workspace_key(str(each)) in registered)
    _learn(owner, root, (repository.checkout, *repository.worktrees(), *inside), is_main=True)
    _learn(owner, checkout, (each for each in (folder, *folder.parents) if each.resolve() == repository.checkout))
    if (owner.cached_state(_MARKS) or {}).get(root) != (mark := _mark_of(owner, repository)):
        with owner.writing() as tx:
            put_state(tx, _MARKS, {**(owner.cached_state(_MARKS) or {}), root: mark})


def _mark_of(owner: OwnerMemory, repository: Repository) -> str:
    return owner.store.digest("repository", repository.remote() or repository.inode())


def _learn(owner: OwnerMemory, root: str, other_folders: Iterable[Path], *, is_main: bool = False) -> None:
    others = [name for each in other_folders if (name := workspace_key(str(each))) != root]
    owner.refresh()
    if _with_folders(owner, root, others, is_main) is projects_of(owner):
        return
    is_nested = root not in projects_of(owner).roots and _lies_in_a_root(projects_of(owner), root)
    with owner.writing(searches=is_nested) as tx:
        _change(owner, tx, _with_folders(owner, root, others, is_main), [root] if is_nested else [])


def _with_folders(owner: OwnerMemory, root: str, others: Sequence[str], is_main: bool) -> Projects:
    """Add a root and its other folders. One that was a root before may have rows and a file, and so is joined."""
    projects, learned = projects_of(owner), owner.cached_state(ALIASES) or {}
    known = set(map(folded, projects.roots))
    new = [each for each in dict.fromkeys((root, *others)) if folded(each) not in known and not holds_home(Path(each))]
    # A worktree's path may since have gone to a repository of its own, or to another one's worktree.
    aliases = {name: to for name, to in projects.aliases.items() if not (is_main and name == root and name in learned)}
    target = aliases.get(root, root)
    aliases |= {each: target for each in others if each in learned or (each in new and each not in aliases)}
    after = Projects((*projects.roots, *new), aliases, projects.joins)
    apart = (each for each in others if each not in aliases and not after.same(each, root))
    joins = {each: target for each in apart if not (after.is_kept_apart(each) or holds_home(Path(each)))}
    if not new and not joins and aliases == projects.aliases:
        return projects
    return Projects(after.roots, aliases, projects.joins | joins)


def known(owner: OwnerMemory) -> list[Workspace]:
    """Return each project, with what all of its workspaces hold."""
    with owner.reading() as reader, owner.searching(reader) as cache:
        turns = Counter(card.workspace for card in cache.cards.values())
    placed = (memory for memory in owner.memories() if memory.scope == "workspace")
    memories = Counter(memory.workspace for memory in placed if memory.status == "active")
    projects = projects_of(owner)
    members: dict[str, list[str]] = {}
    for name in sorted({*turns, *memories, *projects.roots, *projects.joins}):
        members.setdefault(folded(projects.project(name)), []).append(name)
    found = []
    for names in members.values():
        name = projects.project(names[0])
        counts = (sum(each[member] for member in names) for each in (memories, turns))
        found.append(Workspace(name, next(counts), next(counts), tuple(each for each in names if each != name)))
    return sorted(found, key=lambda each: each.name)


def find(owner: OwnerMemory, name: str) -> Workspace:
    """Return the project that a workspace belongs to, or raise NotFound."""
    found = (each for each in known(owner) if projects_of(owner).same(each.name, workspace_key(name)))
    if (workspace := next(found, None)) is None:
        raise NotFound(f"No workspace is called {name!r}. `memory-gateway workspace list` shows them.")
    return workspace


def merge(owner: OwnerMemory, source: str, target: str, origin: str = "cli") -> Workspace:
    """Join the project of `source` to that of `target`, and return what it brings along."""
    brought, source, target = find(owner, source), workspace_key(source), workspace_key(target)
    with owner.writing() as tx:
        projects = projects_of(owner)
        if not source or not target or projects.same(source, target):
            raise BadInput("Give the names of two different workspaces.")
        joins = projects.joins | {brought.name: projects.workspace("", target)}
        changed = _change(owner, tx, Projects(projects.roots, projects.aliases, joins), [])
        put_act(tx, "merge-workspace", origin, reason=f"{brought.name} joins {target}", workspace=target, ids=changed)
    return replace(brought, name=projects_of(owner).project(target))


def split(owner: OwnerMemory, name: str, origin: str = "cli") -> list[str]:
    """Part a workspace from its project or, given the project's own name, all that were merged into it."""
    project, name = find(owner, name), workspace_key(name)
    with owner.writing(searches=True) as tx:
        projects = projects_of(owner)
        merged = [each for each, target in projects.joins.items() if each != target and projects.same(each, name)]
        parted = merged if merged and folded(project.name) == folded(name) else [name]
        keys = set(map(folded, parted))
        roots = dict.fromkeys((*projects.roots, *(each for each in parted if _lies_in_a_root(projects, each))))
        aliases, joins = (_without(each, keys) for each in (projects.aliases, projects.joins))
        changed = _change(owner, tx, Projects(roots, aliases, joins | {each: each for each in parted}), parted)
        reason = f"{', '.join(parted)} is a project of its own"
        put_act(tx, "split-workspace", origin, reason=reason, workspace=name, ids=changed)
    return parted


def likely_same(owner: OwnerMemory, repository: Repository, names: Iterable[str]) -> list[tuple[str, str]]:
    """Return those of the workspaces that may be this repository under another name, each with the reason."""
    projects, root = projects_of(owner), workspace_key(str(repository.root))
    mark, marks = _mark_of(owner, repository), owner.cached_state(_MARKS) or {}
    found = []
    for name in () if projects.is_kept_apart(root) else dict.fromkeys(map(projects.project, names)):
        path = Path(name)
        if not path.is_absolute() or projects.same(name, root):
            continue
        if os.path.lexists(path):
            if (other := repository_at(path)) and other.remote() == repository.remote() != "":
                found.append((name, "has the same git remote"))
        elif marks[name] == mark if name in marks else _resembles(path, repository.root):
            found.append((name, "is gone, and this may be that folder, renamed or moved"))
    return found


def _resembles(old: Path, new: Path) -> bool:
    return old.name == new.name or old.parent == new.parent


def _change(owner: OwnerMemory, tx: Writer, after: Projects, parted: Sequence[str]) -> tuple[str, ...]:
    """Store the projects, and return the ids of the memories that this hid or brought back."""
    if parted:
        _move_turns(owner, tx, after, parted)
    merged = {name: to for name, to in (owner.cached_state(MERGED) or {}).items() if name in after.aliases}
    values: dict[str, Any] = {
        ROOTS: sorted({*(owner.cached_state(ROOTS) or ()), *after.roots}),
        ALIASES: {name: to for name, to in after.aliases.items() if name not in merged},
        MERGED: merged,
        JOINS: after.joins,
    }
    for name, value in values.items():
        if value or owner.cached_state(name):
            put_state(tx, name, value)
    return _count_twins_once(owner, tx, after)


def _move_turns(owner: OwnerMemory, tx: Writer, after: Projects, parted: Sequence[str]) -> None:
    """A turn follows the folder that it was said in, when that folder becomes a project of its own."""
    before = projects_of(owner)
    with owner.searching(tx) as cache:
        moves = {
            card.id: after.workspace("", folder)
            for card in cache.cards.values()
            if (folder := workspace_key(card.provenance.folder))
            if any(after.same(folder, each) for each in parted)
            if before.same(folder, card.workspace) and not after.same(folder, card.workspace)
        }
    for turn in tx.get_many(TURNS, moves).values():
        update_turn(tx, turn.in_workspace(moves[turn.id]))


def _count_twins_once(owner: OwnerMemory, tx: Writer, projects: Projects) -> tuple[str, ...]:
    """Let one of a project's equal memories supersede the others, until their workspaces part."""
    memories, twins = owner.catalog.memories, list(owner.cached_state(_TWINS) or ())
    changed: dict[str, Memory] = {}
    for memory in filter(None, map(memories.get, twins)):
        kept = memories.get(memory.superseded_by or "")
        if kept and kept.status == "active" and not projects.same(kept.workspace, memory.workspace):
            changed[memory.id] = replace(memory, status="active", superseded_by=None)
    active = [each for each in (memories | changed).values() if each.status == "active" and each.scope == "workspace"]
    first: dict[tuple[str, ...], Memory] = {}
    for memory in sorted(active, key=lambda each: (each.workspace != projects.project(each.workspace), each.time)):
        kept = first.setdefault(
            content_key(replace(memory, workspace=folded(projects.project(memory.workspace)))), memory
        )
        if kept is not memory:
            changed[memory.id] = replace(memory, status="superseded", superseded_by=kept.id)
    for memory in changed.values():
        update_memory(tx, memory)
    if changed:
        hidden = (id for id, memory in changed.items() if memory.status != "active")
        put_state(tx, _TWINS, [*(id for id in twins if id not in changed), *hidden])
    return tuple(changed)


def _lies_in_a_root(projects: Projects, folder: str) -> bool:
    return any(is_inside(folder, root) for root in projects.roots)


def _without(names: Mapping[str, str], keys: set[str]) -> dict[str, str]:
    return {name: target for name, target in names.items() if folded(name) not in keys}
