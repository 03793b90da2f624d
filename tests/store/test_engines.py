"""What each engine does not promise by itself."""

import os
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from gateway.core.errors import StoreUnavailable
from gateway.store.engines import Sqlite
from gateway.store.tables import MEMORIES
from tests.support.gateways import open_services, remember, stored


def test_no_checkpoint_runs_beside_another_processs_write(services):
    remember(services, "The kayak is in the attic")
    with closing(sqlite3.connect(services.home.database)) as other:
        other.execute("BEGIN IMMEDIATE")
        services.store.checkpoint()
        assert b"kayak" not in services.home.database.read_bytes()
    services.store.checkpoint()
    assert b"kayak" in services.home.database.read_bytes()


def test_a_command_that_writes_for_long_checkpoints_by_itself(services, monkeypatch):
    monkeypatch.setattr("gateway.store.engines.CHECKPOINT_SECONDS", 0)
    remember(services, "The kayak is in the attic")
    assert b"kayak" in services.home.database.read_bytes()


def test_a_first_start_waits_for_another(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "memory.db", check_same_thread=False)) as other:
        other.execute("BEGIN IMMEDIATE")
        (release := threading.Timer(0.05, other.rollback)).start()
        with closing(Sqlite(path).connect()) as db:
            assert db.execute("PRAGMA journal_mode").fetchone() == ("wal",)
        release.join()


def test_an_old_sqlite_is_named(services, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(StoreUnavailable, match=r"3\.35 or later"):
        stored(services)


def test_doctor_finds_an_index_that_differs_from_its_rows(cli, home):
    cli("remember", "The kayak is in the attic")
    with closing(sqlite3.connect(home / "memory.db", isolation_level=None)) as db:
        db.execute("PRAGMA writable_schema = ON")
        db.execute("UPDATE sqlite_master SET sql = replace(sql, ' seq,', ' time,') WHERE name = 'memories_seq'")
    assert "damaged" in cli("doctor", ok=False).out


@pytest.mark.parametrize("is_open", [False, True])
def test_a_read_only_home_can_be_rescued(cli, services, home, tmp_path, monkeypatch, is_open):
    remember(services, "The kayak is in the attic")
    if not is_open:
        services.store.close()
    before = {path: path.read_bytes() for path in home.rglob("*") if not path.name.endswith("-shm")}
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)  # permissions do not hold for root
    assert "kayak" in cli("export", "--format", "everything").out
    assert "kayak" in cli("list").out
    assert {path: path.read_bytes() for path in home.rglob("*") if not path.name.endswith("-shm")} == before
    assert "Wrote 1 memory" in cli("backup", tmp_path / "rescued").out


@pytest.mark.parametrize("leaves_mount_point", [False, True])
async def test_a_home_that_has_gone_is_not_written_again(gateway, home, tmp_path, leaves_mount_point):
    gateway.remember("My therapist is Dr Marsh.")
    home.rename(tmp_path / "away")
    if leaves_mount_point:
        home.mkdir()
    await (talk := gateway.talk()).say("Hello.")
    assert talk.memory == "degraded; reason=store-unavailable"
    assert "store-unavailable" in (await (await gateway.http.get("/healthz")).json())["problems"]
    with pytest.raises(StoreUnavailable, match="has gone"):
        gateway.services.update_derived_files(gateway.services.owners.get())
    assert not list(home.glob("*"))
    (tmp_path / "away").rename(home)
    await talk.say("Hello again.")
    assert talk.memory.startswith("on")


def test_postgresql_with_other_defaults_and_another_programs_tables(home, database_url):
    import psycopg

    name = f"d{os.urandom(8).hex()}"
    with psycopg.connect(database_url, autocommit=True) as db:
        db.execute(f"CREATE DATABASE {name} ENCODING 'SQL_ASCII' TEMPLATE template0")
        db.execute(f"ALTER DATABASE {name} SET default_transaction_isolation = 'repeatable read'")
    url = database_url.partition("&")[0].replace("/postgres?", f"/{name}?")
    with psycopg.connect(url, autocommit=True) as db:
        db.execute("CREATE TABLE migrations AS SELECT generate_series(1, 99) AS version")
    services = open_services(home, url)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: remember(services, f"Note {number}"), range(32)))
    services.store.close()
    assert len(stored(services, MEMORIES)) == 32
    services.store.close()
