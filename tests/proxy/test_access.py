"""The policy's truth table. Off means the client's exact bytes, and nothing stored."""

import json

import pytest

from gateway.store.tables import RECEIPTS, REPLAY_RECORDS
from tests.support.gateways import everything_stored
from tests.support.provider import call

pytestmark = pytest.mark.both_engines

SYSTEM = {"role": "system", "content": "Current working directory: /code/secret/api"}
ALL = {"allow_all": True}
# The policy file, the URL's prefix, headers, body fields, and the X-Memory status.
TABLE = [
    (None, "/s/work", {}, {}, "off; reason=no-policy"),
    ("{not json", "/s/work", {}, {}, "off; reason=policy-broken"),
    ("[]", "/s/work", {}, {}, "off; reason=policy-broken"),
    ({"allow": "work"}, "/s/work", {}, {}, "off; reason=policy-broken"),
    ({**ALL, "exlude": ["x"]}, "/s/work", {}, {}, "off; reason=policy-broken"),
    ({}, "/s/work", {}, {}, "off; reason=not-allowed"),
    (ALL, "", {}, {}, "off; reason=no-session"),
    ({"allow": ["*"]}, "", {}, {}, "off; reason=no-session"),
    (ALL, "/s/any", {}, {}, "on"),
    ({"allow_all": "true"}, "/s/any", {}, {}, "off; reason=not-allowed"),
    ({"allow_all": 1}, "/s/any", {}, {}, "off; reason=not-allowed"),
    ({"allow": ["work"]}, "/s/work", {}, {}, "on"),
    ({"allow": ["work"]}, "/s/workshop", {}, {}, "off; reason=not-allowed"),
    ({"allow": ["work"], **ALL}, "/s/other", {}, {}, "off; reason=not-allowed"),
    ({"allow": ["notes-*"]}, "/s/notes-1", {}, {}, "on"),
    ({"allow": ["工作"]}, "/s/%E5%B7%A5%E4%BD%9C", {}, {}, "on"),
    ({"allow": ["work"]}, "", {"X-Memory-Session": "work"}, {}, "on"),
    ({"allow": ["id-1"]}, "/s/other", {"x-session-id": "id-1"}, {}, "on"),
    ({"allow": ["id-1"]}, "", {}, {"prompt_cache_key": "id-1"}, "on"),
    ({"allow": ["id-1"]}, "", {"x-session-id": "child", "x-parent-session-id": "id-1"}, {}, "on"),
    ({"allow": ["work"], "exclude": ["work"]}, "/s/work", {}, {}, "off; reason=excluded"),
    ({"allow": ["work", "a.c"]}, "/s/workshop", {"X-Memory-Session": "abc"}, {}, "off; reason=not-allowed"),
    ({**ALL, "exclude": ["b", "draft[1]"]}, "/s/a", {"X-Memory-Session": "Draft[1]"}, {}, "off; reason=excluded"),
    ({**ALL, "exclude": ["Priv*"]}, "/s/private", {}, {}, "off; reason=excluded"),
    ({"allow": ["work"], "exclude": ["id-1"]}, "/s/work", {"x-session-id": "id-1"}, {}, "off; reason=excluded"),
    ({"allow": ["work"], "exclude": ["id-1"]}, "/s/work", {}, {"prompt_cache_key": "id-1"}, "off; reason=excluded"),
    ({**ALL, "exclude": ["id-1"]}, "/s/a", {"x-parent-session-id": "id-1"}, {}, "off; reason=excluded"),
    ({**ALL, "exclude_workspaces": ["hr"]}, "/s/a/w/hr", {}, {}, "off; reason=workspace-excluded"),
    ({**ALL, "exclude_workspaces": ["hr"]}, "/s/a", {"X-Memory-Workspace": "hr"}, {}, "off; reason=workspace-excluded"),
    ({**ALL, "exclude_workspaces": ["/code/secret/"]}, "/s/a", {}, {}, "off; reason=workspace-excluded"),
    ({**ALL, "exclude_workspaces": ["/code/secret"]}, "/s/a/w/b", {}, {}, "off; reason=workspace-excluded"),
    ({**ALL, "exclude_workspaces": ["/code/sec"]}, "/s/a", {}, {}, "on"),
    (ALL, "/s/a", {"X-Memory": "on"}, {}, "on"),
    (ALL, "/s/a", {"X-Memory": "off"}, {}, "off; reason=header"),
    (ALL, "/s/a", {"X-Memory": "yes"}, {}, "off; reason=header"),
    ({}, "/s/a", {"X-Memory": "on"}, {}, "off; reason=not-allowed"),
    ({}, "/s/a", {"X-Memory": "read"}, {}, "off; reason=not-allowed"),
    ({"read_only": ["a"]}, "/s/a", {}, {}, "off; reason=not-allowed"),
    ({"会话白名单": ["work"], "排除会话": [], "启用全部会话": False}, "/s/work", {}, {}, "on"),
    ({"启用全部会话": True}, "/s/a", {}, {}, "on"),
    ({"allow": ["a"], "会话白名单": ["b"]}, "/s/b", {}, {}, "on"),
    ({**ALL, "排除会话": ["a"], "exclude": ["b"]}, "/s/a", {}, {}, "off; reason=excluded"),
    ('{"allow_all": true, "exclude": ["a"], "exclude": []}', "/s/a", {}, {}, "off; reason=excluded"),
]


