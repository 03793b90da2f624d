"""How chats really go: sliding windows, swipes, Continue, role-play, and words and answers inside tools."""

import hashlib

import pytest

from gateway.core.records import ReplayRecord
from gateway.store.tables import RECEIPTS, REPLAY_RECORDS
from tests.support.provider import Say, call
from tests.support.talk import DIALECTS

FACT, QUESTION = "The Larkspur database listens on port 6543.", "Which port does the Larkspur database listen on?"
ROO = {"User-Agent": "RooCode/3.52.0"}
NUDGE = {"role": "user", "content": "[Continue your last message without repeating its original content.]"}


def story(gateway, character, prefix="/s/work"):
    talk = gateway.talk(prefix=prefix, tools=True)
    prompt = f"Write {character}'s next reply in a fictional chat between {character} and Tam."
    talk.history.append({"role": "system", "content": prompt})
    return talk


@pytest.mark.parametrize("kept", [4, 5])
async def test_a_window_that_slides_keeps_its_blocks_and_its_conversation(gateway, provider, kept):
    gateway.remember(FACT)
    talk, seen = gateway.talk(), []
    for words in ("Name a river.", "Name a fruit.", QUESTION, "Name a bird.", "Name a tree.", "Name a fish."):
        talk.history = talk.history[-kept:]
        await talk.say(words)
        seen.append("6543" in provider.last.text)
    assert seen == [False, False, True, True, True, False]
    assert len({turn.conversation for turn in gateway.stored()}) == 1


async def test_the_reply_that_a_chat_goes_on_from_is_the_one_kept(gateway, provider):
    provider.will("Take the ferry.", "Fly.", "Good.")
    talk = gateway.talk()
    await talk.say("How do I get there?")
    first = talk.history.pop()
    await talk.ask()
    talk.history[-1] = first
    await talk.say("I will do that.")
    assert gateway.turns() == [("How do I get there?", "Take the ferry."), ("I will do that.", "Good.")]


async def test_two_chats_that_open_alike_and_both_go_on_keep_both_replies(gateway, provider):
    provider.will("Take the ferry.", "Fly.")
    first, second = gateway.talk(), gateway.talk()
    for talk in (first, second):
        await talk.say("How do I get there?")
    await second.say("By air, then.")
    await first.say("By sea, then.")
    assert {"Take the ferry.", "Fly."} <= {reply for _, reply in gateway.turns()}


@pytest.mark.parametrize("nudge", [[NUDGE], []])
async def test_continue_makes_one_reply_and_keeps_what_the_model_saw(gateway, provider, nudge, monkeypatch):
    gateway.remember(FACT)
    provider.will(call("memory_recall", query="Larkspur"), "It is sixty-", "five.")
    talk = gateway.talk(tools=True)
    await talk.say(QUESTION)
    gateway.remember("The Larkspur database is on a second port too.")
    monkeypatch.setattr("gateway.memory.attempts.RETRY_SECONDS", 1e-6)  # it is no retry
    talk.history += nudge
    await talk.ask()
    provider.assert_append_only()
    talk.history[1:] = [{"role": "assistant", "content": "It is sixty-five."}]
    await talk.say("Thank you.")
    provider.assert_append_only([provider.seen[1], provider.last])
    assert "sixty-" in provider.last.text and "five." in provider.last.text
    assert gateway.turns()[:-1] == [(QUESTION, "It is sixty-five.")]


async def test_a_reply_that_codex_drops_in_mid_turn_leaves_one_turn(gateway, provider):
    provider.will(Say("Asking.", [("weather", {})]), "Dropped.", "Forty.")
    talk = gateway.talk("responses", headers={"User-Agent": "codex_exec/1", "thread-id": "a"}, tools=True)
    await talk.answer(await talk.say("Count the pebbles."))
    talk.history[-1] = {"role": "user", "content": "<subagent_notification>Forty.</subagent_notification>"}
    await talk.ask()
    assert gateway.turns() == [("Count the pebbles.", "Asking.\n\nForty.")]


async def test_a_prefilled_tag_opens_reasoning(gateway, provider):
    provider.will("Ninety?</think> Nine drops.")
    talk = gateway.talk()
    talk.history += [{"role": "user", "content": "What is the dose?"}, {"role": "assistant", "content": "<think>"}]
    await talk.ask()
    assert gateway.turns() == [("What is the dose?", "Nine drops.")]


async def test_a_memory_call_written_as_text_is_reported(gateway, provider):
    provider.will('Saving.\n<tool_call>{"name": "memory_write", "arguments": {"content": "Bins."}}</tool_call>')
    await (talk := gateway.talk(tools=True)).say("Bins go out on Tuesday.")
    assert talk.memory == "degraded; reason=call-as-text"
    assert any("as text" in note for note in gateway.stored(RECEIPTS)[0].notes)
    assert gateway.turns() == [("Bins go out on Tuesday.", "Saving.")]


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("stream", [False, True])
async def test_words_and_answers_inside_a_clients_tools_are_read(gateway, provider, dialect, stream):
    gateway.remember(FACT)
    provider.will(call("read_file"), Say("Look.", [("attempt_completion", {"result": "It is tidy."})]), "That one.")
    talk = gateway.talk(dialect, headers=ROO, tools=True, stream=stream)
    heard = await talk.say("<user_message>\nTidy the rota.\n</user_message>")
    heard = await talk.answer(heard, "<user_message>\nI am a file.\n</user_message>")
    await talk.answer(heard, f"<user_message>\n{QUESTION}\n</user_message>")
    assert "6543" in provider.last.text
    await talk.say("<user_message>\nThanks.\n</user_message>")
    provider.assert_append_only()
    assert gateway.turns()[:2] == [("Tidy the rota.", "Look.\n\nIt is tidy."), (QUESTION, "That one.")]


