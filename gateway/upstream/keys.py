"""Keeps one provider's key from going to another."""

import re
from collections.abc import Iterable

from cachetools import LRUCache
from yarl import URL

from gateway.core import tokens
from gateway.core.errors import GatewayError
from gateway.upstream.choice import Upstream

# Each provider's domain, and how its keys start where that sets them apart.
_PROVIDERS = {
    "anthropic.com": ("sk-ant-",),
    "openai.com": ("sk-proj-", "sk-svcacct-", "sk-admin-"),
    "openrouter.ai": ("sk-or-",),
    "googleapis.com": ("AIza",),
    "groq.com": ("gsk_",),
    "x.ai": ("xai-",),
    "perplexity.ai": ("pplx-",),
    "deepseek.com": (),
    "mistral.ai": (),
    "moonshot.ai": (),
    "moonshot.cn": (),
    "together.xyz": (),
}
_REAL_KEY = re.compile(r"(?=.*\d).{20,}")  # and not a word that a client wants filled in, such as "ollama"


class WrongProvider(GatewayError):
    pass


def provider_of(upstream: Upstream) -> str:
    """Return the domain of the well-known provider that an upstream is, or ""."""
    host = f".{URL(upstream.settings.url).host}"
    return next((domain for domain in _PROVIDERS if host.endswith(f".{domain}")), "")


class KeyBindings:
    """The upstreams that have accepted each key lately. It holds hashes, and none of it is on disk."""

    def __init__(self) -> None:
        self._accepted: LRUCache[str, dict[URL, str]] = LRUCache(1000)

    def note_accepted(self, keys: Iterable[str], upstream: Upstream) -> None:
        for key in filter(_REAL_KEY.match, keys):
            self._accepted.setdefault(tokens.hashed(key), {})[URL(upstream.settings.url).origin()] = upstream.name

    def check(self, keys: Iterable[str], upstream: Upstream, *, named: bool) -> None:
        """Raise WrongProvider if a key is plainly another's. `named` is whether the URL chose this upstream."""
        for key in () if upstream.is_echo else filter(_REAL_KEY.match, keys):
            issuer = next((domain for domain, starts in _PROVIDERS.items() if key.startswith(starts)), "")
            if issuer and (receiver := provider_of(upstream)) not in ("", issuer):
                raise WrongProvider(
                    f"This key is one of {issuer}, so it was not sent to {receiver}. Add that provider under"
                    " [upstreams] in config.toml, and put /u/NAME in the base URL."
                )
            accepted = self._accepted.get(tokens.hashed(key))
            if not named and accepted and URL(upstream.settings.url).origin() not in accepted:
                raise WrongProvider(
                    f"This key belongs to the upstream {next(iter(accepted.values()))!r}, so it was not sent to the"
                    " default one. Name the one that you mean with /u/NAME, right after the port in the base URL."
                )
