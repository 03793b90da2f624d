"""The store: connections, transactions and the keys that go with it."""

import hashlib
import os
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from gateway.core.errors import StoreUnavailable, WrongKey
from gateway.core.jsonio import encode
from gateway.store.engines import Connection, Engine, Sqlite
from gateway.store.migrations import migrate
from gateway.store.rows import Reader, Version, Writer
from gateway.store.sealing import KEY_BYTES, Seal

HASH_KEY_PLACE = "hash_key"


def keyed_digest(key: bytes, *parts: str) -> str:
    message = b"\xff".join(map(encode, parts))  # a byte that UTF-8 never has
    return hashlib.blake2b(message, key=key, digest_size=16).hexdigest()


class _NoRows:
    def execute(self, sql: str, parameters: Sequence[Any] = (), /) -> "_NoRows":
        return self

    def fetchone(self) -> None:
        return None

    def fetchall(self) -> list[Any]:
        return []

    def close(self) -> None:
        pass


class Store:
    """Opens on first use, and again after a failure, so it recovers when the cause goes away."""

    def __init__(self, engine: Engine, key: bytes | None = None) -> None:
        self.engine = engine
        self.seal = Seal(key)
        self._idle: deque[Connection] = deque()
        self._opening = threading.Lock()
        self._is_open = False
        self._wrapped_hash_key = b""
        self._hash_key = b""

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        if self.engine.is_gone:
            self.close()
            raise StoreUnavailable("the store cannot be used: its folder has gone")
        db = None
        try:
            with suppress(IndexError):
                db = self._idle.pop()
            db = db or self.engine.connect()
            if not self._is_open:
                self._open(db)
            yield db
            self._idle.append(db)
            db = None
        except self.engine.errors as error:
            self._disconnect()
            raise StoreUnavailable(f"the store cannot be used: {str(error).partition(chr(10))[0]}") from error
        finally:
            if db is not None:
                db.close()

    @contextmanager
    def reading(self, owner: str, *, snapshot: bool = False) -> Iterator[Reader]:
        """Open a reader. With `snapshot`, every query sees the store as it stood at the first."""
        with self.connection() as db:
            if snapshot:
                db.execute(self.engine.begin_snapshot)
            yield Reader(db, self.seal, owner)
            if snapshot:
                db.execute("COMMIT")

    @contextmanager
    def writing(self, owner: str, *, durable: bool = True) -> Iterator[Writer]:
        with self.connection() as db, self.engine.transaction(db, durable=durable):
            writer = Writer(db, self.seal, owner)
            self.check(writer.version())
            yield writer

    def check(self, version: Version) -> None:
        """Stops a process from going on under keys that another has since replaced."""
        if version.store != self._wrapped_hash_key:
            self.close()
            raise WrongKey("the store was replaced, or its key was changed")

    def checkpoint(self) -> None:
        """Put SQLite's latest commits beyond the reach of a power cut."""
        if isinstance(self.engine, Sqlite):
            with self.connection() as db:
                self.engine.checkpoint(db)

    def owners(self) -> list[str]:
        with self.connection() as db:
            return [owner for (owner,) in db.execute("SELECT owner FROM owners ORDER BY owner").fetchall()]

    def nothing(self, owner: str) -> Reader:
        """Return a reader that finds no row, to stand in while the store is away."""
        return Reader(_NoRows(), self.seal, owner)

    def digest(self, *parts: str) -> str:
        """A keyed hash: it shows that two texts are equal, and nothing else."""
        return keyed_digest(self.hash_key, *parts)

    @property
    def hash_key(self) -> bytes:
        """Return the key as last read, also while the store is away."""
        if not self._hash_key:
            with self.connection():
                pass
        return self._hash_key

    def close(self) -> None:
        self._disconnect()
        self._hash_key = b""

    def _disconnect(self) -> None:
        self._is_open = False
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    def _open(self, db: Connection) -> None:
        with self._opening:
            migrate(db, self.engine)
            sql = "SELECT sealed, value FROM hash_key"
            if not db.execute(sql).fetchall():
                with self.engine.transaction(db, whole_store=True):
                    wrapped = self.seal.close(os.urandom(KEY_BYTES), HASH_KEY_PLACE)
                    db.execute(
                        "INSERT INTO hash_key SELECT ?, ? WHERE NOT EXISTS (SELECT 1 FROM hash_key)",
                        (int(self.seal.encrypts), wrapped),
                    )
            [(sealed, wrapped)] = db.execute(sql).fetchall()
            if sealed and not self.seal.encrypts:
                raise WrongKey("the store is encrypted; set MEMORY_GATEWAY_KEY or [store] key_file")
            if self.seal.encrypts and not sealed:
                raise WrongKey("a key is set, but the store is not encrypted; run `encryption on`, or unset the key")
            self._hash_key, self._wrapped_hash_key = self.seal.open(wrapped, HASH_KEY_PLACE), wrapped
            self._is_open = True
