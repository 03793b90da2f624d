"""Which workspaces are one project. This is a lookup, so joining moves no row, and can be undone.

A folder belongs to the workspace of the longest known root above it. An alias is another name of a workspace, such
as a worktree or a symbolic link. A join makes two workspaces one project, while each keeps its own rows.
"""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import chain
from pathlib import PurePosixPath

from gateway.core.policy import Policy, workspace_key

_STORY = "role-play:"
_ON_WINDOWS = re.compile(r"[A-Za-z]:(?:/|\Z)|//")


class Projects:
    def __init__(
        self,
        roots: Iterable[str] = (),
        aliases: Mapping[str, str] | None = None,
        joins: Mapping[str, str] | None = None,
    ) -> None:
        self.roots, self.aliases, self.joins = tuple(roots), dict(aliases or {}), dict(joins or {})
        self._roots = {folded(root): root for root in self.roots}
        self._aliases = {folded(name): target for name, target in self.aliases.items()}
        self._joins = {folded(name): target for name, target in self.joins.items()}
        self._names = tuple(dict.fromkeys(chain(self.roots, *self.aliases.items(), *self.joins.items())))
        self.project = lru_cache(4096)(self._project)
        self.excluded_with = lru_cache(16)(self._excluded_with)

    def workspace(self, named: str, directory: str) -> str:
        """Return where a request's rows go: the name given, else the root above the directory, else the directory."""
        name = workspace_key(named or directory)
        name = self._roots.get(folded(name), name) if named else self._root_of(name)
        return self._aliases.get(folded(name), name)

    def same(self, one: str, other: str) -> bool:
        return one == other or folded(self.project(one)) == folded(self.project(other))

    def names(self, workspace: str) -> list[str]:
        """Return the workspace, and the other known names of its project."""
        return list(dict.fromkeys((workspace, *(name for name in self._names if self.same(name, workspace)))))

    def _excluded_with(self, entries: tuple[str, ...]) -> tuple[str, ...]:
        """Return all the folders that a list of excluded ones covers, under whichever name of their project."""
        is_excluded = Policy(exclude_workspaces=entries).excludes_workspace
        whole = (name for name in self._names if is_excluded(self.project(name)))
        parts = (each for entry in entries for each in self._spellings(workspace_key(entry)))
        return tuple(dict.fromkeys((*entries, *whole, *parts)))

    def _spellings(self, folder: str) -> list[str]:
        """Return the same folder under each name of its project, such as in each worktree."""
        above = (name for name in self._names if folded(name) == folded(folder) or is_inside(folder, name))
        names = self.names(root := max(above, key=len, default=folder))
        if len(folder) == len(root) and any(is_inside(folder, name) for name in names):
            return []  # a submodule is only a part of its project
        return [name + folder[len(root) :] for name in names]

    def is_kept_apart(self, workspace: str) -> bool:
        """Whether the person has split it off, so that nothing may join it again unasked."""
        return folded(self._joins.get(folded(workspace), "")) == folded(workspace)

    def _project(self, workspace: str) -> str:
        """Return the name of a workspace's project."""
        name, seen = self.workspace("", workspace), set()
        while (key := folded(name)) in self._joins and key not in seen:
            seen.add(key)
            name = self.workspace("", self._joins[key])
        return name

    def _root_of(self, folder: str) -> str:
        if is_story(folder):  # it is the same one in every folder of the project around it
            around, slash, story = folder.rpartition("/")
            return f"{self._root_of(around)}{slash}{story}"
        above = folded(folder)
        while above and above not in self._roots:
            above = above.rpartition("/")[0]
        return self._roots.get(above, folder)


def folded(name: str) -> str:
    """Return one spelling of a workspace. Only a Windows path is the same in any letter case."""
    return workspace_key(name).lower() if _ON_WINDOWS.match(name) else name


def is_inside(folder: str, outer: str) -> bool:
    return folded(folder).startswith(f"{folded(outer).rstrip('/')}/") and folded(folder) != folded(outer)


def story_in(workspace: str, character: str) -> str:
    """Name the workspace of a role-play. It lies inside the request's own, whose exclusion thus covers it."""
    return "/".join(filter(None, (workspace, _STORY + workspace_key(character).replace("/", " ")[:100])))


def is_story(workspace: str) -> bool:
    return _STORY in workspace and PurePosixPath(workspace).name.startswith(_STORY)


def around_story(workspace: str) -> str:
    """Return the workspace that a role-play lies in, or any other as it is."""
    return workspace.rpartition("/")[0] if is_story(workspace) else workspace
