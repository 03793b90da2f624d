"""Whoever changes a replay record, the next request gets what the store holds."""

import time

import pytest

from gateway.core.records import ReplayRecord
from gateway.memory import replay_cache
from gateway.memory.owner_memory import OwnerMemory
from gateway.store.tables import REPLAY_RECORDS

pytestmark = pytest.mark.both_engines


def put(tx, id, request, block):
    tx.put(REPLAY_RECORDS, ReplayRecord(id=id, time=time.time(), request=request, block=block), lookup=request)


def blocks(owner, *requests):
    with owner.reading() as reader:
        found = owner.replay_records(reader, requests)
    return [sorted(record.block for record in found[request]) for request in requests]


@pytest.mark.parametrize("writer", ["this process", "another process"])
@pytest.mark.parametrize(
    ("change", "expected"),
    [
        pytest.param(lambda tx: put(tx, "b", "first", "more"), [["more", "old"], []], id="added"),
        pytest.param(lambda tx: put(tx, "b", "second", "new"), [["old"], ["new"]], id="added where there was none"),
        pytest.param(
            lambda tx: tx.put(REPLAY_RECORDS, ReplayRecord(id="a", time=1, request="first")), [[""], []], id="emptied"
        ),
        pytest.param(lambda tx: tx.delete(REPLAY_RECORDS, ["a"]), [[], []], id="deleted"),
        pytest.param(lambda tx: tx.delete_older(REPLAY_RECORDS, time.time() + 1), [[], []], id="idle"),
    ],
)
def test_a_change_is_seen(owner, writer, change, expected):
    with owner.writing() as tx:
        put(tx, "a", "first", "old")
    assert blocks(owner, "first", "second") == [["old"], []]
    with (owner if writer == "this process" else OwnerMemory(owner.store)).writing() as tx:
        change(tx)
    assert blocks(owner, "first", "second") == expected


def test_a_record_is_read_once_until_the_cache_is_full(owner, monkeypatch):
    def first_record(*others):
        with owner.reading() as reader:
            return owner.replay_records(reader, ["first", *others])["first"][0]

    monkeypatch.setattr(replay_cache, "MOST_KEPT", 2)
    with owner.writing() as tx:
        put(tx, "a", "first", "old")
    record = first_record()
    with owner.writing() as tx:
        put(tx, "b", "second", "new")
    assert first_record("second") is record
    with owner.writing() as tx:
        put(tx, "c", "first", "another conversation's")
    assert first_record() is record
    blocks(owner, "third", "fourth")
    assert (again := first_record()) == record
    assert again is not record
