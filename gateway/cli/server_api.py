"""Calls to the running server's admin API."""

import asyncio
import os
import ssl
from typing import Any

import aiohttp

from gateway.core.addresses import running_server, running_servers
from gateway.core.errors import GatewayError
from gateway.core.home import Home
from gateway.core.reading import read_text

_HEALTH = "/healthz"


class NotRunning(GatewayError):
    pass


def call(home: Home, method: str, path: str, body: Any = None, *, server: dict[str, str] | None = None) -> Any:
    server = server or running_server(home)
    stopped = NotRunning(f"No gateway is running on {home.path}. Start one with `memory-gateway serve`.")
    if "token" not in server and server not in running_servers(home):  # it may have died since it was looked up
        raise stopped
    token = "" if path == _HEALTH else server.get("token") or _admin_token(home)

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


def health(home: Home) -> list[str] | None:
    """Return the running gateway's problems, or None if no gateway answers."""
    try:
        return list(call(home, "GET", _HEALTH)["problems"])
    except (GatewayError, OSError, ValueError, LookupError, TypeError):
        return None


def _admin_token(home: Home) -> str:
    return os.environ.get("MEMORY_GATEWAY_ADMIN_TOKEN") or read_text(home.admin_token)


def _pinned(server: dict[str, str]) -> ssl.SSLContext | bool:
    """Trust exactly the server's own certificate, which names its public host and not this address."""
    if "certificate" not in server:
        return True
    context = ssl.create_default_context(cafile=server["certificate"])
    context.check_hostname = False
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return context
