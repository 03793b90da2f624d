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
