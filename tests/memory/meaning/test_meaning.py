import asyncio
import os
import re
import sqlite3
import sys
import time
from contextlib import closing

import pytest
from aiohttp import web

from gateway.backup import packs
from gateway.backup.packs import Secrets
from gateway.memory.meaning.backlog import ROWS_AT_ONCE
from gateway.store.tables import RECEIPTS, VECTORS
from tests.support.disk import eventually, message, write_lines
from tests.support.embeddings import Embeddings
from tests.support.provider import call

ALLERGY, QUESTION = "I am allergic to peanuts", "Is satay safe for me?"


@pytest.fixture
async def embeddings(aiohttp_server):
    fake = Embeddings()
    fake.url = str((await aiohttp_server(fake.app)).make_url("/v1"))
    yield fake
    fake.answering.set()


@pytest.fixture
def run(cli):
    return lambda *arguments, **options: asyncio.to_thread(cli, *arguments, **options)


@pytest.fixture
async def allergy(gateway, embeddings, run):
    """The id of a memory that has its vector."""
    id = gateway.remember(ALLERGY)
    gateway.configure(embeddings.settings())
    await run("embeddings", "build")
    return id


@pytest.fixture
def block_for(gateway, provider):
    async def ask(words, prefix="/s/work"):
        await (talk := gateway.talk(prefix=prefix, headers={"X-Memory": "read"})).say(words)
        assert talk.memory.startswith("on")
        return provider.last.block

    return ask


def sources(gateway):
    return {row.source for row in gateway.stored(VECTORS)}


def history(tmp_path, *texts):
    """A file to import, with a conversation for each text."""
    return write_lines(tmp_path / "chats.jsonl", [message(text, session=f"s{at}") for at, text in enumerate(texts)])


async def test_without_a_model_a_paraphrase_is_missed(gateway, block_for):
    gateway.remember(ALLERGY)
    assert await block_for(QUESTION) == ""


@pytest.mark.every_store
async def test_a_paraphrase_is_found_with_its_reason_and_nothing_else_is(gateway, allergy, block_for, run):
    assert await block_for("Why does my build of the parser fail?") == ""
    assert [each["id"] for each in (await run("search", "satay", "--json")).json()] == [allergy]
    assert "nothing lacks a vector" in (await run("doctor")).out
    await gateway.talk().say(QUESTION)
    why = (await run("why")).out
    assert re.search(rf"Recalled:\n- {allergy} .*{ALLERGY}.*\n  close in meaning \(0\.\d\d\)", why)


async def test_a_new_turn_is_embedded_after_its_reply(start_gateway, provider, embeddings):
    gateway = await start_gateway(provider.url, environ={"VECTOR_KEY": "its-own"})
    gateway.configure(embeddings.settings())
    embeddings.answering.clear()
    provider.will("Then the attic is a dry place for it.")
    await gateway.talk().say("The kayak is in the attic. Its lock opens with password: hunter2hunter2")
    embeddings.answering.set()
    await eventually(lambda: sources(gateway))
    await gateway.talk().say("What do I need for paddling? <private>with Ingrid</private>")
    assert "kayak" in provider.last.block
    assert embeddings.was_sent("paddling")
    assert not any(map(embeddings.was_sent, ("hunter2", "Ingrid", "dry place")))
    assert embeddings.keys == {"Bearer its-own"}


async def test_the_model_searches_by_meaning_unless_it_has_heard_a_secret(gateway, provider, embeddings, allergy):
    provider.will(call("memory_recall", query="satay"), "No.")
    await gateway.talk(tools=True).say("Look it up.")
    assert ALLERGY in str(provider.last.results)
    provider.will(call("memory_recall", query="satay for Ingrid"), "No.")
    await gateway.talk(tools=True).say("Look it up. <private>It is for Ingrid.</private>")
    assert not embeddings.was_sent("Ingrid")


async def test_four_items_at_most_and_a_match_of_both_kinds_is_first(gateway, embeddings, block_for, run):
    for place in ("attic", "garage", "cellar", "barn", "shed", "porch"):
        gateway.remember(f"One kayak is in the {place}")
    gateway.configure(embeddings.settings())
    await run("embeddings", "build")
    lines = [line for line in (await block_for("Is my paddling gear in the barn?")).splitlines() if line[0] == "-"]
    assert len(lines) == 4
    assert "barn" in lines[0]


