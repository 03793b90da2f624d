"""How an agent is about to be started, and the base URL variables that most agents read."""

import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from io import StringIO
from pathlib import Path
from urllib.parse import quote, urlsplit

from dotenv import dotenv_values

from gateway.core.errors import BadInput
from gateway.core.origins import is_loopback
from gateway.core.reading import read_text
from gateway.core.settings import check_base_url
from gateway.core.text import printable


@dataclass(frozen=True, slots=True)
class Provider:
    variables: tuple[str, ...]  # spellings of one setting
    default: str = ""


OPENAI = Provider(("OPENAI_BASE_URL", "OPENAI_API_BASE"), "https://api.openai.com/v1")
ANTHROPIC = Provider(("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE"), "https://api.anthropic.com")
GEMINI = Provider(("GOOGLE_GEMINI_BASE_URL",), "https://generativelanguage.googleapis.com")


@dataclass(slots=True, kw_only=True)
class Launch:
    command: list[str]
    environ: dict[str, str]
    scratch: Path  # a folder that lasts as long as the run
    gateway_url: str
    id: str
    names: list[str]
    upstreams: dict[str, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return Path(self.command[0]).stem.lower()

    def through_gateway(self, url: str, source: str) -> str:
        """Register a provider's base URL, and return the URL to give the agent in its place."""
        try:
            url = check_base_url(url)
        except ValueError as error:
            raise self.refusal(f"{source} cannot be used: {error}") from None
        if "/u/run-" in url:
            raise BadInput(f"{source} belongs to a run that is under way, so start {self.name} without `run`.")
        if self._is_gateway(url):  # then it only gains this run's names
            sessions = "".join(f"/s/{quote(name, safe='')}" for name in (self.id, *self.names))
            return url.removesuffix("/v1") + sessions + "/v1" * url.endswith("/v1")
        # The name holds the provider's host, since agents such as pi look for that in the URL to choose their fields.
        host = re.sub(r"[^a-z0-9.]", "-", urlsplit(url).hostname or "")
        new_name = f"run-{len(self.upstreams) + 1}-{host}"
        name = next((name for name, known in self.upstreams.items() if known == url), new_name)
        self.upstreams[name] = url
        # With no /v1 of its own here, the provider is asked for the very path that the agent would have used.
        return f"{self.gateway_url}/u/{name}/s/{self.id}"

    def route_variables(self, provider: Provider, files: Iterable[Path] = ()) -> None:
        """Route the provider's variables. Refuse if only a file sets them: a guess could misdirect a key."""
        given = {name: url for name in provider.variables if (url := self.environ.get(name, "").strip())}
        if not given:
            self.refuse_variables_in((*dotenv_files(), *files), provider, "export it, so that it is sure to be meant")
            given = dict.fromkeys(provider.variables, provider.default) if provider.default else {}
        self.environ |= {name: self.through_gateway(url, name) for name, url in given.items()}

    def route_if_set(self, *variables: str) -> None:
        for name in variables:
            if url := self.environ.get(name, "").strip():
                self.environ[name] = self.through_gateway(ollama_url(url) if name == "OLLAMA_HOST" else url, name)

    def refuse_variables_in(self, files: Iterable[Path], provider: Provider, advice: str) -> None:
        for path in files:
            values = dotenv_values(stream=StringIO(text_if_any(path)), interpolate=False)
            if name := next(filter(values.get, provider.variables), None):
                raise self.refusal(f"{path} sets {name}; {advice}")

    def option(self, *spellings: str) -> list[str]:
        """Return the values given for one of the agent's own options."""
        return [value for _, value in self.option_places(*spellings)]

    def option_places(self, *spellings: str) -> list[tuple[int, str]]:
        """Return each value of an option, with the index of the argument after it."""
        options, found = self._options(), []
        for at, word in enumerate(options):
            name, has_value, value = word.partition("=")
            if word in spellings:
                found.append((at + 2, "".join(options[at + 1 : at + 2])))
            elif has_value and name in spellings:
                found.append((at + 1, value))
        return found

    def add_options(self, options: Sequence[str], at: int | None = None) -> None:
        at = len(self._options()) if at is None else at
        self.command[at:at] = options

    def write(self, name: str, text: str) -> str:
        (path := self.scratch / name).write_text(text, "utf-8")
        return str(path)

    def refusal(self, cause: str) -> BadInput:
        return BadInput(
            f"`run` cannot route {self.name}: {cause}. `memory-gateway connect --help` shows the other way to connect."
        )

    def _options(self) -> list[str]:
        return self.command[: self.command.index("--")] if "--" in self.command else self.command

    def _is_gateway(self, url: str) -> bool:
        theirs, ours = urlsplit(url), urlsplit(self.gateway_url)
        same_host = theirs.hostname == ours.hostname or (theirs.hostname == "localhost" and is_loopback(ours.hostname))
        return same_host and theirs.port == ours.port


def ollama_url(host: str) -> str:
    """Complete `OLLAMA_HOST` as Ollama's clients do. It may lack any part, or be the address that the server binds."""
    scheme, _, rest = host.strip("\"'").rpartition("://")
    authority, slash, path = rest.partition("/")
    name, port = found.groups() if (found := re.fullmatch(r"(.*?)(:\d+)?", authority)) else ("", "")
    name = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "[::]": "[::1]"}.get(name, name)
    return f"{scheme or 'http'}://{name}{port or ('' if scheme else ':11434')}{slash}{path}"


def folders_upward() -> list[Path]:
    """Return the folders in which agents look for a project's files, the nearest first."""
    return list(dict.fromkeys((Path.cwd(), *Path.cwd().parents, Path.home())))


def dotenv_files() -> list[Path]:
    return [folder / ".env" for folder in folders_upward()]


def text_if_any(path: Path) -> str:
    """Return a file's text, or nothing if it is no file: a virtual environment is sometimes called `.env`."""
    with suppress(OSError):
        if path.is_file():
            return read_text(path)
    return ""


def tell(message: str) -> None:
    """Print a message to standard error, since standard output belongs to the agent."""
    print(f"memory-gateway: {printable(message)}", file=sys.stderr, flush=True)
