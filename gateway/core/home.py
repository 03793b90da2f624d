"""The home folder, and how files in it are written."""

import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from gateway.core.errors import StoreUnavailable
from gateway.core.records import DEFAULT_OWNER


@dataclass(frozen=True, slots=True)
class Home:
    path: Path

    @property
    def config(self) -> Path:
        return self.path / "config.toml"

    @property
    def policy(self) -> Path:
        return self.path / "sessions.json"

    @property
    def database(self) -> Path:
        return self.path / "memory.db"

    @property
    def admin_token(self) -> Path:
        return self.path / "admin.token"

    @property
    def clients(self) -> Path:
        return self.path / "clients"

    @property
    def exports(self) -> Path:
        return self.path / "exports"

    def of_owner(self, owner: str) -> Path:
        """The folder that holds an owner's `files`, `mirror` and `snapshots`."""
        return self.path if owner == DEFAULT_OWNER else self.path / "owners" / owner

    def index(self, owner: str) -> Path:
        return self.of_owner(owner) / "index"

    def create(self) -> None:
        make_folder(self.path)


def make_folder(path: Path) -> None:
    """Create a folder and its missing parents, each readable only by this user."""
    for folder in reversed([*takewhile(lambda each: not each.exists(), (path, *path.parents))]):
        folder.mkdir(mode=0o700, exist_ok=True)


def write_atomically(path: Path, data: bytes, *, durable: bool = True) -> None:
    with replacing(path, durable=durable) as file:
        file.write(data)
        _keep_owner(file.fileno(), path)


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[BinaryIO]:
    """Yield a file that atomically replaces `path` when the block ends. Only this user can read it."""
    path = path.resolve()  # keep a symbolic link a link
    make_folder(path.parent)
    handle, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.", suffix=".tmp")
    try:
        with os.fdopen(handle, "wb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        _rename_over(Path(name), path)
    finally:
        Path(name).unlink(missing_ok=True)


def _rename_over(new: Path, old: Path) -> None:
    """Try for a second, since Windows refuses while another process has the old file open."""
    for _ in range(20):
        with suppress(PermissionError):
            new.replace(old)
            return
        time.sleep(0.05)
    new.replace(old)


def _keep_owner(new: int, old: Path) -> None:
    """Give root's new file to the owner of the old one, or of its folder, who could otherwise not read it."""
    if sys.platform != "win32" and os.geteuid() == 0:
        before = (old if old.exists() else old.parent).stat()
        with suppress(OSError):  # some file systems have no owners
            os.fchown(new, before.st_uid, before.st_gid)


def lock_file(path: Path) -> FileLock:
    """Return a lock that the folder's owner can still take after root has."""
    with suppress(FileExistsError), open(path, "xb", opener=partial(os.open, mode=0o600)) as file:
        _keep_owner(file.fileno(), path.parent)
    return FileLock(path, timeout=0, mode=0o600)


@contextmanager
def locked(folder: Path, seconds: float = 60, name: str = ".lock") -> Iterator[None]:
    """Hold a lock file in the folder against other processes and threads. Take it before the store's lock."""
    make_folder(folder)
    lock = lock_file(folder / name)
    try:
        lock.acquire(timeout=seconds, poll_interval=0.005)
    except Timeout:
        raise StoreUnavailable(f"another process has been busy with {folder} for {seconds:g} seconds") from None
    try:
        yield
    finally:
        lock.release()
