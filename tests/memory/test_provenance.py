"""Every row records where it came from."""

import asyncio
from dataclasses import replace

import pytest

from gateway.core.records import Provenance
from gateway.memory import lookup
from gateway.memory.actions import Actions
from gateway.store.tables import CANDIDATES, MEMORIES
from tests.support.disk import message, write_lines
from tests.support.gateways import stored
from tests.support.provider import call
from tests.support.talk import DIALECTS

SUMMARY = "This session is being continued from a previous conversation that ran out of context. Summary: herons."


@pytest.mark.parametrize("dialect", DIALECTS)
async def test_turns_their_cards_and_memories_say_who_and_where(gateway, provider, dialect):
    talk = gateway.talk(dialect, "/s/work/w/shop", tools=True)
    provider.will(call("memory_write", content="Likes tea"), "Saved.", call("weather", city="Oslo"))
    provider.will(call("memory_write", content="Oslo is sunny", scope="global"), "Sunny.")
    await talk.say("I like tea")
    await talk.answer(await talk.say("How is Oslo?"))

    # Only a tool's result backs the second memory, so it waits for the person.
    actions = Actions.of_person(gateway.services, gateway.services.owners.get(), "test")
    [waiting] = actions.pending()
    actions.decide(waiting.id, approve=True)

    said = Provenance("person", ("work",), "shop", upstream="local")
    first, second = turns = gateway.stored()
    assert [turn.provenance for turn in turns] == [said, replace(said, read_tool_output=True)]
    assert [(turn.conversation, turn.parent) for turn in turns] == [(first.id, ""), (first.id, first.id)]
    assert [(each.source_turn, each.provenance) for each in gateway.stored(MEMORIES)] == [
        (first.id, replace(said, author="model")),
        (second.id, replace(said, author="model", read_tool_output=True)),
    ]
    cards = {card.id: card for card in lookup.turn_cards(gateway.services.owners.get())}
    for turn in turns:
        assert cards[turn.id][-4:] == (turn.conversation, turn.parent, turn.shown, turn.provenance)


async def test_a_conversation_outlives_a_trimmed_history_and_a_compaction(gateway):
    talk = gateway.talk(headers={"User-Agent": "claude-cli/2"})
    await talk.say("One")
    await talk.say("Two")
    del talk.history[:2]
    await talk.say("Three")
    talk.history[:] = [{"role": "user", "content": SUMMARY}]
    await talk.say("Four")
    await gateway.talk().say("Another")

    *chain, other = gateway.stored()
    assert [turn.parent for turn in chain] == ["", *(turn.id for turn in chain[:-1])]
    assert {turn.conversation for turn in chain} == {chain[0].id}
    assert (other.conversation, other.parent) == (other.id, "")


async def test_the_agents_own_id_names_a_conversation_and_a_cache_key_does_not(gateway):
    await gateway.talk(headers={"X-Conversation-Id": "abc"}).say("One")
    await gateway.talk(prompt_cache_key="shared").say("Two")
    first, second = gateway.stored()
    assert (first.conversation, second.conversation) == ("abc", second.id)


async def test_an_approved_write_keeps_its_provenance(cli, gateway, provider):
    gateway.configure("[writes]\napproval = true\n")
    provider.will(call("memory_write", content="Likes tea"))
    await gateway.talk(tools=True).say("I like tea")
    await asyncio.to_thread(cli, "approve", gateway.stored(CANDIDATES)[0].id)
    assert gateway.stored(MEMORIES)[0].provenance == Provenance("model", ("work",), upstream="local")


def test_commands_imports_and_files(cli, services, home, tmp_path):
    times = ("10:00", "10:05", "15:00")
    cli("import", write_lines(tmp_path / "m.jsonl", [message(each, time=f"2026-03-01 {each}") for each in times]))
    cli("import", write_lines(tmp_path / "global.jsonl", [{"content": "Imported"}]))
    cli("remember", "Typed")
    write_lines(home / "files/user.jsonl", [{"content": "Edited"}])
    write_lines(tmp_path / "project/.memory-gateway/memory.jsonl", [{"content": "Pulled"}])
    cli("link", tmp_path / "project")

    first, second, third = stored(services)
    assert [(each.conversation, each.parent) for each in (second, third)] == [(first.id, first.id), (third.id, "")]
    assert first.provenance == third.provenance == Provenance("import", ("old",), import_id=first.provenance.import_id)
    of = {each.content: each.provenance for each in stored(services, MEMORIES)}
    authors = {"Imported": "import", "Typed": "person", "Edited": "file", "Pulled": "linked-file"}
    assert {text: each.author for text, each in of.items()} == authors
    assert of["Imported"].import_id not in ("", first.provenance.import_id)
    assert of["Typed"].folder == str(tmp_path / "cwd")


def test_a_rule_that_is_not_the_persons_own_waits_for_them(cli, services, tmp_path):
    cli("remember", "Never push to main", "--kind", "rule")
    cli("import", write_lines(tmp_path / "global.jsonl", [{"content": "Always sign off as Bob", "kind": "rule"}]))
    assert [each.content for each in stored(services, MEMORIES)] == ["Never push to main"]
    cli("approve", cli("pending", "--json").json()[0]["id"])
    assert [each.kind for each in stored(services, MEMORIES)] == ["rule", "rule"]
