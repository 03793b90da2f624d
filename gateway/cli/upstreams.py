"""The providers, as `upstream list` and `status` show them."""

from dataclasses import dataclass

from gateway.core.settings import Settings
from gateway.upstream.choice import upstreams_of


@dataclass(frozen=True, slots=True)
class UpstreamStatus:
    name: str
    url: str
    api_key_env: str | None
    default: bool
    saved: bool  # in config.toml, and not only given to `serve`


def upstream_statuses(settings: Settings, given: str | None) -> list[UpstreamStatus]:
    """Return the providers, and not the echo. `given` is the running server's `--upstream`."""
    upstreams = upstreams_of(settings, given)
    return [
        UpstreamStatus(each.name, each.settings.url, each.settings.api_key_env, each is upstreams.get(""), bool(key))
        for key, each in upstreams.items()
        if (key or given) and not each.is_echo
    ]
