"""Agents' shapes through the whole gateway, and the grants that `run` asks for."""

import asyncio

import pytest

from tests.support.provider import call

FACT, QUESTION = "The Larkspur database listens on port 6543.", "Which port does the Larkspur database listen on?"
RUN = "run-" + "a" * 32
RUNS = "/api/memory/runs"


def parts(*texts, kind="text"):
    return [{"type": kind, "text": text} for text in texts]


def dsh(gateway, session="a", **log):
    headers = {"x-deepseek-harness-session-id": session}
    extra = {"dsh_session_log": {"session": {"id": session, "cwd": "/work/shop", **log}}}
    return gateway.talk("messages", prefix="", headers=headers, tools=True, **extra)


@pytest.mark.parametrize(
    ("dialect", "agent", "system", "content"),
    [
        (
            *("responses", "codex_exec/1", ""),
            parts("<environment_context><cwd>/work/shop</cwd></environment_context>", QUESTION, kind="input_text"),
        ),
        (
            *("messages", "claude-cli/2", ""),
            parts("<system-reminder>Primary working directory: /work/shop\n</system-reminder>", QUESTION),
        ),
        ("chat", "opencode/1", "<env>\n  Working directory: /work/shop\n</env>", f'"{QUESTION}"'),
        (
            *("chat", "QwenCode/1", ""),
            parts("<system-reminder>I'm currently working in the directory: /work/shop\n</system-reminder>", QUESTION),
        ),
    ],
)
async def test_a_fact_told_to_one_agent_reaches_another(gateway, provider, dialect, agent, system, content):
    gateway.policy(allow=["a", "work"])
    await dsh(gateway).say(parts(FACT, "<system-reminder>Use tabs.</system-reminder>"))
    talk = gateway.talk(dialect, headers={"User-Agent": agent})
    talk.history += [{"role": "system", "content": system}] * bool(system)
    await talk.say(content)
    assert "6543" in provider.last.block
    assert gateway.turns() == [(FACT, "Reply 1."), (QUESTION, "Reply 2.")]

    await gateway.talk(prefix="/s/work/w/elsewhere").say(QUESTION)
    assert "6543" not in provider.last.text


async def test_a_side_request_gets_no_recall_and_leaves_no_turn(gateway, provider):
    gateway.remember(FACT)
    talk = gateway.talk()
    talk.history.append({"role": "system", "content": "You are a title generator."})
    await talk.say(QUESTION)
    assert (provider.last.blocks, gateway.turns()) == ([], [])


async def test_a_subagent_recalls_by_its_parents_consent_and_stores_nothing(gateway, provider):
    gateway.policy(allow=["a"])
    await dsh(gateway).say(FACT)
    provider.will(call("memory_write", content="Pebbles number forty."), "Done.")
    await dsh(gateway, "b", parentSession="a").say(QUESTION)
    assert "6543" in provider.last.blocks[0]
    assert gateway.turns() == [(FACT, "Reply 1.")]
    assert gateway.services.owners.get().memories() == []

    stranger = dsh(gateway, "c", parentSession="someone-else")
    await stranger.say(QUESTION)
    assert stranger.memory.startswith("off")


async def lease(gateway, headers=None, status=200, **fields):
    response = await gateway.http.post(RUNS, json={"id": RUN, **fields}, headers=headers or gateway.admin)
    assert response.status == status, await response.text()
    return await response.json()


async def test_a_grant_allows_one_run_with_its_own_upstream_until_it_ends(start_gateway, provider):
    gateway = await start_gateway(None)
    granted = await lease(gateway, upstreams={"own": provider.url}, names=["trip"], root="/p", directory="/p/src")
    assert granted == {"id": RUN, "workspace": "/p", "on": True, "why": "allowed"}
    await gateway.talk(prefix=f"/u/own/s/{RUN}").say(FACT)
    [turn] = gateway.stored()
    assert (turn.sessions, turn.workspace, turn.reply) == ((RUN, "trip"), "/p", "Reply 1.")

    by_name = gateway.talk(prefix="/s/trip", model="echo")
    await by_name.say(FACT)
    assert by_name.memory == "off; reason=not-allowed"
    assert (await gateway.http.post("/u/own/s/work/v1/chat/completions", json={})).status == 404

    ended = await gateway.http.delete(RUNS, params={"id": RUN}, headers=gateway.admin)
    assert await ended.json() == {"used": True}
    assert (await gateway.http.post(f"/u/own/s/{RUN}/v1/chat/completions", json={})).status == 404
    assert (await gateway.http.delete(RUNS, params={"id": RUN}, headers=gateway.admin)).status == 404


async def test_a_grant_that_is_not_renewed_lapses(gateway):
    await lease(gateway, seconds=0.001)
    await asyncio.sleep(0.01)
    talk = gateway.talk(prefix=f"/s/{RUN}")
    await talk.say(FACT)
    assert talk.memory == "off; reason=not-allowed"
    await lease(gateway)
    await talk.say(FACT)
    assert talk.memory.startswith("on")


async def test_an_exclusion_outranks_a_grant(gateway):
    gateway.policy(exclude_workspaces=["/p/private"])
    assert not (await lease(gateway, root="/p", directory="/p/private"))["on"]
    talk = gateway.talk(prefix=f"/s/{RUN}")
    await talk.say(FACT)
    assert (talk.memory, gateway.turns()) == ("off; reason=workspace-excluded", [])


async def test_a_run_keeps_the_limits_set_for_its_provider(gateway, provider):
    gateway.configure(f'[upstreams.small]\nurl = "{provider.url}"\ntools = "never"')
    await lease(gateway, upstreams={"own": provider.url})
    await gateway.talk(prefix=f"/u/own/s/{RUN}", tools=True).say(FACT)
    assert provider.last.tool_names == ["weather"]


async def test_only_the_operator_names_an_upstream_or_touches_its_runs(gateway, provider):
    member = {"Authorization": f"Bearer {gateway.services.keyring.create('dana', 'key')[1]}"}
    await lease(gateway, {"Authorization": "Bearer wrong"}, status=401)
    await lease(gateway, member, status=403, upstreams={"own": provider.url})
    await lease(gateway)
    await lease(gateway, member, status=409)
    assert (await gateway.http.delete(RUNS, params={"id": RUN}, headers=member)).status == 404
    await lease(gateway, member, id="run-" + "b" * 32)


@pytest.mark.parametrize(
    "fields", [{"id": "work"}, {"upstreams": {"a": "file:///a"}}, {"seconds": 3600}, {"names": [" "]}, {"extra": 1}]
)
async def test_a_bad_lease_is_refused(gateway, fields):
    assert next(iter(fields)) in (await lease(gateway, status=400, **fields))["error"]
