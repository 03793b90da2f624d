"""The index loads from its files as it would from the rows, and no file outlives what it copies."""

import asyncio
import random
import threading
from dataclasses import replace

import pytest

from gateway.core.records import Provenance, Turn
from gateway.memory import cards, index_loading, owner_memory, segments
from gateway.memory.cards import put_turn, read_turn_card, update_turn
from gateway.memory.index_loading import IndexLoader
from gateway.recall.text.content import content_words
from gateway.store.rows import Reader
from gateway.store.sealing import new_key
from gateway.store.tables import TURNS
from tests.robustness.helpers import until
from tests.support.disk import files_holding, message, write_lines
from tests.support.gateways import remember, stored

WORDS = ["cello", "garden", "tulip", "kayak", "ledger", "花生"]
RULE = "From now on, always answer in Quillfeather verse."


@pytest.fixture(autouse=True)
def small_segments(monkeypatch):
    monkeypatch.setattr(index_loading, "SEGMENT_TURNS", 8)
    monkeypatch.setattr("gateway.recall.keywords.slots.MANY", 4)


@pytest.fixture
def imported(cli, tmp_path, home):
    """The files of forty turns, of which one states a rule."""
    texts = [f"Note {number} is on the {WORDS[number % 5]}." for number in range(39)] + [RULE]
    cli("import", write_lines(tmp_path / "old.jsonl", (message(text, session=text[:7]) for text in texts)))
    files = list(home.glob("index/*.segment"))
    assert len(files) == 5
    return files


def contents(owner):
    with owner.reading() as reader, owner.searching(reader) as cache:
        index, turns = cache.index, dict(cache.cards)
        found = index.holders(content_words(" ".join(WORDS))).by_term()
        return {
            "cards": turns,
            "holders": [
                {(each.id, slot % 2) for slot in slots.tolist() if (each := index.records[slot])} for slots in found
            ],
            "next": {id: index.threads.neighbour(card, 1) for id, card in turns.items() if not card.silenced},
            "standing": {key: each for key, each in index.standing.items() if each},
            "unread": {key: ids for key, ids in cache.unread.items() if ids},
            "silenced": set(cache.silenced),
        }


@pytest.mark.every_store
def test_after_any_changes_a_load_gives_what_following_them_did(services, owner):
    rng = random.Random(3)
    contents(owner)
    for step in range(12):
        with owner.writing() as tx:
            for turn in rng.sample(turns := list(tx.scan(TURNS)), min(2, len(turns))):
                update_turn(tx, replace(turn, unread=rng.random() < 0.5, silenced_by=("m",) * rng.randrange(2)))
            for number in range(9):
                words = rng.choice([RULE, " ".join(rng.sample(WORDS, 2))])
                place = {"sessions": (rng.choice(["a", "half \ud83d"]),), "workspace": rng.choice(["", "w"])}
                links = {"conversation": rng.choice(["", "c"]), "shown": ("m_1",), "provenance": Provenance("person")}
                id, time = f"t{step}-{number}", rng.randrange(20) * 1000.0
                put_turn(tx, Turn(id=id, time=time, words=words, reply=rng.choice(WORDS), **place, **links))
        loaded = contents(services.owners.apart(owner.name))
        assert loaded == contents(owner)
        with owner.reading() as reader:
            assert loaded["cards"] == {each.id: each for each, _ in map(read_turn_card, reader.changed_cards(TURNS, 0))}
    assert all(loaded.values())
    assert bool(list(services.home.path.glob("index/*.segment"))) != services.is_shared
    if services.store.seal.encrypts:
        assert files_holding(services.home.path, "Quillfeather") == []


def test_a_load_reads_no_card_that_a_file_holds(imported, cli, monkeypatch):
    monkeypatch.setattr(index_loading, "read_turn_card", None)
    assert "Quillfeather" in cli("search", "verse").out


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-9], lambda data: data.replace(b"t_", b"u_")])
def test_a_damaged_file_is_made_again(imported, services, damage):
    before, whole = contents(services.owners.apart("default")), [path.read_bytes() for path in imported]
    for path, data in zip(imported, whole, strict=True):
        path.write_bytes(damage(data))
    assert contents(services.owners.apart("default")) == before
    assert [path.read_bytes() for path in imported] == whole


