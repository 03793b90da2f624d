"""Asks each upstream for its models, which costs nothing. An upstream is sent no key but its own."""

import asyncio
import os
from urllib.parse import urlsplit

from multidict import CIMultiDict

from gateway.cli.doctor import Finding
from gateway.core.origins import is_loopback
from gateway.core.settings import Settings
from gateway.dialects.base import Dialect
from gateway.dialects.registry import CHAT, MESSAGES
from gateway.upstream.choice import Upstream, upstreams_of
from gateway.upstream.client import Client, UpstreamError

WAIT_SECONDS = 10


def check_upstreams(settings: Settings, given: str | None) -> list[Finding]:
    upstreams = upstreams_of(settings, given)
    if any(each.is_echo for each in upstreams.values()):
        fix = "`run` needs none. For `serve`, give --upstream URL or add [upstreams.NAME] to config.toml."
        return [Finding("warning", "upstream", "none is set, so `serve` answers with an echo", fix)]
    findings = asyncio.run(_check_all([each for name, each in upstreams.items() if name or given]))
    if "" not in upstreams:
        fix = "Put /u/NAME in each base URL, or set default = true on one."
        findings.append(Finding("warning", "upstream", "there are several, and none is the default", fix))
    return findings


async def _check_all(upstreams: list[Upstream]) -> list[Finding]:
    client = Client(os.environ)
    try:
        return await asyncio.gather(*(_check(client, each) for each in upstreams))
    finally:
        await client.close()


async def _check(client: Client, upstream: Upstream) -> Finding:
    name, url, variable = upstream.name, upstream.settings.url, upstream.settings.api_key_env
    key = os.environ.get(variable or "", "").strip()
    if urlsplit(url).path.endswith((CHAT.path, MESSAGES.path, "/responses")):
        return Finding("problem", "upstream", f"{name}: {url} is an endpoint", "Give the base URL, without that end.")
    if not (key.isascii() and key.isprintable()):
        return Finding("problem", "upstream", f"{name}: {variable} does not hold a key", "Set it to the key alone.")
    try:
        async with asyncio.timeout(WAIT_SECONDS):
            status = await _status(client, upstream, key, CHAT)
            if status in (400, 401, 403, 404):  # it may speak Messages only
                other = await _status(client, upstream, key, MESSAGES)
                status = other if other < 300 or status in (400, 404) else status
    except (UpstreamError, TimeoutError) as error:
        found = f"{name}: {str(error) or f'{url} did not answer in {WAIT_SECONDS} s'}"
        return Finding("problem", "upstream", found, "Check its url, the network and HTTPS_PROXY.")
    answered = f"{name}: {url} answered {status}"
    if key and status in (401, 403):
        return Finding("problem", "upstream", f"{answered} to the key in {variable}", "Set a key that it accepts.")
    if 300 <= status < 400:
        return Finding("problem", "upstream", answered, "Redirects are not followed: give the final URL.")
    if status >= 500:
        return Finding("problem", "upstream", answered, "The provider is in trouble; try again later.")
    if variable and not key:
        fix = "Set it where the gateway starts, unless every client sends a key of its own."
        return Finding("warning", "upstream", f"{name}: {variable} is not set here", fix)
    if status >= 400 and status not in (401, 403):
        fix = "Some providers list no models. If requests fail too, compare the url with the provider's manual."
        return Finding("warning", "upstream", f"{answered} when asked for its models", fix)
    if url.startswith("http:") and not is_loopback(urlsplit(url).hostname):
        return Finding("warning", "upstream", f"{name}: keys and memories travel to {url} in clear", "Use https.")
    return Finding("ok", "upstream", f"{name}: {url} answers{', and wants the client to send a key' * (status >= 400)}")


async def _status(client: Client, upstream: Upstream, key: str, api: Dialect) -> int:
    headers = CIMultiDict({"Anthropic-Version": "2023-06-01"} if api is MESSAGES else {})
    if key:
        headers.add(*api.key_header(key))
    answer = await client.send("GET", upstream.url("/models", had_v1=True, api=api), headers, b"")
    answer.close()
    return answer.status
