"""The disk and the database fail. Requests go on, marked degraded, and memory comes back by itself."""

import asyncio
import sqlite3
import sys
from contextlib import closing, contextmanager

import openai
import pytest

from gateway.proxy.workers import THREADS
from gateway.store.engines import Sqlite
from tests.robustness.helpers import post, problems, request_body, until
from tests.support.gateways import remember, stored
from tests.support.talk import API_ERRORS, DIALECTS

CROWD = 3 * THREADS


async def assert_recalls_and_archives(server, provider):
    """The first request may still report the failure before it."""
    await server.talk().say("Good evening")
    await (talk := server.talk()).say("Where is the kayak?")
    assert talk.memory.startswith("on; recalled=")
    assert "garage" in provider.last.block
    assert await problems(server) == []


async def assert_degraded(server, provider, reason):
    provider.will("Still here.")
    talk = server.talk()
    assert (await talk.say("Is the kayak red?")).text == "Still here."
    assert talk.memory == f"degraded; reason={reason}"
    if reason == "write-failed":  # a command can still read
        return
    asked = len(provider.seen)
    with pytest.raises(openai.InternalServerError, match=f"command failed .{reason}"):
        await talk.say("/memory search kayak")
    assert (talk.memory, len(provider.seen)) == (f"degraded; reason={reason}", asked)


@contextmanager
def locked(database):
    with closing(sqlite3.connect(database)) as other:
        other.execute("BEGIN IMMEDIATE")
        yield


def set_patience(gateway, seconds):
    engine = gateway.services.store.engine

    def transaction(db, **options):  # a connection keeps the timeout that it was opened with
        db.execute(f"PRAGMA busy_timeout = {seconds * 1000:.0f}")
        return Sqlite.transaction(engine, db, **options)

    engine.busy_seconds, engine.transaction = seconds, transaction


@pytest.fixture
def kayak(services):
    remember(services, "The kayak is in the garage")
    services.store.close()


@pytest.mark.skipif(sys.platform != "linux", reason="it limits another process's file sizes")
async def test_a_full_disk(fork_server, provider, services, kayak):
    import resource

    server = await fork_server("--allow", "work")
    await server.talk().say("Before the disk filled")
    limits = resource.prlimit(server.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (0, limits[1]))  # no write works, also to the log
    await assert_degraded(server, provider, "write-failed")
    assert (await (talk := server.talk(stream=True)).say("A stream")).stop == "stop"
    assert talk.memory.startswith("degraded")
    assert "write-failed" in await problems(server)

    resource.prlimit(server.pid, resource.RLIMIT_FSIZE, limits)
    await assert_recalls_and_archives(server, provider)
    kept = ["Before the disk filled", "Is the kayak red?", "A stream", "Good evening", "Where is the kayak?"]
    assert [turn.words for turn in stored(services)] == kept


async def test_a_locked_database(gateway, provider, kayak):
    set_patience(gateway, 0.05)
    with locked(gateway.services.home.database):
        await assert_degraded(gateway, provider, "write-failed")
        assert "garage" in provider.last.block  # reading needs no lock
        assert await problems(gateway) == ["write-failed"]
    await assert_recalls_and_archives(gateway, provider)
    assert len(gateway.turns()) == 3


async def test_writes_that_wait_for_a_lock_keep_no_request_from_its_provider(gateway, provider):
    set_patience(gateway, 600)
    asked = []
    with locked(gateway.services.home.database):
        for number in range(CROWD):
            asked.append(asyncio.ensure_future(post(gateway, request_body(f"Question {number}"))))
            await until(lambda: len(provider.seen) == len(asked))
        assert await problems(gateway) == []
    assert {response.headers["X-Memory"][:3] for response in await asyncio.gather(*asked)} == {"on;"}
    assert len(gateway.turns()) == CROWD