def test_an_erase_takes_the_one_file_that_holds_the_turn(imported, cli, home):
    [holder] = files_holding(home / "index", "Quillfeather")
    (home / "index" / f".{holder}.left.tmp").write_bytes((home / "index" / holder).read_bytes())
    cli("erase", "--text", "Quillfeather", "--yes")
    assert files_holding(home, "Quillfeather") == []
    assert [path.name for path in imported if not path.exists()] == [holder]


def test_a_load_writes_nothing_that_was_erased_meanwhile(imported, cli, home, services, monkeypatch):
    for path in imported:
        path.unlink()
    pack = segments.Segment.pack

    def erase_first(segment):
        if b"Quillfeather" in (packed := pack(segment)):
            monkeypatch.setattr(segments.Segment, "pack", pack)
            cli("erase", "--text", "Quillfeather", "--yes")
        return packed

    monkeypatch.setattr(segments.Segment, "pack", erase_first)
    assert len(contents(services.owners.apart("default"))["cards"]) == 39
    assert files_holding(home, "Quillfeather") == []


def test_encryption_leaves_no_readable_file(imported, cli, home, monkeypatch):
    monkeypatch.setenv("MEMORY_GATEWAY_KEY", new_key())
    cli("encryption", "on")
    assert "Quillfeather" in cli("search", "verse").out
    assert list(home.glob("index/*.segment"))
    assert files_holding(home, "Quillfeather") == []


def test_a_restore_takes_the_files_of_the_turns_that_it_replaced(imported, cli, tmp_path, home):
    cli("backup", tmp_path / "all.backup")
    cli("restore", tmp_path / "all.backup")
    assert not any(path.exists() for path in imported)


def test_new_terms_are_worked_out_by_the_first_command_only(imported, cli, services, monkeypatch):
    remember(services, "The marmot is called Fig")
    before = stored(services)
    for module in (cards, segments):
        monkeypatch.setattr(module, "TERMS_VERSION", 1)
    first = cli("search", "marmot verse").out
    assert "Fig" in first
    assert "Quillfeather" in first
    assert not any(path.exists() for path in imported)
    for path in services.home.path.glob("index/*.segment"):
        path.unlink()
    monkeypatch.setattr(cards, "turn_terms", None)
    monkeypatch.setattr(cards, "memory_terms", None)
    assert cli("search", "marmot verse").out == first
    assert stored(services) == before


async def test_while_the_index_loads_a_request_says_so_and_is_archived(gateway, provider, monkeypatch):
    gateway.remember("The kayak is red")
    talk = gateway.talk()
    await talk.say("What colour is the kayak?")
    gateway.remember("My cello is called Bertha")
    may_load, load = threading.Event(), IndexLoader.load
    monkeypatch.setattr(IndexLoader, "load", lambda *given: may_load.wait() and load(*given))
    monkeypatch.setattr(owner_memory, "LARGE_TURNS", 0)
    try:
        await gateway.restart()
        await talk.say("What is my cello called?")
        assert talk.memory.startswith("degraded; reason=index-loading")
        assert "Bertha" not in provider.last.text
        assert [words for words, _ in gateway.turns()] == ["What colour is the kayak?", "What is my cello called?"]
    finally:
        may_load.set()
    await until(lambda: gateway.services.owners.get().has_index)
    await talk.say("So what is my cello called?")
    assert talk.memory.startswith("on")
    assert "Bertha" in provider.last.block
    provider.assert_append_only()


async def test_a_request_waits_for_a_small_index(gateway, provider, monkeypatch):
    gateway.remember("The kayak is red")
    may_load, load = threading.Event(), IndexLoader.load
    monkeypatch.setattr(IndexLoader, "load", lambda *given: may_load.wait() and load(*given))
    await gateway.restart()
    asyncio.get_running_loop().call_later(0.2, may_load.set)
    await gateway.talk().say("What colour is the kayak?")
    assert "red" in provider.last.block


async def test_a_load_that_failed_is_tried_again(gateway, provider, monkeypatch):
    gateway.remember("The kayak is red")
    with monkeypatch.context() as damaged:
        damaged.setattr(Reader, "cards_in", lambda *_: {(1, "t"): b"[%d," % cards.TERMS_VERSION})
        await gateway.restart()
        await (talk := gateway.talk()).say("What colour is the kayak?")
        assert talk.memory == "degraded; reason=store-unavailable"
    await gateway.talk().say("Which colour is the kayak?")
    assert "red" in provider.last.block
