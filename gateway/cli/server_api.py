"""Calls to the running server's admin API."""

import asyncio
import os
import ssl
from typing import Any

import aiohttp

from gateway.cli.environment import running_server
from gateway.ground.errors import GatewayError
from gateway.ground.home import Home


class NotRunning(GatewayError):
    pass


def call(home: Home, method: str, path: str, body: Any = None) -> Any:
    server = running_server(home)
    stopped = NotRunning(f"No gateway is running on {home.path}. Start one with `memory-gateway serve`.")
    if "url" not in server:
        raise stopped
    token = os.environ.get("MEMORY_GATEWAY_ADMIN_TOKEN") or home.admin_token.read_text("utf-8-sig")

    async def send() -> Any:
        headers = {"Authorization": f"Bearer {token.strip()}"}
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=30)) as session,
            session.request(method, server["url"] + path, json=body, headers=headers, ssl=_pinned(server)) as response,
        ):
            answer = await response.json()
            if not response.ok:
                raise GatewayError(answer.get("error") or f"The gateway answered {response.status}.")
            return answer

    try:
        return asyncio.run(send())
    except (aiohttp.ClientError, TimeoutError):
        raise stopped from None


def _pinned(server: dict[str, str]) -> ssl.SSLContext | bool:
    """The certificate names the public host, not this address, so it is itself what is trusted."""
    if "certificate" not in server:
        return True
    context = ssl.create_default_context(cafile=server["certificate"])
    context.check_hostname = False
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return context
