"""Finds a project's folders from git's own files. Only commands and the policy file may name a folder to look at."""

import os
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from cachetools.func import ttl_cache

_REMOTE = re.compile(r'^\[remote "[^"\n]*"\][^\[]*?^\s*url\s*=\s*(\S+)', re.MULTILINE)
_SCHEME_AND_USER = re.compile(r"^(?:[\w+]+://)?(?:[^/]*@)?")


@dataclass(frozen=True, slots=True)
class Repository:
    root: Path  # the main checkout
    checkout: Path  # the one that the folder is in: the root, or a worktree
    git_dir: Path  # common to all of them
    submodules: tuple[Path, ...] = ()  # those that the folder is in

    def worktrees(self) -> tuple[Path, ...]:
        listing = self.git_dir / "worktrees"
        with suppress(OSError):
            return _worktrees(listing, listing.stat().st_mtime_ns, int(time.monotonic()))
        return ()

    def remote(self) -> str:
        """Return its first remote as host and path, without any credentials; "" if it has none."""
        found = _REMOTE.search(_text(self.git_dir / "config"))
        address = _SCHEME_AND_USER.sub("", found[1]).partition("?")[0] if found else ""
        return address.replace(":", "/").rstrip("/").removesuffix(".git").lower()

    def inode(self) -> str:
        """Return a number that stays the same when the repository is renamed."""
        with suppress(OSError):
            return str(self.git_dir.stat().st_ino)
        return str(self.git_dir)


def repository_at(folder: Path) -> Repository | None:
    """Return the repository around a folder. A submodule counts as the one around it, and the home's as none."""
    folder = Path(os.path.realpath(folder))
    checkout = next((each for each in (folder, *folder.parents) if os.path.lexists(each / ".git")), None)
    if checkout is None or holds_home(checkout):
        return None
    own = checkout / (_text(checkout / ".git").removeprefix("gitdir:").strip() or ".git")
    common = Path(os.path.realpath(own / _text(own / "commondir")))
    outer = repository_at(checkout.parent)
    lies_in_outer = outer is not None and outer.git_dir in common.parents
    if outer and (lies_in_outer or _lists(outer, checkout)):
        return Repository(outer.root, outer.checkout, outer.git_dir, (*outer.submodules, checkout))
    is_worktree = os.path.lexists(own / "commondir")
    root = checkout if not is_worktree else common.parent if common.name in (".git", ".bare") else common
    return Repository(checkout if holds_home(root) else root, checkout, common)


def holds_home(folder: Path) -> bool:
    """Whether it is the home folder or above it. A repository there keeps dotfiles, and is no project."""
    return Path(home_folder()).is_relative_to(folder) or Path(os.path.realpath(home_folder())).is_relative_to(folder)


def home_folder() -> str:
    return os.path.expanduser("~")  # noqa: PTH111 (Path.home() raises for a user who has none)


def same_folders(entry: str) -> list[str]:
    """Return the real path of an absolute one, and the same folder in each checkout of its repository."""
    real, repository = _located(entry)
    if real is None or repository is None:
        return [str(real)] if real else []
    inside = real.relative_to(repository.checkout)
    return [str(each / inside) for each in (repository.checkout, repository.root, *repository.worktrees())]


@ttl_cache(maxsize=1024, ttl=2)
def _located(entry: str) -> tuple[Path | None, Repository | None]:
    with suppress(OSError, ValueError):
        if Path(entry).is_absolute():
            return Path(os.path.realpath(entry)), repository_at(Path(entry))
    return None, None


@lru_cache(maxsize=256)
def _worktrees(listing: Path, changed: int, second: int) -> tuple[Path, ...]:
    """The last two only key the cache: a new worktree shows at once, and one that was moved within a second."""
    links = [(each, _text(each / "gitdir")) for each in sorted(listing.iterdir())]
    return tuple(Path(os.path.realpath(each / link)).parent for each, link in links if link)


def _lists(outer: Repository, folder: Path) -> bool:
    """Whether `.gitmodules` names the folder. A submodule that was cloned by hand has a `.git` of its own."""
    path = re.escape(folder.relative_to(outer.checkout).as_posix())
    return re.search(rf"^\s*path\s*=\s*{path}\s*$", _text(outer.checkout / ".gitmodules"), re.MULTILINE) is not None


def _text(path: Path) -> str:
    """Read one of git's small files; "" if it is missing or is no plain file."""
    with suppress(OSError, ValueError):
        if path.is_file():
            return os.fsdecode(path.read_bytes()).strip()
    return ""
