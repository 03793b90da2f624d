import asyncio
import gzip

import pytest

from gateway.backup import backups
from gateway.core.policy import with_entry
from gateway.store.credentials import all_credentials
from gateway.store.tables import TABLES
from tests.support.disk import files_holding, in_use, message, read_lines, write_lines
from tests.support.gateways import open_services, remember, stored


def whole(services):
    rows = {
        (owner, table.name): stored(services, table, owner) for owner in services.store.owners() for table in TABLES
    }
    return rows, all_credentials(services.store), services.store.hash_key


@pytest.mark.both_engines
async def test_backup_and_restore_while_the_server_runs(cli, gateway, provider, home, tmp_path):
    gateway.remember("My cat is called Pepper")
    talk = gateway.talk()
    await talk.say("What is my cat called?")
    await asyncio.to_thread(cli, "backup", tmp_path / "b")
    await asyncio.to_thread(cli, "remember", "My dog is called Rex")

    done = (await asyncio.to_thread(cli, "restore", tmp_path / "b", "--json")).json()

    await talk.say("And what is my dog called?")
    provider.assert_append_only()
    assert talk.memory.startswith("on")
    assert "Rex" not in provider.last.text
    assert files_holding(home / "files", "Rex") == files_holding(home / "mirror", "Rex") == []
    assert await asyncio.to_thread(in_use, cli) == ["My cat is called Pepper"]
    await asyncio.to_thread(cli, "restore", done["saved"])
    assert len(await asyncio.to_thread(in_use, cli)) == 2


def test_a_backup_moves_a_whole_store_to_postgresql_and_back(cli, services, database_url, tmp_path, monkeypatch):
    cli("key", "create", "ann")
    remember(services, "Ann rows on Sundays", owner="ann")
    cli("import", write_lines(tmp_path / "m.jsonl", [message("Basil needs sun")]))
    cli("backup", tmp_path / "there")

    for name, url, source, target in (("pg", database_url, "there", "back"), ("again", "", "back", "unused")):
        monkeypatch.setenv("MEMORY_GATEWAY_HOME", str(tmp_path / name))
        monkeypatch.setenv("MEMORY_GATEWAY_DATABASE_URL", url)
        cli("restore", tmp_path / source)
        moved = open_services(tmp_path / name, url)
        assert whole(moved) == whole(services)
        assert "needs sun" in cli("search", "basil").out
        cli("backup", tmp_path / target)
        moved.store.close()
    assert not (tmp_path / "pg" / "files").exists()
    assert read_lines(tmp_path / "again/owners/ann/files/global.jsonl")[0]["content"] == "Ann rows on Sundays"


def test_a_passphrase(cli, tmp_path, monkeypatch):
    cli("remember", "Likes tea")
    assert "MEMORY_GATEWAY_PASSPHRASE" in cli("backup", tmp_path / "out/b", "--passphrase", ok=False).err
    monkeypatch.setenv("MEMORY_GATEWAY_PASSPHRASE", "correct horse")
    cli("backup", tmp_path / "out/b", "--passphrase")
    assert files_holding(tmp_path / "out", "Likes tea") == []
    monkeypatch.setenv("MEMORY_GATEWAY_HOME", str(tmp_path / "new"))

    with monkeypatch.context() as wrong:
        wrong.setenv("MEMORY_GATEWAY_PASSPHRASE", "wrong")
        assert "passphrase is wrong" in cli("restore", tmp_path / "out/b", ok=False).err
    cli("restore", tmp_path / "out/b")
    assert in_use(cli) == ["Likes tea"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:-20],
        lambda data: gzip.compress(b"".join(gzip.decompress(data).splitlines(keepends=True)[:-1])),
        lambda data: gzip.compress(gzip.decompress(data).replace(b'"content"', b'"nothing"')),
        lambda data: gzip.compress(b""),
        lambda data: b"hello",
    ],
)
def test_a_damaged_backup_changes_nothing(cli, services, tmp_path, damage):
    cli("remember", "Likes tea")
    cli("backup", path := tmp_path / "b")
    cli("remember", "Likes jazz")
    path.write_bytes(damage(path.read_bytes()))
    before = whole(services)

    assert str(path) in cli("restore", path, ok=False).err
    assert whole(services) == before