async def test_what_keywords_may_not_show_is_not_shown(gateway, embeddings, block_for, run):
    gateway.policy(allow=["work", "home"])
    gateway.configure(embeddings.settings())
    await gateway.talk(prefix="/s/home").say("The kayak is in the attic.")
    gateway.remember("The terrier is called Biscuit", workspace="shop", scope="workspace")
    gateway.remember("The cello is on loan", owner="another")
    allergy = gateway.remember(ALLERGY)
    await run("embeddings", "build")
    await run("embeddings", "build", "--owner", "another")
    assert "Biscuit" in await block_for("How old is my puppy?", "/s/work/w/shop")
    assert await block_for("How old is my puppy?") == await block_for("Where is my rosin?") == ""

    assert "kayak" in await block_for("What do I need for paddling?")
    gateway.policy(allow=["work"], exclude=["home"])
    assert await block_for("What do I need for paddling?") == ""

    await run("forget", allergy)
    assert await block_for(QUESTION) == ""
    await run("restore", allergy)
    assert ALLERGY in await block_for(QUESTION)


async def test_a_hosted_model_is_sent_only_what_it_may_hear_and_only_on_consent(
    gateway, embeddings, block_for, run, tmp_path
):
    await gateway.talk().say("The kayak is in the attic.")  # to a local model
    said = (
        "The cello is on loan.",
        "The terrier is called Biscuit.",
        "Off the record, I owe Ingrid nine hundred euros.",
    )
    await run("import", history(tmp_path, *said))
    await run("forget", gateway.remember(ALLERGY))
    gateway.policy(allow=["work"], exclude=["s1"])
    gateway.configure(embeddings.settings(local=False))

    refused = (await run("embeddings", "build", ok=False)).err
    assert f"Memories and turns to embed: 1. What was said in them goes to {embeddings.url}" in refused
    await gateway.talk().say("What do I need for paddling?")
    assert "what is said to a local model is not sent to vectors" in str(gateway.stored(RECEIPTS)[-1].notes)
    new = gateway.remember("The ferry leaves at nine")
    await eventually(lambda: new in sources(gateway))
    assert not embeddings.was_sent("cello")

    await run("embeddings", "build", "--yes")
    assert embeddings.was_sent("cello")
    assert not any(map(embeddings.was_sent, ("kayak", "paddling", "terrier", "Ingrid", "peanuts")))


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ({"status": 503}, "answered 503"),
        ({"text": "<html>"}, "one vector for each text"),
        ({"text": '{"data": [{"embedding": [1, 2]}, {"index": 1, "embedding": [NaN, 2]}]}'}, "one vector for each"),
    ],
)
async def test_a_broken_model_leaves_keywords_and_a_note(gateway, provider, embeddings, allergy, answer, cause):
    embeddings.fault = lambda: web.Response(**answer)
    await gateway.talk().say("May I eat peanuts?")
    assert ALLERGY in provider.last.block
    [note] = gateway.stored(RECEIPTS)[-1].notes
    assert note.startswith("searched by keyword only") and cause in note


async def test_only_one_request_waits_for_a_slow_model(gateway, embeddings, allergy, block_for):
    gateway.configure(embeddings.settings(more="timeout_seconds = 0.05"))
    embeddings.answering.clear()
    assert ALLERGY in await block_for("May I eat peanuts?")
    assert await block_for(QUESTION) == ""
    assert not embeddings.was_sent("satay")

    gateway.configure(embeddings.settings())
    embeddings.answering.set()
    deadline = time.monotonic() + 30
    while ALLERGY not in await block_for(QUESTION):
        assert time.monotonic() < deadline


