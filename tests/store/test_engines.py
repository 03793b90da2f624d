"""What each engine does when its server drops it, hangs, or loses power."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from gateway.core.errors import StoreUnavailable
from gateway.store.tables import MEMORIES
from tests.support.gateways import open_services, remember, stored


@pytest.fixture
def postgres(home, database_url):
    services = open_services(home, database_url)
    remember(services, "Likes tea")
    yield services
    services.store.close()


def backend_of(services):
    with services.store.connection() as db:
        return db.execute("SELECT pg_backend_pid()").fetchone()[0]


def test_a_dropped_connection_is_replaced(postgres, home, database_url):
    other = open_services(home, database_url)
    with other.store.connection() as db:
        db.execute("SELECT pg_terminate_backend(?, 5000)", (backend_of(postgres),))
    other.store.close()
    remember(postgres, "Likes jam")
    assert len(stored(postgres, MEMORIES)) == 2


def test_a_server_that_does_not_answer_is_given_up_on(postgres):
    backend, postgres.store.engine.answer_seconds = backend_of(postgres), 0.2
    os.kill(backend, signal.SIGSTOP)
    try:
        with pytest.raises(StoreUnavailable, match="does not answer"):
            stored(postgres, MEMORIES)
    finally:
        os.kill(backend, signal.SIGCONT)
    postgres.store.engine.answer_seconds = 7
    assert len(stored(postgres, MEMORIES)) == 1


def test_writers_take_turns_whatever_the_servers_default_isolation(home, database_url):
    services = open_services(home, database_url + r"%20-cdefault_transaction_isolation%3Dserializable")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: remember(services, f"Note {number}"), range(16)))
    assert len(stored(services, MEMORIES)) == 16
    services.store.close()


def test_what_a_person_is_told_is_done_is_flushed_to_the_disk(services):
    def level():
        with services.store.connection() as db:
            return db.execute("PRAGMA synchronous").fetchone()[0]

    for act in (lambda: remember(services, "Likes tea"), lambda: services.keyring.create("ann", "key")):
        with services.store.writing("default", durable=False):
            pass
        assert level() == 1  # NORMAL
        act()
        assert level() == 2  # FULL
