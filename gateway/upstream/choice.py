"""Which provider a request goes to, and at which URL. Nothing in a request can name a host."""

from dataclasses import dataclass
from functools import lru_cache

from yarl import URL

from gateway.core.errors import BadInput, NotFound
from gateway.core.origins import is_loopback
from gateway.core.records import Locality
from gateway.core.settings import Settings, UpstreamSettings
from gateway.dialects.base import Dialect


@dataclass(frozen=True, slots=True)
class Upstream:
    name: str
    settings: UpstreamSettings

    @property
    def is_echo(self) -> bool:
        return self is ECHO

    def locality_of(self, model: str) -> Locality:
        """Return where that model of this upstream runs."""
        if self.is_echo:
            return "echo"
        host, is_local = URL(self.settings.url).host, self.settings.local
        if is_local is None:
            is_local = is_loopback(host) or host in ("0.0.0.0", "host.docker.internal")
        return "local" if is_local and not model.endswith((":cloud", "-cloud")) else "hosted"  # Ollama relays those

    def url(self, path: str, *, had_v1: bool, api: Dialect) -> str:
        base = URL(self.settings.url)
        return str(base.with_path("")).rstrip("/") + api.full_path(base.raw_path.rstrip("/"), path, had_v1)


ECHO = Upstream("echo", UpstreamSettings.model_construct(url=""))


def upstreams_of(settings: Settings, given: str | None) -> dict[str, Upstream]:
    """`given` is `--upstream`, which is the default whatever the file says."""
    named = {name: Upstream(name, each) for name, each in settings.upstreams.items()}
    if given:
        return named | {"": _given(given)}
    named = named or {"echo": ECHO}
    defaults = [each for each in named.values() if each.settings.default or len(named) == 1]
    return named | {"": defaults[0]} if defaults else named


@lru_cache(maxsize=1)
def _given(url: str) -> Upstream:
    return Upstream("default", UpstreamSettings.model_construct(url=url))


def choose(upstreams: dict[str, Upstream], name: str) -> Upstream:
    if found := upstreams.get(name):
        return found
    names = ", ".join(filter(None, upstreams)) or "none"
    if name:
        raise NotFound(f"No upstream is called {name[:80]!r}. The named ones are: {names}.")
    raise BadInput(f"Several upstreams and no default: put /u/NAME in the base URL, with one of: {names}.")