@pytest.mark.parametrize("model", [{"weights": "second"}, {"dimensions": 100}])
async def test_another_model_under_the_same_name_is_not_mixed(gateway, provider, embeddings, allergy, run, model):
    [before] = gateway.stored(VECTORS)
    embeddings.model = model
    await gateway.talk().say(QUESTION)
    assert provider.last.block == ""
    assert "embeddings build" in (await run("why")).out
    assert "embeddings build" in (await run("doctor")).out

    assert "other models deleted: 1" in (await run("embeddings", "build")).out
    assert before.space not in {row.space for row in gateway.stored(VECTORS)}
    await gateway.talk().say("And is satay safe for me today?")
    assert ALLERGY in provider.last.block


async def test_a_build_that_was_stopped_goes_on_where_it_was(services, embeddings, run, tmp_path):
    await run("import", history(tmp_path, *(f"Crate {at} holds the winter coats." for at in range(ROWS_AT_ONCE + 5))))
    services.home.config.write_text(embeddings.settings())
    embeddings.fault = lambda: (
        web.Response(status=429) if sum("Crate" in t for t in embeddings.texts) > ROWS_AT_ONCE else None
    )
    assert "answered 429" in (await run("embeddings", "build", ok=False)).err
    embeddings.fault = None
    assert "without a vector: 5" in (await run("doctor")).out
    assert "with tiny: 5." in (await run("embeddings", "build")).out
    assert "Nothing lacks a vector" in (await run("embeddings", "build")).out

    await run("import", "--undo")
    assert "deleted: 0" in (await run("embeddings", "clear")).out


@pytest.mark.every_store
async def test_vectors_are_backed_up_and_erased_with_their_text(gateway, allergy, block_for, run, home, tmp_path):
    with gateway.services.store.reading("default") as reader:
        [(_, packed)] = reader.changed(VECTORS, 0)

    def is_on_disk():
        return any(packed in path.read_bytes() for path in home.glob("memory.db*"))

    assert is_on_disk() == (not gateway.key and not gateway.database_url)
    await run("backup", backup := tmp_path / "backup")
    assert "deleted: 1" in (await run("embeddings", "clear")).out
    for _ in range(2):  # the second leaves the vector in what it replaced
        await run("restore", backup, "--yes")
    assert ALLERGY in await block_for(QUESTION)

    await run("erase", allergy, "--yes")
    secrets = Secrets(gateway.services.store.seal)
    assert VECTORS not in {row.table for path in home.glob("replaced/*.backup") for row in packs.read(path, secrets)[1]}
    assert not sources(gateway) and not is_on_disk()
    await run("restore", backup, "--yes")
    assert not sources(gateway)


async def test_what_is_erased_while_it_is_embedded_gets_no_vector(gateway, embeddings, run):
    gateway.configure(embeddings.settings())
    allergy = gateway.remember(ALLERGY)
    await eventually(lambda: sources(gateway))
    embeddings.answering.clear()
    erased = gateway.remember("The kayak is in the attic")
    await eventually(lambda: embeddings.was_sent("kayak"))
    await run("erase", erased, "--yes")
    later = gateway.remember("The cello is on loan")
    embeddings.answering.set()
    await eventually(lambda: later in sources(gateway))
    assert sources(gateway) == {allergy, later}


async def test_without_the_extra_requests_go_on_and_commands_say_why(gateway, provider, run, monkeypatch):
    monkeypatch.setitem(sys.modules, "gateway.embedders.local", None)
    assert "No model is set" in (await run("embeddings", "build", ok=False)).err
    gateway.remember(ALLERGY)
    gateway.configure('[embeddings]\nmodel = "some/model"')
    await gateway.talk().say("May I eat peanuts?")
    assert ALLERGY in provider.last.block
    assert "searched by keyword only" in (await run("why")).out
    assert "`semantic` extra" in (await run("embeddings", "build", ok=False)).err
    assert "`semantic` extra" in (await run("doctor", ok=False)).out


def test_a_read_only_store_from_before_vectors_can_be_backed_up(cli, home, tmp_path, monkeypatch):
    cli("remember", ALLERGY)
    with closing(sqlite3.connect(home / "memory.db")) as db:
        db.executescript("DROP TABLE vectors; DELETE FROM memory_gateway_migrations WHERE number > 2")
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)  # permissions do not hold for root
    assert "Wrote 1 memory" in cli("backup", tmp_path / "rescued").out
