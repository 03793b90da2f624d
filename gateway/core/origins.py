"""Keeps web pages out: a browser will send any site's requests to a port on this machine."""

import ipaddress
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from urllib.parse import urlsplit

from gateway.core.settings import ServerSettings


@lru_cache(maxsize=256)
def is_loopback(address: str | None) -> bool:
    with suppress(ValueError):
        parsed = ipaddress.ip_address(address or "")
        return (getattr(parsed, "ipv4_mapped", None) or parsed).is_loopback
    return address == "localhost"


def is_browser(headers: Mapping[str, str]) -> bool:
    """Return whether a browser sent the request. It adds the cookies that any port of this host has set."""
    return "Sec-Fetch-Site" in headers or "Origin" in headers or headers.get("User-Agent", "").startswith("Mozilla/")


def is_navigation(method: str, headers: Mapping[str, str]) -> bool:
    """Return whether a browser wants a page, a picture or a script, and not an API's answer."""
    wants_page = method == "GET" and headers.get("Accept", "").startswith(("text/html", "image/"))
    return is_browser(headers) and (headers.get("Sec-Fetch-Dest", "empty") != "empty" or wants_page)


def refusal(path: str, headers: Mapping[str, str], settings: Callable[[], ServerSettings], bound_to: str) -> str | None:
    """Return why a request is foreign, with the setting that would admit it, or None if it is not."""
    authority = headers.get("Host", "").lower()
    host = _host_of(authority)
    # Monitors call these by address. DNS rebinding needs a name, so an address is safe.
    is_probe = path in ("/healthz", "/metrics") and _is_address(host)
    if not is_loopback(host) and not is_probe and host not in (bound_to, *map(_host_of, settings().allowed_hosts)):
        return f"The Host {host[:100]!r} is not allowed. To admit it, add it to [server] allowed_hosts."
    if (origin := headers.get("Origin", "").lower()) and origin.partition("://")[2] != authority:
        if not _is_listed(origin, settings()):
            return f"The Origin {origin[:100]!r} is not allowed. To admit it, add it to [server] allowed_origins."
    elif not origin and headers.get("Sec-Fetch-Site") in ("cross-site", "same-site"):
        return "Another site started this request. Type the address, or add that site to [server] allowed_origins."
    return None


def is_preflight(method: str, headers: Mapping[str, str]) -> bool:
    return method == "OPTIONS" and "Origin" in headers and "Access-Control-Request-Method" in headers


def cors_headers(method: str, headers: Mapping[str, str], settings: Callable[[], ServerSettings]) -> dict[str, str]:
    """Return the headers that let a listed origin read a response, or none. It may never send cookies."""
    if not (origin := headers.get("Origin", "")) or not _is_listed(origin, settings()):
        return {}
    if not is_preflight(method, headers):
        return {"Access-Control-Allow-Origin": origin, "Access-Control-Expose-Headers": "*, X-Memory"}
    return {
        "Access-Control-Allow-Origin": origin,
        "Access-Control-Allow-Methods": "GET, POST, PUT, PATCH, DELETE",
        "Access-Control-Allow-Headers": headers.get("Access-Control-Request-Headers", ""),
        "Access-Control-Allow-Private-Network": "true",  # Chrome asks before a public page calls this machine
        "Access-Control-Max-Age": "600",
    }


def _is_listed(origin: str, settings: ServerSettings) -> bool:
    return origin.lower() in (each.strip().lower().rstrip("/") for each in settings.allowed_origins)


@lru_cache(maxsize=256)
def _host_of(authority: str) -> str:
    with suppress(ValueError):
        return urlsplit(f"//{authority.strip().rpartition('://')[2]}").hostname or "?"
    return "?"


def _is_address(host: str) -> bool:
    with suppress(ValueError):
        ipaddress.ip_address(host)
        return True
    return False
