"""The schema, as an append-only list of steps. A store records how many it has had."""

from collections.abc import Callable

from gateway.core.errors import StoreUnavailable
from gateway.store.engines import Connection, Engine

_STEPS = "memory_gateway_migrations"


def _first_schema(db: Connection, engine: Engine) -> None:
    db.execute(f"CREATE TABLE hash_key (sealed INTEGER NOT NULL, value {engine.blob} NOT NULL)")
    db.execute("CREATE TABLE owners (owner TEXT PRIMARY KEY, seq BIGINT NOT NULL, reset BIGINT NOT NULL)")
    db.execute(
        "CREATE TABLE credentials (digest TEXT PRIMARY KEY, id TEXT NOT NULL, owner TEXT NOT NULL,"
        " purpose TEXT NOT NULL, time DOUBLE PRECISION NOT NULL, revoked INTEGER NOT NULL)"
    )
    indexes = {
        "memories": ("seq",),
        "turns": ("seq", "time", "lookup"),
        "candidates": ("time", "lookup"),
        "receipts": ("time",),
        "edits": ("time", "lookup"),
        "tombstones": ("seq", "lookup"),
        "state": ("seq",),
    }
    for table, columns in indexes.items():
        _create_table(db, engine, table, columns)


def _create_table(db: Connection, engine: Engine, table: str, indexed: tuple[str, ...]) -> None:
    # `card` comes before `body` so that loading the index need not read the text.
    db.execute(
        f"CREATE TABLE {table} (owner TEXT NOT NULL, id {engine.ordered_text} NOT NULL,"
        " seq BIGINT NOT NULL, time DOUBLE PRECISION NOT NULL, lookup TEXT NOT NULL,"
        f" card {engine.blob} NOT NULL, body {engine.blob} NOT NULL, PRIMARY KEY (owner, id))"
    )
    for column in indexed:
        db.execute(f"CREATE INDEX {table}_{column} ON {table} (owner, {column}, id)")


def _provenance(db: Connection, engine: Engine) -> None:
    """Change no table. Rows and cards gain fields, and an earlier release must not drop them or overlook them."""


def _vectors(db: Connection, engine: Engine) -> None:
    _create_table(db, engine, "vectors", ("seq", "time", "lookup"))


MIGRATIONS: list[Callable[[Connection, Engine], None]] = [_first_schema, _provenance, _vectors]


def migrate(db: Connection, engine: Engine) -> None:
    """Brings the schema up to date. Of several processes that start together, one does the work."""
    _, applied = _applied(db, engine)
    if applied == len(MIGRATIONS) or (applied and engine.is_read_only):  # its data can still be rescued
        return
    with engine.transaction(db, whole_store=True):
        table, applied = _applied(db, engine)
        db.execute(f"CREATE TABLE IF NOT EXISTS {table} (number INTEGER PRIMARY KEY)")
        for number in range(applied, len(MIGRATIONS)):
            MIGRATIONS[number](db, engine)
            db.execute(f"INSERT INTO {table} VALUES (?)", (number + 1,))


def _applied(db: Connection, engine: Engine) -> tuple[str, int]:
    """Return the table that lists the steps taken, and their number."""
    tables = {name for (name,) in db.execute(engine.list_tables).fetchall()}
    # The first release called it `migrations`, as many other programs that share a database do.
    table = "migrations" if "hash_key" in tables and _STEPS not in tables else _STEPS
    applied: int = db.execute(f"SELECT count(*) FROM {table}").fetchone()[0] if table in tables else 0
    if applied > len(MIGRATIONS):
        raise StoreUnavailable("the store was written by a newer release; upgrade memory-gateway")
    return table, applied