async def test_once_a_lock_has_outlasted_a_write_only_one_request_at_a_time_waits_for_it(gateway, provider):
    set_patience(gateway, 0.05)
    with locked(gateway.services.home.database):
        await assert_degraded(gateway, provider, "write-failed")
        set_patience(gateway, 600)
        asked = [asyncio.ensure_future(post(gateway, request_body(f"Question {number}"))) for number in range(CROWD)]
        await until(lambda: sum(each.done() for each in asked) == CROWD - 1)
    assert {response.status for response in await asyncio.gather(*asked)} == {200}
    await until(lambda: len(gateway.turns()) == CROWD + 1)


@pytest.mark.parametrize("damage", ["not a database", "cut short", "pages overwritten"])
async def test_a_damaged_file_is_left_as_it_is(start_gateway, provider, services, kayak, damage):
    database = services.home.database
    good = database.read_bytes()
    bad = {
        "not a database": b"These are somebody's notes.\n" * 500,
        "cut short": good[: len(good) // 3],
        "pages overwritten": good[:4096].ljust(len(good), b"\xa5"),
    }[damage]
    database.write_bytes(bad)
    gateway = await start_gateway(provider.url)
    await assert_degraded(gateway, provider, "store-unavailable")
    assert await problems(gateway) == ["store-unavailable"]
    assert database.read_bytes() == bad

    database.write_bytes(good)
    await assert_recalls_and_archives(gateway, provider)


@pytest.mark.both_engines
@pytest.mark.parametrize("column", ["body", "card"])
async def test_a_damaged_row_stops_neither_the_start_nor_a_request(start_gateway, provider, services, kayak, column):
    def overwrite(value):
        with services.store.connection() as db:
            db.execute(f"UPDATE memories SET {column} = ?", (value,))

    with services.store.connection() as db:
        [(good,)] = db.execute(f"SELECT {column} FROM memories").fetchall()
    overwrite(b"?" + good[:9])
    gateway = await start_gateway(provider.url)
    await assert_degraded(gateway, provider, "store-unavailable")

    overwrite(good)
    await assert_recalls_and_archives(gateway, provider)


@pytest.mark.parametrize("since", ["the start", "later"])
async def test_an_unreadable_home(fork_server, provider, services, kayak, since):
    services.home.policy.write_text('{"allow": ["work"]}')
    home = services.home.path
    try:
        home.chmod(0 if since == "the start" else 0o700)
        server = await fork_server()
        home.chmod(0)
        await assert_degraded(server, provider, "policy-unreadable")
        assert provider.last.block == ""
        assert "policy-broken" in await problems(server)
    finally:
        home.chmod(0o700)
    await assert_recalls_and_archives(server, provider)


async def test_a_database_that_is_deleted_under_the_server_takes_no_later_turn_with_it(gateway, provider, services):
    await gateway.talk().say("Before")
    for path in services.home.path.glob("memory.db*"):
        path.unlink()
    for number in range(3):
        await (talk := gateway.talk()).say(f"After {number}")
        if talk.memory.startswith("on"):
            assert f"After {number}" in [turn.words for turn in stored(services)]
    assert talk.memory.startswith("on")


@pytest.mark.parametrize("dialect", DIALECTS)
async def test_a_command_that_fails_gets_an_error_and_never_reaches_the_provider(gateway, provider, home, dialect):
    (home / "exports").write_text("a file, where a folder is needed")
    with pytest.raises(API_ERRORS, match="command failed"):
        await gateway.talk(dialect, stream=True).say("/memory export")
    assert provider.seen == []


async def test_postgresql_goes_away_and_comes_back(start_gateway, provider, cluster, database_url):
    gateway = await start_gateway(provider.url, database_url=database_url)
    gateway.remember("The kayak is in the garage")
    cluster.stop()
    try:
        await assert_degraded(gateway, provider, "store-unavailable")
    finally:
        cluster.start()
    await assert_recalls_and_archives(gateway, provider)
