import json
import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.both_engines


async def test_the_commands(gateway, provider):
    gateway.configure("[writes]\napproval = true")  # the person's own command needs none
    gateway.remember("The kayak in the other project is blue", workspace="other")
    chat = gateway.talk()

    async def run(words):
        return (await chat.say(words)).text

    id = re.search(r"m_\w+", await run("/memory remember The kayak is\nin the garage"))[0]
    assert await run("/memory remember The kayak is\nin the garage") == f"Already remembered as {id}."
    for command in ("list", "LIST global", "search kayak", f"get {id[:8]}"):
        assert re.fullmatch(rf"- \[{id}, .*\] The kayak is ⏎ in the garage", await run(f"/memory {command}"))
    await run("Where is the kayak?")
    assert re.search(rf"Recalled:\n- {id} .*\n.*on kayak", await run("/memory why"))
    assert "restore" in await run(f"/memory forget {id}")
    assert (await run("/memory list")).startswith("No memory has been saved here.")
    for command in ("", " help", " lst", " get", " serach red kayak", " wipe m_1", " add My kayak is red"):
        assert "/memory search WORDS" in await run(f"/memory{command}")
    assert "No memory or turn" in await run("/memory get m_none")
    assert len(provider.seen) == 1


async def test_export_writes_a_file_unless_the_store_is_shared(gateway, store_url):
    gateway.remember("The kayak is in the garage")
    text = (await gateway.talk().say("::memory export")).text
    if store_url:
        assert "writes no readable file" in text
    else:
        assert (
            json.loads(Path(text.partition(" to ")[2]).read_text())["records"][0]["content"]
            == "The kayak is in the garage"
        )


@pytest.mark.parametrize(
    "words",
    [
        "/memory is a route in my app",
        "Try /memory list",
        "/memorylist",
        "/memory list\nThen fix it",
        "/memory help me fix it",
    ],
)
async def test_prose_goes_to_the_model(gateway, words):
    assert (await gateway.talk().say(words)).text == "Reply 1."


async def test_words_beside_a_command_go_to_the_model_and_the_archive_with_the_next(gateway, provider):
    chat = gateway.talk()
    await chat.say([{"type": "text", "text": text} for text in ("Rename the /memory route.", "/memory")])
    await chat.say("/memory list")
    await chat.say("Go on.")
    await chat.say("Thanks.")
    assert provider.last.history[0]["content"] == [{"type": "text", "text": "Rename the /memory route."}]
    assert [words for words, _ in gateway.turns()] == ["Rename the /memory route.\n\nGo on.", "Thanks."]


async def test_an_off_session_has_no_commands(gateway):
    assert (await gateway.talk(prefix="/s/other").say("/memory list")).text == "Reply 1."
