import asyncio

import pytest

from gateway.backup import packs
from gateway.core.errors import StoreUnavailable
from gateway.store import rewriting
from gateway.store.sealing import new_key, parse_key
from tests.support.disk import files_holding, in_use, message, read_lines, write_lines
from tests.support.gateways import remember
from tests.support.provider import call

KEY, NEW_KEY = "MEMORY_GATEWAY_KEY", "MEMORY_GATEWAY_NEW_KEY"


@pytest.fixture
def filled(cli, services, tmp_path):
    remember(services, "The marmot is called Pepper")
    cli("remember", "The marmot eats clover")
    cli("import", write_lines(tmp_path / "m.jsonl", [message("I saw a marmot")]))
    cli("key", "create", "ann")
    cli("remember", "Ann has a marmot too", "--owner", "ann")
    cli("backup", tmp_path / "b")
    cli("restore", tmp_path / "b")


async def test_an_encrypted_home_holds_no_word_in_clear(cli, start_gateway, provider, home, tmp_path, monkeypatch):
    monkeypatch.setenv(KEY, key := new_key())
    (tmp_path / "project").mkdir()
    await asyncio.to_thread(cli, "remember", "The marmot is called Pepper")
    await asyncio.to_thread(cli, "link", tmp_path / "project")
    gateway = await start_gateway(provider.url, key=parse_key(key))
    provider.will(call("memory_write", content="The marmot eats clover"), "A quokka would too.")
    talk = gateway.talk(tools=True, headers={"X-Memory-Workspace": str(tmp_path / "project")})

    await talk.say("What is the marmot called? It lives in Zermatt.")
    await talk.say("/memory export")
    await asyncio.to_thread(cli, "backup", tmp_path / "out" / "b")
    await asyncio.to_thread(cli, "link", tmp_path / "project", "--all")

    assert "Pepper" in provider.seen[0].block
    assert [each["content"] for each in read_lines(tmp_path / "project/.memory-gateway/memory.jsonl")] == [
        "The marmot eats clover"
    ]
    assert [packs.sealed_by(each) for each in home.glob("snapshots/*.snapshot")] == ["key"]
    for word in ("marmot", "pepper", "clover", "quokka", "zermatt"):
        assert files_holding(home, word) == files_holding(tmp_path / "out", word) == []


@pytest.mark.both_engines
def test_encrypt_rotate_and_decrypt(cli, services, filled, home, tmp_path, monkeypatch):
    before, [saved] = cli("export", "--format", "messages").out, home.glob("replaced/*.backup")
    monkeypatch.setenv(KEY, cli("encryption", "new-key").out)
    assert "encryption on" in cli("list", ok=False).err

    cli("encryption", "on")
    assert files_holding(home, "marmot") == []
    with pytest.raises(StoreUnavailable):  # a process that still runs without the key
        remember(services, "The marmot in clear")

    cli("encryption", "new-key", home / "key")
    cli("encryption", "rotate", "--new-key-file", home / "key")
    assert "wrong key" in cli("list", ok=False).err
    monkeypatch.delenv(KEY)
    assert "is encrypted" in cli("serve", "--port", "0", ok=False).err
    assert cli("encryption", "status", "--json").json()["encrypted"]
    services.home.config.write_text('[store]\nkey_file = "key"')
    cli("restore", saved)
    assert (files_holding(home, "marmot"), in_use(cli, "--owner", "ann")) == ([], ["Ann has a marmot too"])

    cli("encryption", "off")
    services.home.config.unlink()
    assert bool(files_holding(home / "mirror", "marmot")) != services.is_shared
    cli("restore", saved)
    assert cli("export", "--format", "messages").out == before
    assert "I saw a marmot" in cli("search", "marmot").out


@pytest.mark.parametrize("step", [(rewriting.Whole, "_put_hash_key"), (packs, "write"), (rewriting, "compact")])
def test_an_interrupted_change_loses_nothing_and_finishes_when_run_again(cli, filled, home, monkeypatch, step):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setenv(KEY, new_key())
    with monkeypatch.context() as interrupted:
        interrupted.setattr(*step, interrupt)
        cli("encryption", "on", ok=False)
    assert cli("encryption", "status", "--json").json()["unfinished"]

    cli("encryption", "on")

    assert files_holding(home, "marmot") == []
    assert len(in_use(cli)) == 2
    assert not cli("encryption", "status", "--json").json()["unfinished"]


def test_a_broken_file_stops_encryption_and_a_wrong_key_changes_nothing(cli, home, monkeypatch):
    cli("remember", "Likes tea")
    (home / "files" / "user.jsonl").write_text('{"content": "not yet adopted"')
    monkeypatch.setenv(KEY, new_key())
    assert "line 1" in cli("encryption", "on", ok=False).err
    (home / "files" / "user.jsonl").write_text('{"content": "adopted just in time"}')
    cli("encryption", "on")

    with monkeypatch.context() as wrong:
        for name in (KEY, NEW_KEY):
            wrong.setenv(name, new_key())
        for command in ("on", "rotate", "off"):
            assert "nothing was changed" in cli("encryption", command, ok=False).err
    assert in_use(cli) == ["Likes tea", "adopted just in time"]
