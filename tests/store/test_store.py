from concurrent.futures import ThreadPoolExecutor
from functools import reduce

import pytest

from gateway.core.errors import StoreUnavailable, WrongKey
from gateway.core.records import EVERYTHING, State
from gateway.memory import lookup
from gateway.store import migrations
from gateway.store.tables import MEMORIES, STATE
from tests.support.gateways import open_services, remember, stored

pytestmark = pytest.mark.both_engines


def test_each_process_catches_up_with_the_others(services, home, store_url):
    other = open_services(home, store_url)
    for writer, reader, word in ((services, other, "kayak"), (other, services, "violin"), (services, other, "quilt")):
        id = remember(writer, f"The {word} is in the attic")
        assert [item.record.id for item in lookup.search(reader.owners.get(), word, EVERYTHING)] == [id]
    other.store.close()


def test_stores_that_open_together_migrate_once_and_lose_no_write(home, store_url):
    def write(number):
        services = open_services(home, store_url)
        for each in range(5):
            remember(services, f"Note {number}-{each}")
        digest = services.store.digest("x")
        services.store.close()
        return digest

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(write, range(4)))) == 1
    assert len(stored(open_services(home, store_url), MEMORIES)) == 20


def test_a_failed_transaction_leaves_nothing_in_the_store_or_the_caches(services, owner):
    with pytest.raises(ZeroDivisionError), owner.writing() as tx:
        tx.put(STATE, State(id="name", time=1, value=1))
        raise ZeroDivisionError
    assert owner.state("name") is None


def test_a_later_migration_keeps_the_data_and_an_older_release_refuses(services, monkeypatch):
    remember(services, "Kept")
    services.store.close()
    with monkeypatch.context() as patch:
        step = lambda db, engine: db.execute("ALTER TABLE owners ADD COLUMN note TEXT")  # noqa: E731
        patch.setattr(migrations, "MIGRATIONS", [*migrations.MIGRATIONS, step])
        assert [memory.content for memory in stored(services, MEMORIES)] == ["Kept"]
        services.store.close()
    with pytest.raises(StoreUnavailable, match="newer release"):
        stored(services, MEMORIES)


def test_a_sealed_store_holds_no_text_and_opens_only_with_its_key(home, store_url):
    services = open_services(home, store_url, key=b"k" * 32)
    remember(services, "The kayak is in the garage")
    with services.store.connection() as db:
        rows = [row for table in ("memories", "candidates") for row in db.execute(f"SELECT * FROM {table}").fetchall()]
    assert len(rows) == 2
    assert "kayak" not in str(rows)
    for key in (None, b"x" * 32):
        with pytest.raises(WrongKey):
            stored(open_services(home, store_url, key=key), MEMORIES)
    assert len(lookup.search(open_services(home, store_url, key=b"k" * 32).owners.get(), "kayak", EVERYTHING)) == 1


def test_a_digest_depends_on_where_its_parts_end(services):
    cuts = [("ab",), ("a", "b"), ("ab", ""), ("", "ab"), ("a\xffb",), ("a\udcffb",)]
    assert len({services.store.digest(*parts) for parts in cuts}) == len(cuts)


@pytest.mark.parametrize(
    "value",
    ["cut \ud83d", 2**70, 0.1 + 0.2, reduce(lambda inner, _: [inner], range(240), [])],
    ids=["half an emoji", "huge", "inexact", "deep"],
)
def test_a_row_is_read_back_with_the_same_value(owner, value):
    with owner.writing() as tx:
        tx.put(STATE, State(id="name", time=1, value=value))
    with owner.reading() as reader:
        assert repr(reader.get(STATE, "name").value) == repr(value)
