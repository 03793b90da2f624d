"""Sends a request to a provider, adding and keeping nothing of its own."""

import asyncio
import ssl
import sys
import urllib.request
from collections.abc import AsyncIterator, Mapping
from functools import cache

import aiohttp
import truststore
from multidict import CIMultiDict, MultiMapping
from yarl import URL

from gateway.core.errors import GatewayError
from gateway.core.origins import is_loopback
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
        self._proxies = Proxies(environ)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=_system_trust()),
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
                proxy=self._proxies.for_url(target),
            )
        except _BREAKS as error:
            raise UpstreamError(f"The upstream {target.origin()} cannot be reached: {_cause(error)}") from None
        return _HttpAnswer(response)

    async def close(self) -> None:
        await self._session.close()


class Proxies:
    """The proxies that the environment names. aiohttp's own `trust_env` would also send the passwords in ~/.netrc."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        named = {name.lower(): value for name, value in sorted(environ.items()) if value}
        self._named = {key: url for key in ("http", "https", "all", "no") if (url := named.get(f"{key}_proxy"))}

    def for_url(self, url: URL) -> str | None:
        proxy = self._named.get(url.scheme) or self._named.get("all")
        if not proxy or is_loopback(url.host):
            return None
        if urllib.request.proxy_bypass_environment(f"{url.host}:{url.port}", self._named):  # type: ignore[attr-defined]
            return None
        if proxy.lower().startswith("socks"):
            advice = f"Set {url.scheme.upper()}_PROXY to an HTTP proxy, or add the host to NO_PROXY."
            raise UpstreamError(f"The proxy for {url.origin()} is a SOCKS proxy, which is not supported. {advice}")
        return proxy if "://" in proxy else f"http://{proxy}"


@cache
def _system_trust() -> ssl.SSLContext:
    """On Linux, OpenSSL's certificates are the system's, and truststore would read them again at each connection."""
    context = (ssl.SSLContext if sys.platform == "linux" else truststore.SSLContext)(ssl.PROTOCOL_TLS_CLIENT)
    context.set_default_verify_paths()  # so that SSL_CERT_FILE counts too
    # Not `create_default_context`: since Python 3.13 that refuses many companies' own CAs, which curl accepts.
    return context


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
        return f"its TLS certificate is not trusted ({getattr(error.certificate_error, 'verify_message', 'invalid')})"
    where = "at the proxy: " if isinstance(error, aiohttp.ClientProxyConnectionError) else ""
    return where + (getattr(error, "strerror", None) or type(error).__name__)
