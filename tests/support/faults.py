"""Ways for a store to fail for a while."""

import sqlite3
from contextlib import closing, contextmanager
from unittest import mock


@contextmanager
def write_locked(services):
    """Another connection holds the write lock, and this process gives up on it at once."""
    engine = services.store.engine
    if not services.is_shared:
        with (
            mock.patch.object(engine, "busy_seconds", 0.01),
            closing(sqlite3.connect(engine.path, timeout=30)) as other,
        ):
            services.store.close()
            other.execute("BEGIN IMMEDIATE")
            yield
    else:
        with mock.patch("gateway.store.engines.BUSY_SECONDS", 0.01), closing(engine.connect()) as other:
            services.store.close()
            other.execute("BEGIN")
            other.execute("SET lock_timeout = 0")
            other.execute("LOCK TABLE owners IN EXCLUSIVE MODE")
            yield
    services.store.close()


@contextmanager
def away(services):
    """No connection can be had, as when a server is down."""
    store = services.store
    store.digest("so that it has been open")
    no_pool = mock.Mock(pop=mock.Mock(side_effect=IndexError))
    with (
        mock.patch.object(store.engine, "connect", side_effect=store.engine.errors[0]("it is away")),
        mock.patch.object(store, "_idle", no_pool),
    ):
        yield
