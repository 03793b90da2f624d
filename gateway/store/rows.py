"""Every query on an owner's rows. Each one is bound to that owner."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from gateway.core import jsonio
from gateway.store.engines import Connection
from gateway.store.sealing import Seal
from gateway.store.tables import MEMORIES, TURNS, VECTORS, R, Table

PAGE = 500

Position = tuple[float, str]  # a row's time and id
Change = tuple[int, str]  # the owner's counter at a row's last change, and its id
Stretch = tuple[Change, Change]  # the rows past the first, up to and with the second
_IN_STRETCH = "owner = ? AND (seq, id) > (?, ?) AND (seq, id) <= (?, ?)"


@dataclass(frozen=True, slots=True)
class Version:
    seq: int  # the owner's counter
    reset: int  # its value when rows last went without tombstones, so that caches must start again
    store: bytes  # differs once the store is replaced or sealed anew

    def follows(self, earlier: "Version") -> bool:
        """Whether the rows that changed since then are all that sets the two apart."""
        return (self.reset, self.store) == (earlier.reset, earlier.store) and self.seq >= earlier.seq


class Reader:
    def __init__(self, db: Connection, seal: Seal, owner: str) -> None:
        self._db = db
        self._seal = seal
        self.owner = owner

    def version(self) -> Version:
        sql = "SELECT seq, reset, value FROM hash_key LEFT JOIN owners ON owner = ?"
        seq, reset, store = self._db.execute(sql, (self.owner,)).fetchone()
        return Version(seq or 0, reset or 0, store)

    def get(self, table: Table[R], id: str) -> R | None:
        return self.get_many(table, [id]).get(id)

    def get_many(self, table: Table[R], ids: Iterable[str], lookup: str | None = None) -> dict[str, R]:
        return {record.id: record for record in self._having(table, "id", ids, lookup)}

    def card(self, table: Table[Any], id: str) -> bytes:
        """Return the card of a row that exists."""
        sql = f"SELECT card FROM {table.name} WHERE owner = ? AND id = ?"
        return self._open(table, id, self._db.execute(sql, (self.owner, id)).fetchone()[0])

    def find(self, table: Table[R], lookups: Iterable[str]) -> list[R]:
        return list(self._having(table, "lookup", lookups))

    def ids_starting(self, table: Table[Any], prefix: str, limit: int = 5) -> list[str]:
        if not _storable(prefix):
            return []
        sql = f"SELECT id FROM {table.name} WHERE owner = ? AND id >= ? AND id < ? ORDER BY id LIMIT ?"
        rows = self._db.execute(sql, (self.owner, prefix, prefix + "\x7f", limit)).fetchall()
        return [id for (id,) in rows]

    def count(self, table: Table[Any], lookup: str | None = None) -> int:
        where, values = _with_lookup(lookup)
        sql = f"SELECT count(*) FROM {table.name} WHERE owner = ?{where}"
        count: int = self._db.execute(sql, (self.owner, *values)).fetchone()[0]
        return count

    def scan(
        self,
        table: Table[R],
        *,
        newest_first: bool = False,
        after: Position | None = None,
        lookup: str | None = None,
        page: int = PAGE,
    ) -> Iterator[R]:
        """The records in order of time, read a page at a time, from past `after` in that direction."""
        past, order = ("<", "time DESC, id DESC") if newest_first else (">", "time, id")
        where, values = _with_lookup(lookup)
        position = after or (float("inf") if newest_first else float("-inf"), "")
        sql = (
            f"SELECT time, id, body FROM {table.name} WHERE owner = ?{where}"
            f" AND (time, id) {past} (?, ?) ORDER BY {order} LIMIT {page}"
        )
        while rows := self._db.execute(sql, (self.owner, *values, *position)).fetchall():
            for _, id, body in rows:
                yield table.parse(self._open(table, id, body))
            position = rows[-1][:2]

    def changed(self, table: Table[R], since: int) -> Iterator[tuple[R, bytes]]:
        """The records written after the counter stood at `since`, with their cards."""
        for _, id, card, body in self._changed(table, since, "card, body"):
            yield table.parse(self._open(table, id, body)), self._open(table, id, card)

    def changed_cards(self, table: Table[Any], since: int) -> Iterator[bytes]:
        for _, id, card in self._changed(table, since, "card"):
            yield self._open(table, id, card)

    def cards_in(self, table: Table[Any], stretch: Stretch, limit: int) -> dict[Change, bytes]:
        """Return the first cards of the stretch, in order."""
        sql = f"SELECT seq, id, card FROM {table.name} WHERE {_IN_STRETCH} ORDER BY seq, id LIMIT {limit}"
        rows = self._db.execute(sql, (self.owner, *stretch[0], *stretch[1])).fetchall()
        return {(seq, id): self._open(table, id, card) for seq, id, card in rows}

    def outline(self, table: Table[Any], stretch: Stretch) -> Sequence[Any]:
        """Return the number of rows in the stretch, and their lowest and highest id."""
        sql = f"SELECT count(*), min(id), max(id) FROM {table.name} WHERE {_IN_STRETCH}"
        return tuple(self._db.execute(sql, (self.owner, *stretch[0], *stretch[1])).fetchone())

    def _changed(self, table: Table[Any], since: int, columns: str) -> Iterator[Sequence[Any]]:
        sql = (
            f"SELECT seq, id, {columns} FROM {table.name} WHERE owner = ?"
            f" AND (seq, id) > (?, ?) ORDER BY seq, id LIMIT {PAGE}"
        )
        position = (since + 1, "")
        while True:
            rows = self._db.execute(sql, (self.owner, *position)).fetchall()
            yield from rows
            if len(rows) < PAGE:
                return
            position = rows[-1][:2]

    def _having(self, table: Table[R], column: str, values: Iterable[str], lookup: str | None = None) -> Iterator[R]:
        where, filed = _with_lookup(lookup)
        for marks, batch in _batches(values):
            sql = f"SELECT id, body FROM {table.name} WHERE owner = ?{where} AND {column} IN ({marks})"
            for id, body in self._db.execute(sql, (self.owner, *filed, *batch)).fetchall():
                yield table.parse(self._open(table, id, body))

    def _open(self, table: Table[Any], id: str, sealed: bytes) -> bytes:
        return self._seal.open(sealed, table.place(self.owner, id))


class Writer(Reader):
    """One transaction. It takes the owner's next number first, which also queues the owner's writers."""

    def __init__(self, db: Connection, seal: Seal, owner: str) -> None:
        super().__init__(db, seal, owner)
        sql = (
            "INSERT INTO owners VALUES (?, 1, 0) ON CONFLICT (owner) DO UPDATE SET seq = owners.seq + 1"
            " RETURNING seq, reset, (SELECT value FROM hash_key)"
        )
        [(self.seq, reset, store)] = db.execute(sql, (owner,)).fetchall()
        self._before = Version(self.seq - 1, reset, store)
        self.written: list[tuple[Any, bytes]] = []  # each record put, with its card
        self.deleted: list[tuple[str, str]] = []  # each row's lookup and id
        self.was_reset = False

    def version(self) -> Version:
        """Return the version as it stood before this transaction."""
        return self._before

    def put(self, table: Table[R], record: R, *, lookup: str | None = None, card: bytes = b"") -> None:
        """Adds or replaces a row. A replaced row keeps its lookup unless one is given."""
        place = table.place(self.owner, record.id)
        sealed = (self._seal.close(card, place), self._seal.close(jsonio.dumps(record), place))
        self._db.execute(
            f"INSERT INTO {table.name} VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (owner, id) DO UPDATE SET"
            " seq = excluded.seq, time = excluded.time, card = excluded.card, body = excluded.body"
            + ("" if lookup is None else ", lookup = excluded.lookup"),
            (self.owner, record.id, self.seq, record.time, lookup or "", *sealed),
        )
        self.written.append((record, card))

    def renew_card(self, table: Table[Any], id: str, card: bytes, *, unchanged_since: int) -> None:
        """Replace a card with one that says the same. The row does not count as changed."""
        sql = f"UPDATE {table.name} SET card = ? WHERE owner = ? AND id = ? AND seq <= ?"
        self._db.execute(sql, (self._seal.close(card, table.place(self.owner, id)), self.owner, id, unchanged_since))

    def delete(self, table: Table[Any], ids: Iterable[str]) -> None:
        """Delete rows. Other processes learn of a deleted memory or turn only from a tombstone or a `reset`."""
        for marks, batch in _batches(ids):
            self._delete(table, f"id IN ({marks})", batch)
            if table in (MEMORIES, TURNS):  # a vector is a copy of its text
                self._delete(VECTORS, f"lookup IN ({marks})", batch)

    def delete_older(self, table: Table[Any], time: float) -> None:
        self._delete(table, "time < ?", [time])

    def keep_newest(self, table: Table[Any], count: int) -> None:
        sql = f"SELECT time FROM {table.name} WHERE owner = ? ORDER BY time DESC LIMIT 1 OFFSET ?"
        for (time,) in self._db.execute(sql, (self.owner, count - 1)).fetchall():
            self.delete_older(table, time)

    def reset(self) -> None:
        """Makes every process load this owner's rows afresh."""
        self._db.execute("UPDATE owners SET reset = seq WHERE owner = ?", (self.owner,))
        self.was_reset = True

    def _delete(self, table: Table[Any], where: str, values: Sequence[Any]) -> None:
        sql = f"DELETE FROM {table.name} WHERE owner = ? AND {where} RETURNING lookup, id"
        self.deleted += self._db.execute(sql, (self.owner, *values)).fetchall()


def _with_lookup(lookup: str | None) -> tuple[str, list[str]]:
    return ("", []) if lookup is None else (" AND lookup = ?", [lookup])


def _storable(key: str) -> bool:
    """Whether it can be an id or a lookup. Anything but printable ASCII could upset the driver."""
    return key.isascii() and key.isprintable()


def _batches(values: Iterable[str]) -> Iterator[tuple[str, list[str]]]:
    distinct = list(filter(_storable, dict.fromkeys(values)))
    for start in range(0, len(distinct), PAGE):
        batch = distinct[start : start + PAGE]
        yield ", ".join("?" * len(batch)), batch
