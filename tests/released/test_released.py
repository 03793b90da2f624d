"""What a release stored opens whole, and the conversations that it began go on unchanged."""

import json
import shutil
from pathlib import Path

import pytest

from gateway.memory.cards import read_turn_card
from gateway.store.sealing import parse_key
from gateway.store.tables import TURNS
from tests.released.make import FACTS, KEY, PASSPHRASE, PREFIX
from tests.support import rules
from tests.support.disk import in_use, read_lines, write_lines
from tests.support.gateways import open_services, stored
from tests.support.talk import DIALECTS

IN_USE = sorted(
    ["I am allergic to peanuts.", "The shop's warehouse is in Porto.", "Deploys go out on Friday.", *FACTS.values()]
)
WITHDRAWN = {"Deploys go out on Tuesday.": "superseded", "The office plant is a fern.": "forgotten"}


@pytest.fixture(params=sorted(path.name for path in Path(__file__).parent.glob("v*")))
def release(request):
    return Path(__file__).with_name(request.param)


@pytest.fixture(params=["plain", "sealed"])
def written(request, release, monkeypatch):
    """The folder of one store's files, with its key set."""
    if request.param == "sealed":
        monkeypatch.setenv("MEMORY_GATEWAY_KEY", KEY)
    return release / request.param


def exported(cli):
    return [json.loads(line) for line in cli("export", "--format", "everything").out.splitlines()]


def assert_whole(cli):
    memories = {each["content"]: each for each in cli("list", "--all", "--json").json()}
    assert {text: each["status"] for text, each in memories.items()} == dict.fromkeys(IN_USE, "active") | WITHDRAWN
    warehouse = memories["The shop's warehouse is in Porto."]
    assert (warehouse["workspace"], warehouse["tags"], warehouse["ttl"]) == ("shop", ["ops"], 50 * 365 * 86_400)
    assert len(cli("history", memories["Deploys go out on Friday."]["id"], "--json").json()["versions"]) == 2
    for fact in FACTS.values():
        [source] = cli("history", memories[fact]["id"], "--json").json()["turns"]
        assert (source["words"], source["reply"]) == (f"Please note: {fact}", "Saving that.\n\nSaved.")
    for words, found in (
        ("satay", "I am allergic to peanuts."),
        ("kayak", "My kayak is a red Prijon."),
        ("青鸟", "青鸟"),
    ):
        assert found in cli("search", words, "--json").json()[0]["text"]
    lines = exported(cli)
    assert sum(line.get("table") == "turns" for line in lines) == 10
    log = [line["record"] for line in lines if line.get("table") == "candidates"]
    assert sum(entry["origin"] != "import" for entry in log) == 11


def assert_whole_store(cli, tmp_path):
    """With what only the store and its backups hold: receipts, keys and tombstones."""
    assert_whole(cli)
    assert cli("why", "--json").json()["workspace"] == "shop"
    assert len(cli("key", "list", "--json").json()) == 1
    erased = write_lines(tmp_path / "global.jsonl", [{"content": "The locker code is Quillfeather."}])
    assert cli("import", erased, "--json").json()["memories"]["erased"] == 1


def test_the_store_opens(cli, home, written, tmp_path):
    shutil.copytree(written / "home", home)
    assert_whole_store(cli, tmp_path)


def test_its_terms_are_worked_out_once_and_stored(cli, home, written, tmp_path):
    shutil.copytree(written / "home", home)
    services = open_services(home, key=parse_key(KEY) if written.name == "sealed" else None)
    owner, turns = services.owners.get(), stored(services)

    def outdated():
        with owner.reading() as reader:
            return sum(read_turn_card(card)[1] is None for card in reader.changed_cards(TURNS, 0))

    assert outdated() == 10
    with owner.reading() as reader, owner.searching(reader):
        pass
    assert (outdated(), stored(services)) == (0, turns)
    services.store.close()
    assert_whole_store(cli, tmp_path)


@pytest.mark.both_engines
def test_a_backup_is_restored(cli, written, store_url, tmp_path):
    cli("restore", written / "store.backup")
    assert_whole_store(cli, tmp_path)


def test_a_backup_under_a_passphrase_is_restored(cli, release, monkeypatch, tmp_path):
    monkeypatch.setenv("MEMORY_GATEWAY_PASSPHRASE", PASSPHRASE)
    cli("restore", release / "plain/passphrase.backup")
    assert_whole_store(cli, tmp_path)


def test_a_snapshot_is_restored(cli, home, written):
    """It is from before the day's first change, when there were no memories."""
    shutil.copytree(written / "home", home)
    [snapshot] = (written / "home/snapshots").glob("*.snapshot")
    replaced = cli("restore", snapshot, "--json").json()["saved"]
    assert in_use(cli) == []
    cli("restore", replaced)
    assert in_use(cli) == IN_USE


@pytest.mark.both_engines
def test_an_export_is_imported_with_every_field(cli, release, store_url):
    cli("import", release / "plain/everything.jsonl")
    assert_whole(cli)
    now = {line["record"]["id"]: line["record"] for line in exported(cli) if "record" in line}
    for record in (line["record"] for line in read_lines(release / "plain/everything.jsonl") if "record" in line):
        assert record.items() <= now[record["id"]].items()


def test_the_editable_files_take_an_edit(cli, home, release):
    shutil.copytree(release / "plain/home", home)
    path = home / "files/global.jsonl"
    path.write_text(path.read_text().replace("Friday", "Monday"))
    assert in_use(cli) == sorted(each.replace("Friday", "Monday") for each in IN_USE)
    assert len(cli("history", read_lines(path)[0]["id"], "--json").json()["versions"]) == 3


def test_the_editable_files_alone_bring_the_memories_back(cli, release):
    for path in (release / "plain/home/files").glob("*.jsonl"):
        cli("import", path)
    assert in_use(cli) == IN_USE


@pytest.mark.parametrize("dialect", DIALECTS)
async def test_a_conversation_goes_on_with_the_same_messages_and_tools(start_gateway, provider, home, written, dialect):
    shutil.copytree(written / "home", home)
    conversation = json.loads((written / "conversations.json").read_text("utf-8"))[dialect]
    last = conversation["provider_requests"][-1]
    before = rules.normal_history(dialect, last)
    assert "<long_term_memory>" in str(before)
    assert "memory_write" in str(before)

    gateway = await start_gateway(provider.url, key=parse_key(KEY) if written.name == "sealed" else None)
    talk = gateway.talk(dialect, PREFIX, tools=True)
    talk.history = conversation["client_history"]
    await talk.say("Thanks. On which day do our deploys go out?")

    assert talk.memory.startswith("on")
    assert provider.rejected == []
    assert provider.last.history[: len(before)] == before
    assert provider.last.body["tools"] == last["tools"]
    assert "Friday" in provider.last.block