@pytest.mark.parametrize(("policy", "prefix", "headers", "fields", "status"), TABLE)
async def test_truth_table(gateway, provider, home, policy, prefix, headers, fields, status):
    gateway.remember("The kayak is in the garage")
    (home / "sessions.json").unlink()
    if policy is not None:
        (home / "sessions.json").write_text(policy if isinstance(policy, str) else json.dumps(policy))
    tools = [{"type": "function", "function": {"name": "weather"}}]
    body = {"messages": [SYSTEM, {"role": "user", "content": "Where is the kayak?"}], "tools": tools, **fields}
    raw = json.dumps(body, indent=3).encode()
    before = everything_stored(gateway.services)

    response = await gateway.http.post(f"{prefix}/v1/chat/completions", data=raw, headers=headers)

    assert response.status == 200
    if status == "on":
        assert response.headers["X-Memory"].startswith("on; recalled=1; receipt=r_")
        assert "garage" in provider.last.block
    else:
        assert (response.headers["X-Memory"], provider.last.raw) == (status, raw)
        assert everything_stored(gateway.services) == before


@pytest.mark.parametrize(("policy", "headers"), [({"read_only": ["wo*"]}, {}), ({}, {"X-Memory": "Read"})])
async def test_a_read_only_session_recalls_but_stores_no_turn_or_memory(gateway, provider, policy, headers):
    gateway.remember("The kayak is in the garage")
    gateway.policy(allow=["work"], **policy)
    provider.will(call("memory_write", content="A private thought"))
    await gateway.talk(tools=True, headers=headers).say("Where is the kayak?")
    assert "garage" in provider.last.block
    assert "not change memories" in provider.last.results[0]["error"]
    stored = everything_stored(gateway.services)
    assert (stored["turns"], len(stored["memories"]), stored["candidates"][-1].text) == ([], 1, "")


async def test_an_exclusion_reaches_every_descendant_that_was_seen(gateway):
    gateway.policy(allow_all=True, exclude=["grandparent"])
    await gateway.talk(prefix="", headers={"x-session-id": "parent", "x-parent-session-id": "grandparent"}).say("Hi")
    child = gateway.talk(prefix="", headers={"x-session-id": "child", "x-parent-session-id": "parent"})
    await child.say("Hi")
    assert child.memory == "off; reason=excluded"


async def test_excluding_a_session_takes_its_turns_out_of_recall_trace_and_consolidation(gateway, provider):
    gateway.policy(allow_all=True)
    await gateway.talk(prefix="/s/diary").say("My cat is called Pepper")
    for excluded in (["diary"], []):
        gateway.policy(allow_all=True, exclude=excluded)
        provider.will(call("memory_trace", query="pepper"), call("memory_consolidate"), "Done.")
        await gateway.talk(tools=True).say("What is my cat called?")
        seen = [provider.last.block, *map(str, provider.last.results)]
        assert ["Pepper" in each for each in seen] == [not excluded] * 3


async def test_an_exclusion_during_a_reply_stops_its_tools_and_its_archiving(gateway, provider):
    def exclude(seen):
        gateway.policy(allow=["work"], exclude=["work"])
        return call("memory_write", content="A private thought")

    provider.will(exclude)
    await gateway.talk(tools=True).say("Something private")
    assert "Memory is off" in provider.last.results[0]["error"]
    assert gateway.turns() == gateway.stored(REPLAY_RECORDS) == gateway.stored(RECEIPTS) == []


async def test_a_request_sees_its_own_workspace_and_having_none_is_one(gateway, provider):
    gateway.remember("The kayak colour is orange", workspace="boats")
    await gateway.talk(prefix="/s/work/w/boats").say("The kayak paddle is carbon")
    await gateway.talk().say("The kayak trailer is rusty")

    async def seen_from(prefix):
        await gateway.talk(prefix=f"/s/work{prefix}", headers={"X-Memory": "read"}).say("Tell me about the kayak")
        return {word for word in ("orange", "carbon", "rusty") if word in provider.last.block}

    assert [await seen_from(each) for each in ("/w/boats", "/w/cars", "")] == [{"orange", "carbon"}, set(), {"rusty"}]
    gateway.configure('[recall]\nturns = "all"')
    assert await seen_from("/w/cars") == {"carbon", "rusty"}