def test_a_restore_brings_back_neither_erased_text_nor_a_revoked_key(cli, services, home, tmp_path):
    credential, secret = services.keyring.create("ann", "key")
    cli("remember", "The safe code is zanzibar")
    cli("import", write_lines(tmp_path / "m.jsonl", [message("zanzibar opens it"), message("Basil needs sun")]))
    cli("backup", tmp_path / "b")
    cli("erase", "--text", "zanzibar", "--yes")
    services.keyring.revoke(credential)

    assert cli("restore", tmp_path / "b", "--json").json()["left_out"] == 2

    cli("import", tmp_path / "m.jsonl")
    assert files_holding(home, "zanzibar") == []
    assert [each.words for each in stored(services)] == ["Basil needs sun"]
    services.keyring.refresh()
    assert services.keyring.owner_of(secret, "key") is None


def test_a_snapshot_holds_the_memories_before_the_days_first_change(cli, services, home, tmp_path):
    cat = remember(services, "My cat is called Pepper")  # as if yesterday: these services take no snapshot
    cli("import", write_lines(tmp_path / "m.jsonl", [message("My cat is called Pepper")]))
    cli("remember", "My cat is called Salt", "--supersede", cat)
    cli("remember", "Likes jazz")
    [snapshot] = (home / "snapshots").glob("*.snapshot")
    assert stored(services)[0].silenced_by

    done = cli("restore", snapshot, "--json").json()

    assert [each["content"] for each in read_lines(home / "files/global.jsonl")] == ["My cat is called Pepper"]
    assert not stored(services)[0].silenced_by
    cli("restore", done["saved"])
    assert in_use(cli) == ["Likes jazz", "My cat is called Salt"]
    assert stored(services)[0].silenced_by


def test_a_passphrase_opens_however_its_accents_are_composed(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("MEMORY_GATEWAY_PASSPHRASE", "cafe\u0301")
    cli("backup", tmp_path / "b")
    monkeypatch.setenv("MEMORY_GATEWAY_PASSPHRASE", "caf\u00e9")
    assert "Restored" in cli("restore", tmp_path / "b").out


def test_an_endless_line_is_refused(cli, tmp_path, monkeypatch):
    cli("remember", "A long memory. " * 200)
    cli("backup", tmp_path / "b")
    monkeypatch.setattr("gateway.backup.packs._MAX_LINE_BYTES", 1000)
    assert "damaged" in cli("restore", tmp_path / "b", ok=False).err


@pytest.mark.parametrize(("write", "read"), [("backup", "restore"), ("export", "import")])
def test_what_was_excluded_stays_excluded_on_a_new_machine(cli, tmp_path, monkeypatch, write, read):
    cli("import", write_lines(tmp_path / "m.jsonl", [message("My therapist is Dr Marsh", session="diary")]))
    cli("exclude", "diary")
    cli("exclude", "--workspace", "/code/hr")
    cli(write, tmp_path / "all.jsonl")
    monkeypatch.setenv("MEMORY_GATEWAY_HOME", str(tmp_path / "new"))
    cli("exclude", "mine")
    cli(read, tmp_path / "all.jsonl")
    policy = open_services(tmp_path / "new").policy.current()
    assert (policy.exclude, policy.exclude_workspaces) == (("mine", "diary"), ("/code/hr",))


@pytest.mark.every_store
@pytest.mark.parametrize("switch", ["exclude", "disallow", "pause"])
async def test_what_was_switched_off_since_a_backup_stays_off(gateway, tmp_path, switch):
    services, talk = gateway.services, gateway.talk(headers={"X-Conversation-Id": "one"})

    def change(name, entry, present):
        services.change_own_lists(services.owners.get(), lambda now: with_entry(now, name, entry, present=present))

    change("allow", "other", True)
    await talk.say("Hello")
    backups.back_up(services, tmp_path / "backup")
    if switch == "pause":
        await talk.say("/memory off")
    else:
        change("exclude" if switch == "exclude" else "allow", "work", switch == "exclude")
    backups.restore(services, tmp_path / "backup")

    await talk.say("My diagnosis is Quillfeather")
    assert (talk.memory[:3], len(gateway.turns())) == ("off", 1)


def test_one_of_a_thing_is_not_given_in_the_plural(cli, tmp_path):
    cli("remember", "Owns a kayak")
    assert "Wrote 1 memory version and 0 turns" in cli("backup", tmp_path / "b").out
    assert ": 1 memory version and 0 turns" in cli("restore", tmp_path / "b").out
