"""Sends a request to a provider, adding and keeping nothing of its own."""

import asyncio
import urllib.request
from collections.abc import AsyncIterator, Mapping

import aiohttp
from multidict import CIMultiDict, MultiMapping
from yarl import URL

from gateway.core.errors import GatewayError
from gateway.upstream.answers import Answer

CONNECT_SECONDS = 30
# There is no total limit, since a long answer is no fault. This one is past the official clients' own.
IDLE_SECONDS = 900
_BREAKS = (aiohttp.ClientError, TimeoutError, OSError)


class UpstreamError(GatewayError):
    """The provider could not be reached, or its answer broke off."""


class Client:
    def __init__(self, environ: Mapping[str, str], idle_seconds: float = IDLE_SECONDS) -> None:
        self.environ = environ
        self.loop = asyncio.get_running_loop()
        # aiohttp's own `trust_env` would also send the passwords in ~/.netrc.
        named = {name.lower(): value for name, value in sorted(environ.items()) if value}
        self._proxies = {key: named[f"{key}_proxy"] for key in ("http", "https", "no") if f"{key}_proxy" in named}
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=CONNECT_SECONDS, sock_read=idle_seconds),
            skip_auto_headers=("User-Agent", "Accept", "Accept-Encoding", "Content-Type"),
            max_field_size=65_536,
        )

    async def send(
        self, method: str, url: str, headers: CIMultiDict[str], body: bytes, *, decompress: bool = False
    ) -> Answer:
        target = URL(url, encoded=True)
        try:
            response = await self._session.request(
                method,
                target,
                headers=headers,
                data=body or None,
                allow_redirects=False,
                auto_decompress=decompress,
                proxy=self._proxy_for(target),
            )
        except _BREAKS as error:
            raise UpstreamError(f"The upstream {target.origin()} cannot be reached: {_cause(error)}") from None
        return _HttpAnswer(response)

    async def close(self) -> None:
        await self._session.close()

    def _proxy_for(self, url: URL) -> str | None:
        proxy = self._proxies.get(url.scheme)
        if not proxy or urllib.request.proxy_bypass_environment(f"{url.host}:{url.port}", self._proxies):  # type: ignore[attr-defined]
            return None
        return proxy if "://" in proxy else f"http://{proxy}"


class _HttpAnswer:
    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response
        self.status = response.status
        self.headers: MultiMapping[str] = response.headers

    async def chunks(self) -> AsyncIterator[bytes]:
        try:
            while chunk := await self._response.content.readany():
                yield chunk
        except _BREAKS as error:
            raise self._broken(error) from None

    async def whole(self) -> bytes:
        try:
            return await self._response.content.read()
        except _BREAKS as error:
            raise self._broken(error) from None

    def close(self) -> None:
        """A connection whose answer is unfinished is closed, which tells the provider to stop."""
        self._response.release()

    def _broken(self, error: Exception) -> UpstreamError:
        return UpstreamError(f"The upstream {self._response.url.origin()} broke off: {_cause(error)}")


def _cause(error: Exception) -> str:
    """Never the library's own text, which can quote a URL with a key or a proxy's password in it."""
    if isinstance(error, TimeoutError):
        return "it timed out"
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return f"the proxy answered {error.status}"
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return "its TLS certificate is not trusted"
    where = "at the proxy: " if isinstance(error, aiohttp.ClientProxyConnectionError) else ""
    return where + (getattr(error, "strerror", None) or type(error).__name__)
