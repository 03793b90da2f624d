"""Work on the whole store at once: reading it out, replacing it, sealing it anew and compacting it."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from typing import Any

from gateway.core.errors import StoreUnavailable
from gateway.store.credentials import Credential
from gateway.store.engines import Connection, Sqlite
from gateway.store.rows import PAGE, Reader, Writer
from gateway.store.sealing import Seal
from gateway.store.store import HASH_KEY_PLACE, Store
from gateway.store.tables import TABLES, Table

_CHECKPOINT_SECONDS = 15


@dataclass(frozen=True, slots=True)
class Row:
    owner: str
    table: Table[Any]
    record: Any
    lookup: str = ""
    card: bytes = b""


class Whole:
    """Every owner's rows, inside one transaction."""

    def __init__(self, store: Store, db: Connection) -> None:
        self._store = store
        self._db = db

    def rows(self) -> Iterator[Row]:
        """Yield every row, table by table, in the order of TABLES."""
        seal = self._store.seal
        # An earlier release's store that is read-only lacks the newer ones.
        present = {name for (name,) in self._db.execute(self._store.engine.list_tables).fetchall()}
        for table in (each for each in TABLES if each.name in present):
            for owner, id, lookup, card, body in self._stored(table):
                place = table.place(owner, id)
                yield Row(owner, table, table.parse(seal.open(body, place)), lookup, seal.open(card, place))

    def reader(self, owner: str) -> Reader:
        return Reader(self._db, self._store.seal, owner)

    def replace(self, rows: Iterable[Row], credentials: Iterable[Credential], hash_key: bytes) -> None:
        """Replace every row. The owners' counters go on from where they were, so that every process notices."""
        seal, db = self._store.seal, self._db
        writers = self._reset_owners()
        for table in TABLES:
            db.execute(f"DELETE FROM {table.name}")
        for row in rows:
            if row.owner not in writers:
                writers[row.owner] = Writer(db, seal, row.owner)
            writers[row.owner].put(row.table, row.record, lookup=row.lookup, card=row.card)
            writers[row.owner].written.clear()  # no cache follows this transaction
        db.execute("DELETE FROM credentials")
        for each in credentials:
            db.execute("INSERT INTO credentials VALUES (?, ?, ?, ?, ?, ?)", (*astuple(each)[:5], int(each.revoked)))
        if hash_key != self._store.hash_key:
            self._put_hash_key(seal, hash_key)

    def reseal(self, new: Seal) -> None:
        old = self._store.seal
        for table in TABLES:
            for owner, id, _, *values in self._stored(table):
                place = table.place(owner, id)
                sealed = (new.close(old.open(value, place), place) for value in values)
                sql = f"UPDATE {table.name} SET card = ?, body = ? WHERE owner = ? AND id = ?"
                self._db.execute(sql, (*sealed, owner, id))
        self._put_hash_key(new, self._store.hash_key)

    def _reset_owners(self) -> dict[str, Writer]:
        owners = self._db.execute("SELECT owner FROM owners").fetchall()
        writers = {owner: Writer(self._db, self._store.seal, owner) for (owner,) in owners}
        for writer in writers.values():
            writer.reset()
        return writers

    def _put_hash_key(self, seal: Seal, hash_key: bytes) -> None:
        wrapped = seal.close(hash_key, HASH_KEY_PLACE)
        self._db.execute("UPDATE hash_key SET sealed = ?, value = ?", (int(seal.encrypts), wrapped))

    def _stored(self, table: Table[Any]) -> Iterator[Any]:
        sql = (
            f"SELECT owner, id, lookup, card, body FROM {table.name}"
            f" WHERE (owner, id) > (?, ?) ORDER BY owner, id LIMIT {PAGE}"
        )
        position = ("", "")
        while rows := self._db.execute(sql, position).fetchall():
            yield from rows
            position = rows[-1][:2]


@contextmanager
def frozen(store: Store) -> Iterator[Whole]:
    """Read the store as it stands now, while others go on writing."""
    with store.connection() as db:
        db.execute(store.engine.begin_snapshot)
        whole = Whole(store, db)
        store.check(whole.reader("").version())
        yield whole
        db.execute("COMMIT")


@contextmanager
def locked(store: Store) -> Iterator[Whole]:
    """Open one transaction over the whole store, during which nobody else writes."""
    with store.connection() as db, store.engine.transaction(db, whole_store=True):
        if not isinstance(store.engine, Sqlite):
            db.execute("LOCK TABLE owners IN EXCLUSIVE MODE")  # every writer starts there
        whole = Whole(store, db)
        store.check(whole.reader("").version())
        yield whole
    store.close()  # so that it reads the hash key again


def compact(store: Store) -> None:
    """Rewrites the database without what was deleted or replaced, which lingers in pages and in the WAL."""
    with store.connection() as db:
        if not isinstance(store.engine, Sqlite):
            # FULL would stop every owner's requests while it runs. This lets the space be reused.
            with store.engine.patient(db):
                db.execute(f"VACUUM {', '.join(table.name for table in TABLES)}")
            return
        db.execute("VACUUM")  # secure_delete misses the copies that moving a row between pages leaves
        deadline = time.monotonic() + _CHECKPOINT_SECONDS
        while db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            if time.monotonic() > deadline:
                raise StoreUnavailable("another process is reading the store, so old text may be left in its WAL")
            time.sleep(0.05)
