"""Changing the policy and the settings."""

import json
from asyncio import to_thread

import pytest

from tests.api.calls import Api

COMMENTED = """\
# Mine, 请勿删除
[Recall]
MODE = "recent"  # while testing

# Reviewed by hand
[writes]
char_limit = 900
"""


async def memory_header(gateway, session, **options):
    talk = gateway.talk(prefix=f"/s/{session}", **options)
    await talk.say("Hello")
    return talk.memory


def entries(policy, name):
    return [each["entry"] for each in policy["lists"][name]]


@pytest.mark.both_engines
async def test_a_change_holds_from_the_next_request_on_every_replica(gateway, api, start_gateway, provider, store_url):
    replica = await start_gateway(provider.url)
    await memory_header(gateway, "notes")
    [seen] = (await api.get("sessions"))["sessions"]
    assert (seen["names"], seen["on"], seen["reason"]) == (["notes"], False, "not-allowed")
    assert entries(await api.post("policy", list="allow", entry="notes"), "allow") == ["work", "notes"]
    assert (await api.get("sessions"))["sessions"][0]["on"]
    await Api(replica, api.headers).get("me")  # as its own beat would, within a quarter of a second
    assert (await memory_header(replica, "notes")).startswith("on")
    await api.post("policy", list="exclude", entry="notes")
    assert await memory_header(replica, "notes") == "off; reason=excluded"
    in_file = json.loads(gateway.services.home.policy.read_text())
    assert ("notes" in in_file["allow"]) == (store_url is None)


async def test_a_change_that_would_switch_other_sessions_is_refused(gateway, api, other):
    gateway.policy(allow=["work"], allow_all=True)
    assert "every session on" in (await api.post("policy", 400, list="allow", entry="work", present=False))["error"]
    gateway.policy(allow_all=True)
    for caller in (api, other):
        assert "others off" in (await caller.post("policy", 400, list="allow", entry="work"))["error"]
    assert json.loads(gateway.services.home.policy.read_text()) == {"allow_all": True}


async def test_an_owners_last_allow_entry_cannot_hand_back_to_the_file(gateway, other):
    gateway.policy(allow=["work", "notes"])
    await other.post("policy", list="allow", entry="work", present=False)
    assert "Exclude" in (await other.post("policy", 400, list="allow", entry="notes", present=False))["error"]
    key = other.headers["Authorization"].split()[1]
    assert (await memory_header(gateway, "notes", key=key)).startswith("on")
    assert await memory_header(gateway, "work", key=key) == "off; reason=not-allowed"


async def test_an_owner_is_not_shown_the_names_that_the_operator_allows(gateway, other):
    gateway.policy(allow=["divorce"])
    for policy, own in (
        (await other.get("policy"), []),
        (await other.post("policy", list="allow", entry="notes"), ["notes"]),
    ):
        assert (entries(policy, "allow"), policy["unlisted"]) == (own, True)


async def test_a_client_key_changes_only_its_own_lists(gateway, api, other):
    gateway.policy(allow=["work"], exclude=["private"])
    before, key = gateway.services.home.policy.read_bytes(), other.headers["Authorization"].split()[1]
    for name in ("notes", "private"):
        await other.post("policy", list="allow", entry=name)
    await other.post("policy", 400, list="exclude", entry="private", present=False)
    assert (await memory_header(gateway, "notes", key=key)).startswith("on")
    assert await memory_header(gateway, "private", key=key) == "off; reason=excluded"
    assert gateway.services.home.policy.read_bytes() == before
    assert entries(await api.get("policy"), "allow") == ["work"]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
async def test_saving_keeps_comments_spelling_and_line_ends(gateway, api, newline):
    path = gateway.services.home.config
    path.write_bytes(COMMENTED.replace("\n", newline).encode())
    saved = await api.post("config", recall={"mode": "off"}, writes={"char_limit": None}, tools={"max_rounds": 3})
    assert (saved["recall"]["mode"], saved["writes"]["char_limit"], saved["tools"]["max_rounds"]) == ("off", 0, 3)
    expected = COMMENTED.replace("recent", "off").replace("char_limit = 900\n", "\n[tools]\nmax_rounds = 3\n")
    assert path.read_bytes() == expected.replace("\n", newline).encode()


@pytest.mark.parametrize("text", ["", 'recall.mode = "full"\n', 'recall = { mode = "full" }\n'])
async def test_a_saved_setting_applies_to_the_next_request(gateway, api, provider, text):
    gateway.configure(text)
    gateway.remember("Lunch is at noon", tags=("food",))
    await api.post("config", recall={"mode": "recent", "tags": ["food"]}, store={"max_receipts": 5})
    await gateway.talk().say("Hello")
    assert "Lunch is at noon" in provider.last.block


