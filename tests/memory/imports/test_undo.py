import asyncio

import pytest

from gateway.store.tables import MEMORIES
from tests.support.disk import files_holding, in_use, message, write_lines
from tests.support.gateways import remember, stored


@pytest.fixture
def messages(tmp_path):
    return write_lines(
        tmp_path / "m.jsonl", [message("The Zorblax hives stand in Ludlow."), message("Nice.", "assistant")]
    )


@pytest.mark.every_store
def test_imports_are_taken_back_newest_first_and_can_be_made_again(cli, services, home, tmp_path, messages):
    remember(services, "Likes tea")
    records = write_lines(tmp_path / "r.jsonl", [{"content": "The Quenby kiln is on loan"}])
    for path in (messages, records, messages):  # the last adds nothing, and so is no import
        cli("import", path)

    assert cli("import", "--undo", "--dry-run", "--json").json()["memories"] == 1
    cli("import", "--undo")
    assert (in_use(cli), len(stored(services))) == (["Likes tea"], 1)
    cli("import", "--undo")
    assert "no import" in cli("import", "--undo", ok=False).err
    assert stored(services) == []
    assert [
        each for text in ("Zorblax", "Quenby") for each in files_holding(home, text) if each.endswith((".md", ".jsonl"))
    ] == []

    assert cli("import", messages, "--json").json()["turns"]["added"] == 1
    assert cli("import", records, "--json").json()["memories"]["added"] == 1


def test_a_second_import_gives_a_workspace_only_to_turns_that_had_none(cli, services, messages):
    cli("import", messages)
    for name in ("wrong", "ignored"):
        cli("import", messages, "--workspace", name)
        assert [each.workspace for each in stored(services)] == ["wrong"]

    cli("import", "--undo")
    cli("import", messages, "--workspace", "right")

    assert [(each.workspace, each.provenance.workspace) for each in stored(services)] == [("right", "right")]


def test_a_correction_made_since_stays_and_holds_against_the_next_import(cli, services, tmp_path):
    cli("import", records := write_lines(tmp_path / "r.jsonl", [{"content": "Staging is on port 6432"}]))
    cli("remember", "Staging is on port 7543", "--supersede", stored(services, MEMORIES)[0].id)

    cli("import", "--undo")
    cli("import", records)

    assert in_use(cli) == ["Staging is on port 7543"]


async def test_a_running_gateway_stops_recalling_it(cli, gateway, provider, messages):
    for arguments, is_recalled in (([messages], True), (["--undo"], False)):
        await asyncio.to_thread(cli, "import", *arguments)
        await gateway.talk(headers={"X-Memory": "read"}).say("Where do the Zorblax hives stand?")
        assert ("Ludlow" in provider.last.block) == is_recalled
