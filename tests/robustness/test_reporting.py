"""`/metrics` and the log count every request, and hold no content and no key."""

import asyncio
import re

from aiohttp import web
from prometheus_client.parser import text_string_to_metric_families

from tests.robustness.helpers import metric, post, problems, request_body, until
from tests.support.answers import OUTPUT_TOKENS
from tests.support.provider import Say, call

KEY = "sk-zanzibar0123456789abcdef"


async def test_metrics_count_requests_recalls_calls_and_tokens(gateway, provider):
    gateway.remember("The kayak is in the garage")
    provider.will(call("memory_list"), "In the garage.", "Hello.", web.Response(status=429))
    await gateway.talk(tools=True, key=KEY).say("Where is the kayak?")
    await gateway.talk(prefix="/s/other").say("Hello")
    await post(gateway, b"not JSON")

    expected = {
        'requests_total{memory="on",status="200"}': 1,
        'requests_total{memory="off",status="200"}': 1,
        'requests_total{memory="degraded",status="429"}': 1,
        'tool_calls_total{tool="memory_list"}': 1,
        'tokens_total{kind="output"}': 2 * OUTPUT_TOKENS,
        "recalled_items_total": 1,
        "prepare_seconds_count": 1,
    }
    assert {name: await metric(gateway, name) for name in expected} == expected
    text = await (await gateway.http.get("/metrics")).text()
    assert all(family.documentation for family in text_string_to_metric_families(text))
    assert not re.search("kayak|garage|zanzibar|work|other", text)


async def test_the_log_has_one_line_for_each_request_with_no_content_and_no_key(fork_server, provider):
    server = await fork_server("--allow", "work")
    start = len(server.log.read_text())
    provider.will(call("memory_write", content="Lives in Zanzibar"), "Zanzibar is warm.", Say("Zanzibar", cut="reset"))
    await server.talk("messages", tools=True, key=KEY).say("I live in Zanzibar")
    await (await post(server, request_body("Zanzibar?", stream=True), session="zanzibar", params={"key": KEY})).read()
    await (await post(server, b"Zanzibar", headers={"Authorization": f"Bearer {KEY}"})).read()
    await (await server.http.get("/v1/files/zanzibar")).read()
    await post(server, request_body("Zanzibar"), headers={"X-Memory-Key": "mgk_zanzibar"})

    await until(lambda: " 401 " in server.log.read_text())
    lines = server.log.read_text()[start:].splitlines()
    assert [re.sub(r"^.* INFO | \d+ ms|; receipt=\w+", "", line) for line in lines] == [
        "POST messages 200 memory=on; recalled=0",
        "POST chat 200 memory=off; reason=not-allowed",
        "POST chat 200 memory=degraded; reason=not-json",
        "GET other 200 memory=off; reason=other-path",
        "POST chat 401 memory=off; reason=invalid-gateway-key",
    ]


async def test_a_request_that_is_not_http_leaves_no_key_in_the_log(fork_server):
    server = await fork_server()
    reader, writer = await asyncio.open_connection("127.0.0.1", int(server.url.rpartition(":")[2]))
    writer.write(f"POST /v1/messages HTTP/1.1\r\nHost: localhost\r\nX-Api-Key: {KEY}\x00\r\n\r\n".encode())
    assert b" 400 " in await reader.readline()
    writer.close()
    assert "zanzibar" not in server.log.read_text()


async def test_health_follows_the_settings_file_with_no_request_in_between(gateway):
    gateway.configure("[recall")
    assert await problems(gateway) == ["config-broken"]
    gateway.configure("")
    assert await problems(gateway) == []
