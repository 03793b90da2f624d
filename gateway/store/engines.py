"""The little in which SQLite and PostgreSQL differ. Queries use `?` and are the same for both."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from gateway.core.errors import BadInput, StoreUnavailable
from gateway.core.home import make_folder

BUSY_SECONDS = 5
ANSWER_SECONDS = BUSY_SECONDS + 2  # after which a PostgreSQL server counts as hanging
CHECKPOINT_SECONDS = 2  # of writing, after which a commit does it. A server checkpoints sooner, away from its requests.
_PRAGMAS = (
    *("synchronous = NORMAL", "secure_delete = ON"),
    "wal_autocheckpoint = 0",  # it would run beside other processes' writes; see `Sqlite.checkpoint`
    *("fullfsync = ON", "checkpoint_fullfsync = ON"),  # on macOS a plain fsync leaves the data in the drive's cache
)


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
        self._folder: os.stat_result | None = None  # that it was in
        self._checkpointed_at = time.monotonic()

    @property
    def is_read_only(self) -> bool:
        return self.path.exists() and not (os.access(self.path, os.W_OK) and os.access(self.path.parent, os.W_OK))

    @property
    def is_gone(self) -> bool:
        """Whether its folder has been moved or unmounted. Writing at that path would reach the disk below."""
        if self._folder is None or os.path.lexists(self.path):
            return False
        try:
            return not os.path.samestat(self._folder, self.path.parent.stat())
        except OSError:
            return True

    def connect(self) -> Connection:
        if sqlite3.sqlite_version_info < (3, 35):  # for RETURNING
            raise OSError(f"it needs SQLite 3.35 or later, and this Python has {sqlite3.sqlite_version}")
        if not self.path.exists():
            make_folder(self.path.parent)
            self.path.touch(mode=0o600)
        self._inode, self._folder = self.path.stat().st_ino, self.path.parent.stat()
        uri = self.path.absolute().as_uri()
        if self.is_read_only:  # with no WAL to read, SQLite would want to make one unless nothing can change
            uri += "?mode=ro" if Path(f"{self.path}-wal").exists() else "?immutable=1"
        db = sqlite3.connect(uri, timeout=self.busy_seconds, isolation_level=None, check_same_thread=False, uri=True)
        try:
            if "?" not in uri:
                self._switch_to_wal(db)
            for pragma in _PRAGMAS:
                db.execute(f"PRAGMA {pragma}")
        except sqlite3.Error:
            db.close()
            raise
        return db

    def _switch_to_wal(self, db: Connection) -> None:
        """Try until it works, since this pragma does not wait for a lock as other statements do."""
        deadline = time.monotonic() + self.busy_seconds
        while True:
            try:
                db.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if "locked" not in str(error) or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def checkpoint(self, db: Connection) -> None:
        """Move the WAL into the database, unless someone is writing.

        It holds the write lock meanwhile: before SQLite 3.51.3, a checkpoint beside a writer can corrupt the
        database (the WAL-reset bug, in its wal.html).
        """
        if not self.is_read_only and self._writer.acquire(timeout=0.1):
            try:
                self._checkpoint(db)
            finally:
                self._writer.release()

    def _checkpoint(self, db: Connection) -> None:
        uri = f"{self.path.absolute().as_uri()}?mode=rw"
        # A failure leaves the commits in the WAL, for the next checkpoint.
        with suppress(sqlite3.OperationalError), closing(sqlite3.connect(uri, timeout=0, uri=True)) as guard:
            guard.execute("BEGIN IMMEDIATE")
            db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
            self._checkpointed_at = time.monotonic()

    @contextmanager
    def transaction(self, db: Connection, *, whole_store: bool = False, durable: bool = True) -> Iterator[None]:
        """A commit that is not `durable` survives a crash, and a power cut only after the next checkpoint."""
        if self.path.stat().st_ino != self._inode:  # SQLite would go on writing to a file that is gone
            raise OSError("its file was replaced")
        # Under a lasting lock one write waits for it, and the others fail at once rather than queue.
        if not self._writer.acquire(timeout=0 if self._is_locked_out else self.busy_seconds):
            raise StoreUnavailable("the store cannot be used: database is locked")
        try:
            with _transaction(db, [f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}", "BEGIN IMMEDIATE"]):
                self._is_locked_out = False
                yield
            if time.monotonic() - self._checkpointed_at > CHECKPOINT_SECONDS:
                self._checkpoint(db)
        except sqlite3.OperationalError as error:
            self._is_locked_out = "locked" in str(error)
            raise
        finally:
            self._writer.release()


class Postgres:
    name = "postgresql"
    is_read_only = is_gone = False
    blob, ordered_text = "BYTEA", 'TEXT COLLATE "C"'
    begin_snapshot = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
    list_tables = "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"
    _WHOLE_STORE_LOCK = 0x6D656D67  # any number that this database's other users do not lock

    def __init__(self, url: str, answer_seconds: float = ANSWER_SECONDS) -> None:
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
        self.answer_seconds = answer_seconds
        self.hung_at = 0.0  # by `time.monotonic`, when it last failed to answer
        self._connected_at = 0.0
        self._probe = threading.Lock()

    def connect(self) -> Connection:
        return _PostgresConnection(self)

    def open(self) -> Any:
        """Return a connection of the driver's. While the server hangs, one caller tries and the others fail at once."""
        import psycopg

        is_probe = self.hung_at > self._connected_at
        if is_probe and not self._probe.acquire(blocking=False):
            raise psycopg.OperationalError("it does not answer")
        try:
            options = {"connect_timeout": 2, "tcp_user_timeout": BUSY_SECONDS * 1000, **self._options}
            options["client_encoding"] = "UTF8"  # or a SQL_ASCII database gives text as bytes
            db = psycopg.connect(**options, autocommit=True)
            self.execute(db, f"SET lock_timeout = {BUSY_SECONDS * 1000}", (), self.answer_seconds)
            self._connected_at = time.monotonic()
            return db
        except psycopg.errors.ConnectionTimeout:
            self.hung_at = time.monotonic()
            raise
        finally:
            if is_probe:
                self._probe.release()

    def execute(self, db: Any, sql: str, parameters: Sequence[Any], seconds: float | None) -> Cursor:
        """Run a statement, and give up after `seconds`. The server's own time limits cannot end a wait for it."""
        import psycopg

        started = time.monotonic()
        db.wait = partial(psycopg.Connection.wait, db, timeout=seconds)
        try:
            cursor: Cursor = db.execute(sql.replace("?", "%s"), parameters, binary=True)
        except psycopg.Error:
            if seconds is None or time.monotonic() - started < seconds:
                raise
            self.hung_at = time.monotonic()
            db.close()
            raise psycopg.OperationalError("it does not answer") from None
        return cursor

    @contextmanager
    def transaction(self, db: Connection, *, whole_store: bool = False, durable: bool = True) -> Iterator[None]:
        """Every commit is as durable as the server's settings make it."""
        lock = ["SET LOCAL lock_timeout = 0", f"SELECT pg_advisory_xact_lock({self._WHOLE_STORE_LOCK})"]
        begin = ["BEGIN ISOLATION LEVEL READ COMMITTED", *(lock if whole_store else [])]
        with self.patient(db) if whole_store else nullcontext(), _transaction(db, begin):
            yield

    @contextmanager
    def patient(self, db: Connection) -> Iterator[None]:
        """Lift the time limit, for work on the whole store."""
        assert isinstance(db, _PostgresConnection)
        db.is_patient = True
        yield
        db.is_patient = False


class _PostgresConnection:
    """Connects again if the server has dropped it between two transactions."""

    def __init__(self, engine: Postgres) -> None:
        self._engine = engine
        self._db, self._opened_at = engine.open(), time.monotonic()
        self.is_patient = False

    def execute(self, sql: str, parameters: Sequence[Any] = (), /) -> Cursor:
        engine = self._engine
        seconds = None if self.is_patient else engine.answer_seconds
        is_idle = self._db.info.transaction_status.name == "IDLE"
        if not (is_idle and self._opened_at < engine.hung_at):
            try:
                return engine.execute(self._db, sql, parameters, seconds)
            except engine.errors:
                if not (is_idle and self._db.broken):
                    raise
        self._db.close()
        self._db, self._opened_at = engine.open(), time.monotonic()
        return engine.execute(self._db, sql, parameters, seconds)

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
