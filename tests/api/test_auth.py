import asyncio

import pytest

from gateway.api import auth
from tests.api.calls import Api

PANEL = {"X-Memory-Panel": "0123456789abcdef" * 3}
SHARED_TOKEN = "mgt_" + "s" * 40


async def sign_in(gateway, **credentials):
    """The headers that a signed-in panel sends, and the cookie as it was set."""
    async with gateway.http.post("/api/memory/sign-in", json=credentials, headers=PANEL) as response:
        assert response.status == 200, await response.text()
        [cookie] = response.cookies.values()
    return {**PANEL, "Cookie": f"{cookie.key}={cookie.value}"}, cookie


async def test_a_code_gives_a_cookie_once(gateway, api):
    code = (await api.post("sign-in-code"))["code"]
    headers, cookie = await sign_in(gateway, code=code)
    assert (cookie["httponly"], cookie["samesite"], cookie["path"]) == (True, "Strict", "/api/memory")
    assert (await Api(gateway, headers).get("me"))["operator"] is True
    assert "used already" in (await Api(gateway, PANEL).post("sign-in", 401, code=code))["error"]


async def test_of_several_tries_at_once_one_gets_in(gateway, api):
    body = {"code": (await api.post("sign-in-code"))["code"]}
    tries = [gateway.http.post("/api/memory/sign-in", json=body, headers=PANEL) for _ in range(4)]
    assert sorted(each.status for each in await asyncio.gather(*tries)) == [200, 401, 401, 401]


async def test_codes_and_cookies_run_out(gateway, api, monkeypatch):
    monkeypatch.setitem(auth.LIFETIME_SECONDS, "cookie", -1)
    headers, _ = await sign_in(gateway, code=(await api.post("sign-in-code"))["code"])
    await Api(gateway, headers).get("me", 401)
    monkeypatch.setitem(auth.LIFETIME_SECONDS, "code", -1)
    await Api(gateway, PANEL).post("sign-in", 401, code=(await api.post("sign-in-code"))["code"])


async def test_a_cookie_is_worth_nothing_alone_or_altered(gateway, other):
    headers, cookie = await sign_in(gateway, code=(await other.post("sign-in-code"))["code"])
    assert (await Api(gateway, headers).get("me"))["owner"] == "team-b"
    promoted = f"{cookie.key}=operator.{cookie.value.partition('.')[2]}"
    for wrong in ({"X-Memory-Panel": ""}, {"X-Memory-Panel": "x" * 48}, {"Cookie": promoted}):
        await Api(gateway, headers | wrong).get("me", 401)
    await Api(gateway, PANEL).post("sign-in", 401, code=cookie.value)
    await Api(gateway, headers).post("sign-in-code", 401)


async def test_wrong_credentials_are_refused(gateway):
    for given in ({}, {"token": "x" * 50}, {"code": "a.b.c.d"}, {"code": "猫"}):
        await Api(gateway, PANEL).post("sign-in", 401, **given)
    token = gateway.admin["Authorization"].split()[1]
    assert "X-Memory-Panel" in (await Api(gateway, {}).post("sign-in", 400, token=token))["error"]


async def test_revoking_a_key_ends_its_sign_in(gateway):
    credential, key = gateway.services.keyring.create("team-b", "key")
    panel = Api(gateway, (await sign_in(gateway, token=key))[0])
    code = (await Api(gateway, {"Authorization": f"Bearer {key}"}).post("sign-in-code"))["code"]
    assert (await panel.get("me"))["operator"] is False
    gateway.services.keyring.revoke(credential)
    await panel.get("me", 401)
    await Api(gateway, PANEL).post("sign-in", 401, code=code)


@pytest.mark.both_engines
async def test_replicas_that_share_the_admin_token_share_sign_ins(start_gateway):
    tokens = (SHARED_TOKEN, SHARED_TOKEN, SHARED_TOKEN + "-new")
    one, two, rotated = [await start_gateway(None, environ={"MEMORY_GATEWAY_ADMIN_TOKEN": each}) for each in tokens]
    code = (await Api(one, {"Authorization": f"Bearer {SHARED_TOKEN}"}).post("sign-in-code"))["code"]
    headers, _ = await sign_in(two, code=code)
    await Api(one, PANEL).post("sign-in", 401, code=code)
    assert (await Api(one, headers).get("me"))["owner"] == "default"
    await Api(rotated, headers).get("me", 401)


async def test_the_panel_command_opens_a_link_that_signs_in(gateway, cli, monkeypatch, announce):
    assert "No gateway is running" in (await asyncio.to_thread(cli, "panel", ok=False)).err
    announce(gateway)
    opened = []
    monkeypatch.setattr("webbrowser.open", opened.append)
    ran = await asyncio.to_thread(cli, "panel")
    assert opened == [ran.out.strip()]
    page, _, code = opened[0].partition("#code=")
    assert page == f"{gateway.url}/panel"
    assert (await Api(gateway, (await sign_in(gateway, code=code))[0]).get("me"))["operator"]
    await asyncio.to_thread(cli, "panel", "--no-open")
    assert len(opened) == 1
