"""Whoever changes a replay record, the next request gets what the store holds."""

import time

import pytest

from gateway.ground.records import Edit
from gateway.memory import replay_cache
from gateway.memory.space import Space
from gateway.store.tables import EDITS

pytestmark = pytest.mark.both_engines


def put(tx, id, request, block):
    tx.put(EDITS, Edit(id=id, time=time.time(), request=request, block=block), lookup=request)


def blocks(space, *requests):
    with space.reading() as reader:
        found = space.replay_records(reader, requests)
    return [sorted(edit.block for edit in found[request]) for request in requests]


@pytest.mark.parametrize("writer", ["this process", "another process"])
@pytest.mark.parametrize(
    ("change", "expected"),
    [
        pytest.param(lambda tx: put(tx, "b", "first", "more"), [["more", "old"], []], id="added"),
        pytest.param(lambda tx: put(tx, "b", "second", "new"), [["old"], ["new"]], id="added where there was none"),
        pytest.param(lambda tx: tx.put(EDITS, Edit(id="a", time=1, request="first")), [[""], []], id="emptied"),
        pytest.param(lambda tx: tx.delete(EDITS, ["a"]), [[], []], id="deleted"),
        pytest.param(lambda tx: tx.delete_older(EDITS, time.time() + 1), [[], []], id="idle"),
    ],
)
def test_a_change_is_seen(space, writer, change, expected):
    with space.writing() as tx:
        put(tx, "a", "first", "old")
    assert blocks(space, "first", "second") == [["old"], []]
    with (space if writer == "this process" else Space(space.store)).writing() as tx:
        change(tx)
    assert blocks(space, "first", "second") == expected


def test_a_record_is_read_once_until_the_cache_is_full(space, monkeypatch):
    def first_record(*others):
        with space.reading() as reader:
            return space.replay_records(reader, ["first", *others])["first"][0]

    monkeypatch.setattr(replay_cache, "MOST_KEPT", 3)
    with space.writing() as tx:
        put(tx, "a", "first", "old")
    record = first_record()
    with space.writing() as tx:
        put(tx, "b", "second", "new")
    assert first_record("second") is record
    assert (again := first_record()) == record
    assert again is not record
