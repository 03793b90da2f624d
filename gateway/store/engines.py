"""The little in which SQLite and PostgreSQL differ. Queries use `?` and are the same for both."""

import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

from gateway.core.errors import BadInput, StoreUnavailable
from gateway.core.home import make_folder

BUSY_SECONDS = 5
# The commit that takes the WAL past this waits for the disk. A server checkpoints sooner, away from its requests.
_WAL_PAGES = 10_000
_PRAGMAS = ("journal_mode = WAL", "synchronous = NORMAL", "secure_delete = ON", f"wal_autocheckpoint = {_WAL_PAGES}")


class Cursor(Protocol):
    def fetchone(self) -> Any: ...
    def fetchall(self) -> list[Any]: ...


class Connection(Protocol):
    def execute(self, sql: str, parameters: Sequence[Any] = ..., /) -> Cursor: ...
    def close(self) -> None: ...


class Sqlite:
    name = "sqlite"
    errors: tuple[type[Exception], ...] = (sqlite3.Error, OSError)
    blob, ordered_text = "BLOB", "TEXT"
    begin_snapshot = "BEGIN"
    list_tables = "SELECT name FROM sqlite_master WHERE type = 'table'"

    def __init__(self, path: Path, busy_seconds: float = BUSY_SECONDS) -> None:
        self.path = path
        self.busy_seconds = busy_seconds
        # SQLite waits for a lock by sleeping, so this process's threads queue here instead.
        self._writer = threading.Lock()
        self._is_locked_out = False  # another process's lock outlasted the latest write
        self._inode = 0  # of the file that was opened

    def connect(self) -> Connection:
        if not self.path.exists():
            make_folder(self.path.parent)
            self.path.touch(mode=0o600)
        self._inode = self.path.stat().st_ino
        db = sqlite3.connect(self.path, timeout=self.busy_seconds, isolation_level=None, check_same_thread=False)
        try:
            for pragma in _PRAGMAS:
                db.execute(f"PRAGMA {pragma}")
        except sqlite3.Error:
            db.close()
            raise
        return db

    @contextmanager
    def transaction(self, db: Connection, *, whole_store: bool = False) -> Iterator[None]:
        if self.path.stat().st_ino != self._inode:  # SQLite would go on writing to a file that is gone
            raise OSError("its file was replaced")
        # Under a lasting lock one write waits for it, and the others fail at once rather than queue.
        if not self._writer.acquire(timeout=0 if self._is_locked_out else self.busy_seconds):
            raise StoreUnavailable("the store cannot be used: database is locked")
        try:
            with _transaction(db, ["BEGIN IMMEDIATE"]):
                self._is_locked_out = False
                yield
        except sqlite3.OperationalError as error:
            self._is_locked_out = "locked" in str(error)
            raise
        finally:
            self._writer.release()


class Postgres:
    name = "postgresql"
    blob, ordered_text = "BYTEA", 'TEXT COLLATE "C"'
    begin_snapshot = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
    list_tables = "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"
    _WHOLE_STORE_LOCK = 0x6D656D67  # any number that this database's other users do not lock

    def __init__(self, url: str) -> None:
        try:
            import psycopg
        except ImportError:
            raise BadInput("PostgreSQL needs the postgres extra: pip install '.[postgres]'") from None
        try:
            self._options: dict[str, Any] = psycopg.conninfo.conninfo_to_dict(url)
        except psycopg.Error:
            # The library's message may quote the password.
            raise BadInput("MEMORY_GATEWAY_DATABASE_URL is not a valid postgresql:// URL.") from None
        self.errors: tuple[type[Exception], ...] = (psycopg.Error,)

    def connect(self) -> Connection:
        import psycopg

        options = {"connect_timeout": 2, "tcp_user_timeout": BUSY_SECONDS * 1000, **self._options}
        db = psycopg.connect(**options, autocommit=True)
        db.execute(f"SET lock_timeout = {BUSY_SECONDS * 1000}".encode())
        return _PostgresConnection(db)

    @contextmanager
    def transaction(self, db: Connection, *, whole_store: bool = False) -> Iterator[None]:
        lock = ["SET LOCAL lock_timeout = 0", f"SELECT pg_advisory_xact_lock({self._WHOLE_STORE_LOCK})"]
        with _transaction(db, ["BEGIN", *(lock if whole_store else [])]):
            yield


class _PostgresConnection:
    def __init__(self, db: Any) -> None:
        self._db = db

    def execute(self, sql: str, parameters: Sequence[Any] = (), /) -> Cursor:
        cursor: Cursor = self._db.execute(sql.replace("?", "%s"), parameters, binary=True)
        return cursor

    def close(self) -> None:
        self._db.close()


@contextmanager
def _transaction(db: Connection, opening: Iterable[str]) -> Iterator[None]:
    """Begin, and commit at the end. On an error the store closes the connection, which rolls back."""
    for statement in opening:
        db.execute(statement)
    yield
    db.execute("COMMIT")


Engine = Sqlite | Postgres
