"""Turns the folder that a command runs in, or that it is given, into a workspace."""

import os
import shlex
from collections.abc import Iterable
from pathlib import Path

from gateway.core.repositories import repository_at
from gateway.memory import workspaces
from gateway.memory.owner_memory import OwnerMemory


def as_folder(name: str) -> Path | None:
    """Return the absolute path, links and all, of a name such as `.`, `../shop` or `~/shop`. None if it is no path."""
    name = name.strip()
    if name.replace("\\", "/").partition("/")[0] not in (".", "..", "~") and not Path(name).is_absolute():
        return None
    shell_folder = os.environ.get("PWD", "")  # it keeps the links by which the person came here
    here = shell_folder if os.path.realpath(shell_folder) == str(Path.cwd()) and ".." not in name else Path.cwd()
    return Path(os.path.abspath(Path(here, Path(name).expanduser())))  # noqa: PTH100, since resolve() follows links


def learn(owner: OwnerMemory, folder: Path) -> str | None:
    """Register the folders of the repository around a folder, and return its workspace. None if it is in none."""
    if (repository := repository_at(folder)) is None:
        return None
    workspaces.register_repository(owner, repository, folder)
    return workspaces.resolve(owner, "", str(folder.resolve()))


def root_named(name: str) -> str:
    """Return the repository around a folder that exists, else the folder. Any other name stays as it is."""
    if (folder := as_folder(name)) is None:
        return name
    if repository := folder.is_dir() and repository_at(folder):
        return str(repository.root)
    return str(folder.resolve() if name.strip().startswith(".") else folder)  # agents name the real path of `.`


def workspace_named(owner: OwnerMemory, name: str | None, *, learning: bool = True) -> str | None:
    """Return the workspace that `--workspace` means, and learn the folders of its repository."""
    owner.refresh()
    folder = as_folder(name or "")
    if learning and folder and folder.is_dir() and (workspace := learn(owner, folder)):
        return workspace
    return name and workspaces.resolve(owner, root_named(name), "")


def current_workspace(owner: OwnerMemory, name: str | None = None) -> str:
    """Return the named workspace, else that of the git repository around the working directory, else none."""
    return (learn(owner, as_folder(".") or Path.cwd()) if name is None else workspace_named(owner, name)) or ""


def hints(owner: OwnerMemory, folder: Path, names: Iterable[str] | None = None) -> list[tuple[str, str]]:
    """Say which workspaces may be the folder's project under another name, and what to do. By default, the roots."""
    repository, names = repository_at(folder), workspaces.projects_of(owner).roots if names is None else names
    return [
        (
            f"the workspace {name} {reason}",
            f"`memory-gateway workspace merge {shlex.quote(name)} .` shares its memory,"
            " and `memory-gateway workspace split .` keeps this folder apart.",
        )
        for name, reason in (workspaces.likely_same(owner, repository, names) if repository else ())
    ]
