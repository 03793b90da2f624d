import json
from pathlib import Path

import pytest

from gateway.store.tables import CANDIDATES, MEMORIES, TURNS
from tests.support.disk import in_use, message, read_lines, write_lines
from tests.support.gateways import open_services, remember, stored

SAMPLES = Path(__file__).parent / "samples"


@pytest.mark.both_engines
def test_export_then_import_into_an_empty_home_gives_equal_contents(cli, services, tmp_path, monkeypatch):
    cli("import", SAMPLES / "memory-v2")
    cli("import", SAMPLES / "long-term-memory", "--workspace", "/lantern")
    remember(services, "Half an emoji \ud83d and a\u2028separator", ttl=3600, aliases=("odd",))
    cli("forget", remember(services, "Promised to water the basil on Sunday"))
    cli("export", tmp_path / "all.jsonl")

    monkeypatch.delenv("MEMORY_GATEWAY_DATABASE_URL", raising=False)
    monkeypatch.setenv("MEMORY_GATEWAY_HOME", str(tmp_path / "empty"))
    for _ in range(2):
        assert cli("import", tmp_path / "all.jsonl", "--json").json()["skipped"] == 0

    other = open_services(tmp_path / "empty")
    assert any(each.silenced_by for each in stored(other))
    for table in (MEMORIES, TURNS):
        assert stored(other, table) == stored(services, table)
    assert [each for each in stored(other, CANDIDATES) if each.origin != "import"] == stored(services, CANDIDATES)


def test_an_export_that_was_cut_short_says_so(cli, services, tmp_path):
    remember(services, "Likes tea")
    cli("export", path := tmp_path / "all.jsonl")
    write_lines(path, read_lines(path)[:-1])

    assert "cut short" in cli("import", path).out


def test_the_bundle_is_what_the_plugin_writes_with_one_more_key_in_each_record(cli):
    cli("import", SAMPLES / "long-term-memory", "--workspace", "/lantern")

    bundle = cli("export").json()
    assert all(record.pop("gateway") for record in bundle["records"])
    assert bundle == json.loads((SAMPLES / "long-term-memory" / "bundle-v1.json").read_bytes())
    assert len(in_use(cli, "--workspace", "/other")) == 7


def test_markdown_cannot_be_made_to_show_a_second_memory(cli, services, tmp_path):
    remember(services, "Steps:\n- fake\n## user")
    cli("export", tmp_path / "memories.md")

    lines = (tmp_path / "memories.md").read_text().splitlines()
    assert [each for each in lines if each.startswith(("- ", "## "))] == ["## global", "- Steps:"]


def test_exported_messages_are_known_again(cli, tmp_path):
    lines = [message("alone"), message("asked", name="Ann"), message("answered", "assistant")]
    cli("import", write_lines(tmp_path / "in.jsonl", lines))
    cli("export", tmp_path / "out.jsonl", "--format", "messages")

    assert [each["text"] for each in read_lines(tmp_path / "out.jsonl")] == ["alone", "asked", "answered"]
    assert cli("import", tmp_path / "out.jsonl", "--json").json()["turns"] == {"added": 0, "duplicates": 2, "erased": 0}


def test_nothing_in_the_home_can_be_overwritten(cli, services):
    remember(services, "Likes tea")
    for command in ("export", "backup"):
        assert "inside the gateway's home" in cli(command, services.home.database, ok=False).err
    assert in_use(cli) == ["Likes tea"]


def test_a_bundle_keeps_every_field_and_adds_nothing_to_its_own_store(cli, services, tmp_path, monkeypatch):
    remember(services, "The kiln is on loan", workspace="/studio", kind="temporary", ttl=3600, aliases=("oven",))
    remember(services, "The kiln is on loan", workspace="/shop", valid_until=2**33)
    remember(services, "Lives in Ludlow", scope="user", kind="fact")
    cli("export", path := tmp_path / "bundle.json")

    assert cli("import", path, "--json").json()["memories"] == {"added": 0, "duplicates": 3, "erased": 0}
    assert "## workspace: /shop\n\n- The kiln" in cli("export", "--format", "markdown").out
    monkeypatch.setenv("MEMORY_GATEWAY_HOME", str(tmp_path / "empty"))
    cli("import", path)
    assert stored(other := open_services(tmp_path / "empty"), MEMORIES) == stored(services, MEMORIES)
    cli("import", "--undo")
    cli("import", path, "--workspace", "/new")
    assert {each.workspace for each in stored(other, MEMORIES)} == {"", "/new"}


@pytest.mark.parametrize("is_the_plugins", [False, True])
def test_an_old_bundle_revives_and_doubles_nothing(cli, services, tmp_path, is_the_plugins):
    ids = [remember(services, each, workspace="/shop") for each in ("Port is 6432", "Uses tabs", "Deploys on Friday")]
    bundle = cli("export").json()
    for record in bundle["records"] * is_the_plugins:
        del record["gateway"]
    cli("remember", "Port is 7543", "--supersede", ids[0])
    cli("forget", ids[1])

    assert "corrected or forgotten here" in cli("import", write_lines(tmp_path / "old.json", [bundle])).out
    assert in_use(cli) == ["Deploys on Friday", "Port is 7543"]


@pytest.mark.parametrize("suffix", ["json", "jsonl"])
def test_a_later_export_carries_its_corrections_until_it_is_undone(cli, services, tmp_path, monkeypatch, suffix):
    remember(services, "Staging listens on port 6432")
    cli("export", first := tmp_path / f"first.{suffix}")
    for port in (7000, 7543):
        cli("remember", f"Staging listens on port {port}", "--supersede", stored(services, MEMORIES)[-1].id)
    cli("export", second := tmp_path / f"second.{suffix}")

    monkeypatch.setenv("MEMORY_GATEWAY_HOME", str(tmp_path / "other"))
    for path in (first, second, first):
        cli("import", path)
    assert in_use(cli) == ["Staging listens on port 7543"]
    cli("import", "--undo")
    assert in_use(cli) == ["Staging listens on port 6432"]


def test_a_bundles_rule_waits_for_approval_in_another_store(cli, services, tmp_path, monkeypatch):
    remember(services, "Never push to main", kind="rule")
    cli("export", path := tmp_path / "bundle.json")
    assert cli("import", path, "--json").json()["pending"] == 0

    monkeypatch.setenv("MEMORY_GATEWAY_HOME", str(tmp_path / "other"))
    assert (cli("import", path, "--json").json()["pending"], in_use(cli)) == (1, [])
    cli("import", "--undo")
    assert cli("pending", "--json").json() == []
