"""Who may call without a key, and which of a chat server's users and chats get memory."""

import asyncio
import json
import os
import socket
import subprocess
import sys

import pytest

from gateway.proxy import callers
from tests.support.gateways import everything_stored

CHAT = "/s/work/v1/chat/completions"
SEARCH = {"model": "m", "messages": [{"role": "user", "content": "/memory search therapist"}]}
AS_NOBODY = """
import encodings.idna, http.client, json, os, sys
os.setuid(65534)
link = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]))
link.request("POST", sys.argv[2], sys.argv[3], json.loads(sys.argv[4]))
print(link.getresponse().read().decode())
"""


@pytest.mark.skipif(sys.platform == "win32" or os.geteuid() != 0, reason="only root can call as another account")
async def test_another_account_needs_a_key(gateway):
    async def as_nobody(headers):
        command = [sys.executable, "-Ic", AS_NOBODY, str(gateway.port), CHAT, json.dumps(SEARCH), json.dumps(headers)]
        return await asyncio.to_thread(subprocess.check_output, command, text=True)

    gateway.remember("My therapist is Dr Marsh.")
    refused = await as_nobody({})
    assert "Marsh" not in refused and "key create" in refused and "own account" in refused
    assert "Marsh" in await as_nobody({"X-Memory-Key": gateway.services.keyring.create("default", "key")[1]})
    gateway.configure("[server]\ntrust_loopback = true")
    assert "Marsh" in await as_nobody({})


def test_a_socket_is_traced_to_its_account_only_while_it_is_open():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        with socket.create_connection(server := listener.getsockname()) as client:
            caller = client.getsockname()
            assert callers.is_held_by_own_process(caller, server)
            assert sys.platform != "linux" or callers.socket_owner(caller, server) == os.geteuid()
        assert not callers.is_held_by_own_process(caller, server)
        assert sys.platform != "linux" or callers.socket_owner(caller, server) is None


@pytest.mark.parametrize("header", ["X-Forwarded-For", "Forwarded", "X-Real-IP"])
async def test_a_caller_behind_a_reverse_proxy_needs_a_key(gateway, header):
    gateway.remember("My therapist is Dr Marsh.")
    gateway.configure("[server]\ntrust_loopback = true")
    response = await gateway.http.post(CHAT, json=SEARCH, headers={header: "203.0.113.9"})
    assert response.status == 401 and "reverse proxy" in await response.text()
    key = {"X-Memory-Key": gateway.services.keyring.create("default", "key")[1]}
    response = await gateway.http.post(CHAT, json=SEARCH, headers={header: "203.0.113.9", **key})
    assert "Marsh" in await response.text()


@pytest.mark.parametrize(
    ("dialect", "naming"),
    [
        ("chat", lambda user: {"headers": {"X-OpenWebUI-User-Id": user}}),
        ("chat", lambda user: {"user": user}),
        ("responses", lambda user: {"safety_identifier": user}),
        ("messages", lambda user: {"metadata": {"user_id": user}}),
    ],
)
async def test_only_the_first_user_of_a_chat_server_has_memory(gateway, provider, dialect, naming):
    await gateway.talk(dialect, **naming("first")).say("My therapist is Dr Marsh.")
    await gateway.restart()
    other = gateway.talk(dialect, **naming("second"))
    await other.say("Who is my therapist?")
    assert other.memory == "off; reason=other-user" and "Marsh" not in provider.seen[-1].text
    assert len(gateway.turns()) == 1
    await gateway.talk(dialect, **naming("first")).say("Who is my therapist?")
    assert "Marsh" in provider.seen[-1].text

    gateway.configure('[server]\nchat_users = ["second"]')
    await other.say("What is my therapist called?")
    assert other.memory.startswith("on")


async def test_an_id_that_changes_with_each_session_is_no_user(gateway):
    for session in ("a", "b"):
        talk = gateway.talk("messages", metadata={"user_id": json.dumps({"device_id": "d", "session_id": session})})
        await talk.say("Hello.")
        assert talk.memory.startswith("on")


@pytest.mark.parametrize("chat", ["local", "local:Zk3v", "temporary:Zk3v"])
async def test_a_temporary_chat_leaves_nothing(gateway, chat):
    talk = gateway.talk(headers={"X-OpenWebUI-Chat-Id": chat})
    await talk.say("My lawyer is Ms Quillfeather.")
    assert talk.memory == "off; reason=temporary-chat"
    assert not any(everything_stored(gateway.services).values())
