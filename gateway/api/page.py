"""Serves the panel's files. They hold no data, so they need no sign-in."""

from functools import cache
from importlib.resources import files

from aiohttp import web

from gateway.api.http import Call, HttpError

_TYPES = {"html": "text/html", "js": "text/javascript", "css": "text/css", "svg": "image/svg+xml"}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none';"
    " form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cache-Control": "no-cache",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def file(call: Call) -> web.Response:
    """The panel's page, or one of its scripts and styles."""
    name = call.request.match_info.get("file") or "index.html"
    if name not in _files():
        raise HttpError(404, "The panel has no such file.")
    content_type = _TYPES[name.rpartition(".")[2]]
    return web.Response(body=_files()[name], content_type=content_type, charset="utf-8", headers=_HEADERS)


@cache
def _files() -> dict[str, bytes]:
    """Return the panel's files by name. A request picks from these, so its path never reaches the file system."""
    folder = files("gateway.api") / "panel"
    return {each.name: each.read_bytes() for each in folder.iterdir() if each.name.rpartition(".")[2] in _TYPES}
