"""The home folder, and how files in it are written."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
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
    def address(self) -> Path:
        """Where a running server leaves its URL and the files in force, for the command line."""
        return self.path / "server.json"

    @property
    def exports(self) -> Path:
        return self.path / "exports"

    def of_owner(self, owner: str) -> Path:
        """The folder that holds an owner's `files`, `mirror` and `snapshots`."""
        return self.path if owner == DEFAULT_OWNER else self.path / "owners" / owner

    def create(self) -> None:
        make_folder(self.path)


def make_folder(path: Path) -> None:
    """Create a folder and its missing parents, each readable only by this user."""
    for folder in reversed([*takewhile(lambda each: not each.exists(), (path, *path.parents))]):
        folder.mkdir(mode=0o700, exist_ok=True)


def write_atomically(path: Path, data: bytes, *, durable: bool = True) -> None:
    with replacing(path, durable=durable) as file:
        file.write(data)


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
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)


@contextmanager
def locked(folder: Path, seconds: float = 60, name: str = ".lock") -> Iterator[None]:
    """Hold a lock file in the folder against other processes and threads. Take it before the store's lock."""
    make_folder(folder)
    lock = FileLock(folder / name, mode=0o600)
    try:
        lock.acquire(timeout=seconds, poll_interval=0.005)
    except Timeout:
        raise StoreUnavailable(f"another process has been busy with {folder} for {seconds:g} seconds") from None
    try:
        yield
    finally:
        lock.release()
