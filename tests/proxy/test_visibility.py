"""What was said in one place reaches only the models that it may: by recall, the profile, the tools and replay."""

import pytest

from gateway.store.tables import RECEIPTS
from tests.support.disk import files_holding
from tests.support.provider import Say, call
from tests.support.talk import DIALECTS

FACT, QUESTION = "My therapist is Dr Marsh.", "Who is my therapist?"
HOSTED = "/u/hosted/s/work"


@pytest.fixture
def upstreams(gateway, provider):
    gateway.configure(toml := f'[upstreams.hosted]\nurl = "{provider.url}"\nlocal = false\n')
    return toml


async def test_what_a_local_model_heard_and_saved_stays_local(gateway, provider, upstreams):
    provider.will(call("memory_write", content=FACT, scope="user"), "Saved.")
    await gateway.talk(tools=True).say(FACT)

    provider.will(Say(calls=[("memory_list", {}), ("memory_trace", {"query": "therapist"})]), "Unknown.")
    await gateway.talk(prefix=HOSTED, tools=True).say(QUESTION)
    assert "Marsh" not in provider.last.text
    assert any("share_local" in note for note in gateway.stored(RECEIPTS)[-1].notes)

    await gateway.talk().say("What is my therapist called?")
    assert "Marsh" in provider.last.text
    gateway.configure(upstreams + "[recall]\nshare_local = true")
    await gateway.talk(prefix=HOSTED).say("Name my therapist.")
    assert "Marsh" in provider.last.text


async def test_what_the_person_saves_goes_anywhere_even_if_a_local_model_had_it_first(gateway, provider, upstreams):
    provider.will(call("memory_write", content=FACT), "Saved.")
    await gateway.talk(tools=True).say("Hello.")
    await gateway.talk().say(f"/memory remember {FACT}")
    await gateway.talk(prefix=HOSTED).say(QUESTION)
    assert "Marsh" in provider.last.text


async def test_a_conversation_that_moves_to_a_hosted_model_is_not_replayed_local_words(gateway, provider, upstreams):
    await gateway.talk().say(FACT)
    await (local := gateway.talk()).say(QUESTION)
    assert "Marsh" in provider.last.text
    (hosted := gateway.talk(prefix=HOSTED)).history = local.history
    await hosted.say("Thank you.")
    assert "Marsh" not in provider.last.text


async def test_ollamas_cloud_models_are_hosted(gateway, provider):
    await gateway.talk().say(FACT)
    await gateway.talk(model="gpt-oss:120b-cloud").say(QUESTION)
    assert "Marsh" not in provider.last.text


async def test_a_hosted_helper_is_not_given_a_local_models_turns(gateway, provider, upstreams):
    writes = "[writes]\ncompress_with_model = true\nchar_limit = 30\n"
    gateway.configure(f'{upstreams}{writes}[helper]\nupstream = "hosted"\nmodel = "helper"')
    provider.will(
        call("memory_write", content=FACT), call("memory_write", content="My orchid is white."), "[]", "Saved."
    )
    await gateway.talk(tools=True).say("Hello.")
    assert [each.body["model"] for each in provider.seen] == ["fake"] * 4


async def test_the_demo_stays_with_the_echo(start_gateway, provider):
    gateway = await start_gateway(None)
    await gateway.talk(model="echo").say(FACT)
    assert "Marsh" in (await gateway.talk(model="echo").say(QUESTION)).text
    gateway.configure(f'[upstreams.main]\nurl = "{provider.url}"\n[recall]\nshare_local = true')
    await gateway.talk().say("What is my therapist called?")
    assert "Marsh" not in provider.last.text


@pytest.mark.parametrize("exclusion", [{"exclude": ["diary"]}, {"exclude_workspaces": ["/code/hr"]}])
async def test_a_memory_leaves_with_the_place_that_it_was_saved_in(gateway, provider, exclusion):
    gateway.policy(allow_all=True)
    provider.will(call("memory_write", content=FACT, scope="user"), "Saved.")
    await gateway.talk(prefix="/s/diary", tools=True, headers={"X-Memory-Workspace": "/code/hr"}).say(FACT)
    for lists, is_sent in ((exclusion, False), ({}, True)):
        gateway.policy(allow_all=True, **lists)
        await gateway.talk().say(QUESTION)
        assert ("Marsh" in provider.last.text) == is_sent


async def test_a_coding_agent_that_names_no_folder_may_be_in_an_excluded_one(gateway):
    gateway.policy(allow=["work"], exclude_workspaces=["/code/hr"])
    for prefix, status in (("/s/work", "off; reason=workspace-unknown"), ("/s/work/w/shop", "on")):
        talk = gateway.talk(prefix=prefix)
        talk.history.append({"role": "system", "content": "Act as an expert software developer."})
        await talk.say(FACT)
        assert talk.memory.startswith(status)


@pytest.mark.parametrize("dialect", DIALECTS)
async def test_a_secret_in_a_hidden_round_is_replayed_and_not_stored(gateway, provider, home, dialect):
    token = "ghp_" + "Ab3x" * 9
    calls = [("memory_write", {"content": f"The token is {token}"}), ("weather", {"password": "letmein"})]
    provider.will(Say(calls=calls, reasoning=True))
    talk = gateway.talk(dialect, tools=True)
    heard = await talk.say(f"Keep {token}")
    await gateway.restart()
    await talk.answer(heard)
    await talk.say("Thank you.")
    provider.assert_append_only()
    assert provider.last.text.count(token) == 2
    assert files_holding(home, token) == files_holding(home, "letmein") == []

    gateway.environ = {"MEMORY_GATEWAY_ADMIN_TOKEN": "another" * 5}
    await gateway.restart()
    await talk.say("Once more.")
    assert provider.last.text.count(token) == 1 and "$sealed" not in provider.last.text