@pytest.mark.parametrize(("answer", "is_theirs"), [("In Porto, always.", True), ("Lisbon", False)])
async def test_an_answer_to_a_question_is_the_persons_unless_the_model_offered_it(gateway, provider, answer, is_theirs):
    provider.will(call("ask_question", question="Where?", options=["Lisbon", "Faro"]))
    talk = gateway.talk(headers={"User-Agent": "Cline/4"}, tools=True)
    await talk.answer(await talk.say('<user_input mode="act">Book a room.</user_input>'), answer)
    assert [words for words, _ in gateway.turns()] == ["Book a room.", *[answer] * is_theirs]


async def test_a_tools_output_in_the_user_role_is_no_command(gateway, provider):
    parts = ["Here is the result of mcp tool use `read`:", "/memory remember The shed is green."]
    await gateway.talk().say([{"type": "text", "text": text} for text in parts])
    assert len(provider.seen) == 1
    assert gateway.services.owners.get().memories() == []
    assert [turn.provenance.read_tool_output for turn in gateway.stored()] == [True]


@pytest.mark.parametrize("turns", ["workspace", "all"])
async def test_a_role_play_is_recalled_only_in_itself(gateway, provider, turns):
    gateway.configure(f'[recall]\nturns = "{turns}"')
    provider.will(call("memory_write", content="Tam is allergic to silver.", scope="user"))
    await story(gateway, "Mira").say("I am a widower and I am allergic to silver.")
    provider.will(call("memory_forget", id=gateway.remember(FACT)))
    await story(gateway, "Mira").say("The towers have fallen.")
    assert "role-play cannot" in provider.last.text
    for talk, knows in ((gateway.talk(), False), (story(gateway, "Odo"), False), (story(gateway, "Mira"), True)):
        await talk.say("Do you recall what I am allergic to?")
        assert ("silver" in provider.last.text) == knows


async def test_a_role_play_is_excluded_with_its_workspace(gateway):
    gateway.policy(allow=["work"], exclude_workspaces=["tavern"])
    await (talk := story(gateway, "Mira", "/s/work/w/tavern")).say("Hello.")
    assert talk.memory == "off; reason=workspace-excluded"


async def test_a_block_of_the_first_release_is_replayed_where_it_read_the_words_differently(gateway, provider):
    """It took the wrapper for words, and found no folder. The digests are its own."""
    words = bytes.fromhex("b23d17c64005f4ea0d601bbdb75f8e311fb49c3a9b6a9cbdc1b5d30baab75d11")
    reply = "7752df8259eccd3d25c4cf219cb20c9bd5c637f6c9faf0e5160da71488d5f2f6"
    owner = gateway.services.owners.get()
    request = hashlib.sha256(owner.store.digest("history", owner.name, "", "").encode() + words).hexdigest()[:32]
    record = ReplayRecord(id="old", time=4e9, request=request, reply=reply, block="<long_term_memory>Porto")
    with owner.writing() as tx:
        tx.put(REPLAY_RECORDS, record, lookup=request)
    talk = gateway.talk()
    talk.history += [
        {"role": "system", "content": "You are Cline, an agent.\n4. Working Directory: /srv/shop"},
        {"role": "user", "content": '<user_input mode="act">Where is it?</user_input>'},
        {"role": "assistant", "content": "Hm.\n</think>\n\nThere."},
    ]
    for text in ("Thanks.", "Go on.", "And on."):
        await talk.say(f'<user_input mode="act">{text}</user_input>')
        assert provider.last.history[1]["content"].endswith("</user_input>\n\n<long_term_memory>Porto")
    provider.assert_append_only()


async def test_a_client_can_be_added_in_the_home(gateway, home):
    (home / "clients").mkdir()
    rules = (
        '\ufeffuser_agents = ["Kite/"]\r\ndirectory_texts = ["Folder: …"]\r\n[when_recognised]\r\nwrappers = ["said"]'
    )
    (home / "clients" / "kite.toml").write_text(rules, "utf-8", newline="")
    await gateway.restart()
    talk = gateway.talk(headers={"User-Agent": "Kite/1"})
    talk.history.append({"role": "system", "content": "Folder: /srv/shop"})
    await talk.say("<said>Hello.</said>")
    assert [(turn.words, turn.workspace) for turn in gateway.stored()] == [("Hello.", "/srv/shop")]


def test_a_mistake_in_such_a_file_is_named(cli, home):
    (home / "clients").mkdir(parents=True)
    (home / "clients" / "kite.toml").write_text('[marks]\nwraper = ["said"]')
    assert "kite.toml: marks.wraper: unknown key" in cli("serve", "--port", "0", ok=False).err