async def test_a_bad_value_or_a_broken_file_changes_nothing(gateway, api):
    path = gateway.services.home.config
    path.write_bytes(COMMENTED.encode())
    for recall in ({"mode": "loud"}, {"moode": "off"}, {"tags": [None]}, {"tags": ["\ud83d"]}):
        assert (await api.post("config", 422, writes={"approval": True}, recall=recall))["error"]
    await api.post("config", 400, upstreams={"mine": {"url": "http://127.0.0.1:1"}})
    await api.post("config", 400, store={"key_file": "elsewhere"})
    assert path.read_bytes() == COMMENTED.encode()
    gateway.configure("[recall")
    assert "left as it is" in (await api.post("config", 409, recall={"mode": "off"}))["error"]
    assert path.read_text() == "[recall"
    assert "config.toml is broken" in (await api.get("me"))["problems"][0]


async def test_the_plugins_settings_route(gateway, api):
    saved = await api.post("settings", injectContext=True, charLimit=500, requireApprovalForWrite=True, unknown=1)
    assert saved == await api.get("settings")
    assert saved == {
        "autoSummarize": False,
        "compressWithLLM": False,
        "injectContext": "recent",
        "injectTags": [],
        "requireApprovalForWrite": True,
        "charLimit": 500,
    }
    assert gateway.services.settings.current().writes.approval
    await api.post("settings", 400, unknown=1)
    await api.post("settings", 422, charLimit=-1)


async def test_the_operators_click_reaches_no_other_owner(gateway, api, other, cli):
    before, key = gateway.services.home.policy.read_bytes(), other.headers["Authorization"].split()[1]
    await api.post("policy", list="exclude", entry="work")
    await api.post("policy", list="allow", entry="notes")
    assert (await memory_header(gateway, "work", key=key)).startswith("on")
    assert await memory_header(gateway, "notes", key=key) == "off; reason=not-allowed"
    assert gateway.services.home.policy.read_bytes() == before
    assert "--owner default" in (await to_thread(cli, "allow", "blog")).out


async def test_an_entry_that_the_operator_has_since_removed_stays_unseen(gateway, other):
    gateway.policy(allow=["divorce"])
    await other.post("policy", list="allow", entry="notes")
    gateway.policy(allow=["notes"])
    assert entries(await other.get("policy"), "allow") == ["notes"]


async def test_a_session_shows_what_its_latest_request_got_and_the_entry_behind_that(gateway, api, other):
    async def shown(caller=api):
        seen = (await caller.get("sessions"))["sessions"][0]
        return seen["reason"], seen["entry"]

    gateway.policy(allow=["*"], exclude=["x", "priv*"], exclude_workspaces=["/hr"])
    own, others = gateway.services.keyring.create("default", "key")[1], other.headers["Authorization"].split()[1]
    for reason, entry, headers in (
        ("workspace-excluded", "/hr", {"X-Memory-Workspace": "/hr/pay"}),
        ("allowed", "", {}),
        ("workspace-unknown", "", {"User-Agent": "opencode/1.0"}),
        ("allowed", "", {"X-Memory-Workspace": "/shop"}),
    ):
        got = await memory_header(gateway, "work", key=own, headers=headers)
        assert got.startswith("on" if reason == "allowed" else f"off; reason={reason}")
        assert await shown() == (reason, entry)
    gateway.configure('[recall]\nmode = "off"\n')
    assert "recall is set to nothing" in (await api.get("sessions"))["sessions"][0]["why"]
    for key in (own, others):
        await memory_header(gateway, "private", key=key)
    assert [await shown(), await shown(other)] == [("excluded", "priv*"), ("excluded", "")]


async def test_saving_leaves_comments_with_what_they_are_about(gateway, api):
    text = '[recall]\ntags = [\n  "a", # why a\n  "b",\n  "c", # why c\n]\n\n# About writes\n[writes]\n'
    gateway.configure(text)
    await api.post("config", recall={"tags": ["a", "c", "d"], "learn": False})
    expected = text.replace('  "b",\n', "").replace("c\n]\n", 'c\n  "d",\n]\nlearn = false\n')
    assert gateway.services.home.config.read_text() == expected
    for tags in (["d", "a"], [], ["x", "y"]):
        assert (await api.post("config", recall={"tags": tags}))["recall"]["tags"] == tags
