"""`config.toml`: its keys, their defaults, and how an edit reaches the next request."""

import logging
import tomllib
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from gateway.core.errors import BadInput
from gateway.core.reading import text_of
from gateway.core.validation import AnyCase, Words, describe

log = logging.getLogger(__name__)

ToolMode = Annotated[Literal["auto", "always", "never"], AnyCase]
RecallMode = Annotated[Literal["relevant", "recent", "full", "off"], AnyCase]
ToolName = Literal[
    "memory_write",
    "memory_recall",
    "memory_list",
    "memory_correct",
    "memory_forget",
    "memory_batch",
    "memory_trace",
    "memory_consolidate",
    "memory_export",
    "memory_import",
    "memory_diagnose",
]
_TOOL_SETS = {"all": None, "core": ["memory_write", "memory_recall", "memory_correct", "memory_forget"]}
Count = Annotated[int, Field(ge=0, le=10**15)]  # well within what SQL and `islice` take
Positive = Annotated[int, Field(ge=1, le=10**15)]


def check_base_url(url: str) -> str:
    parts = urlsplit(url.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("an upstream must be an http:// or https:// URL, such as https://api.openai.com/v1")
    if parts.username or parts.password or parts.query or parts.fragment:
        raise ValueError("an upstream URL cannot hold credentials, a query or a fragment; use api_key_env")
    return parts.geturl().rstrip("/")


def _tools_of_set(value: object) -> object:
    if not isinstance(value, str):
        return value
    if (name := value.strip().lower()) not in _TOOL_SETS:
        raise ValueError('it must be "core", "all" or a list of names')
    return _TOOL_SETS[name]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _keys_in_any_case(cls, value: object) -> object:
        return {key.lower(): each for key, each in value.items()} if isinstance(value, dict) else value


class ServerSettings(Section):
    host: str = "127.0.0.1"
    port: int = Field(default=8765, ge=0, le=65535)
    allowed_hosts: Words = []
    allowed_origins: Words = []
    trust_loopback: bool = False
    chat_users: Words = []
    tls_cert: Path | None = None
    tls_key: Path | None = None

    def url(self, port: int | None = None) -> str:
        """Return the server's address as seen from this machine."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"{'https' if self.tls_cert else 'http'}://{f'[{host}]' if ':' in host else host}:{port or self.port}"


class UpstreamSettings(Section):
    """A provider. The keys after `local` override `[tools]` and `[recall]` for it."""

    url: Annotated[str, AfterValidator(check_base_url)]
    api_key_env: str | None = None
    default: bool = False
    local: bool | None = None
    tools: ToolMode | None = None
    replay: bool | None = None
    recall_chars: Count | None = None
    profile_chars: Count | None = None


class RecallSettings(Section):
    mode: RecallMode = "relevant"
    turns: Annotated[Literal["workspace", "shared", "all"], AnyCase] = "workspace"
    tags: Words = []
    replay: bool = True
    share_local: bool = False
    recall_chars: Count = 2400
    profile_chars: Count = 2000
    learn: bool = True
    resume: Annotated[Literal["asked", "always", "never"], AnyCase] = "asked"
    fixes: bool = True


class ToolSettings(Section):
    mode: ToolMode = "auto"
    offer: Annotated[list[Annotated[ToolName, AnyCase]] | None, BeforeValidator(_tools_of_set)] = None
    max_results: Positive = 25
    max_rounds: Positive = 6
    remind_after: Count = 10  # 0: never


class WriteSettings(Section):
    approval: bool = False
    scan: bool = True
    char_limit: Count = 0  # 0: no budget
    auto_summarize: bool = False
    summarize_after_seconds: float = Field(default=30, ge=0)
    compress_with_model: bool = False


class HelperSettings(Section):
    """The model for summaries and compression, in place of the session's own."""

    upstream: str | None = None
    model: str | None = None


class EmbeddingSettings(Section):
    """The model for finding by meaning. Without `upstream`, it is a name on the hub or a folder, and runs here."""

    model: Annotated[str, AfterValidator(str.strip)] = ""
    upstream: str | None = None
    timeout_seconds: float = Field(default=2, gt=0, le=60)


class StoreSettings(Section):
    key_file: Path | None = None
    retention_days: Count = 0  # 0: keep turns for ever
    max_receipts: Positive = 10_000


class Settings(Section):
    server: ServerSettings = ServerSettings()
    upstreams: dict[str, UpstreamSettings] = {}
    recall: RecallSettings = RecallSettings()
    tools: ToolSettings = ToolSettings()
    writes: WriteSettings = WriteSettings()
    helper: HelperSettings = HelperSettings()
    embeddings: EmbeddingSettings = EmbeddingSettings()
    store: StoreSettings = StoreSettings()

    @model_validator(mode="after")
    def _upstreams_are_unambiguous(self) -> Self:
        if sum(upstream.default for upstream in self.upstreams.values()) > 1:
            raise ValueError("only one upstream can have default = true")
        if self.helper.upstream is not None and self.helper.upstream not in self.upstreams:
            raise ValueError("helper.upstream must name one of [upstreams]")
        if self.embeddings.upstream is not None and self.embeddings.upstream not in self.upstreams:
            raise ValueError("embeddings.upstream must name one of [upstreams]")
        if self.embeddings.upstream is not None and not self.embeddings.model:
            raise ValueError("embeddings.upstream needs embeddings.model")
        return self

    def embedder(self) -> tuple[str, UpstreamSettings | None]:
        """The embedding model, and the provider that runs it."""
        upstream = self.embeddings.upstream
        return self.embeddings.model, None if upstream is None else self.upstreams[upstream]

    def for_upstream(self, upstream: UpstreamSettings) -> "Settings":
        """These settings with that upstream's own limits applied."""
        limits = {key: getattr(upstream, key) for key in ("replay", "recall_chars", "profile_chars")}
        limits = {key: value for key, value in limits.items() if value is not None}
        if not limits and upstream.tools is None:
            return self
        tools = self.tools.model_copy(update={"mode": upstream.tools or self.tools.mode})
        return self.model_copy(update={"recall": self.recall.model_copy(update=limits), "tools": tools})

    def fixed_at_start(self) -> dict[str, object]:
        """The settings that a running server cannot change."""
        server = {f"server.{key}": getattr(self.server, key) for key in ("host", "port", "tls_cert", "tls_key")}
        return server | {"store.key_file": self.store.key_file}


def parse_settings(raw: bytes) -> Settings:
    try:
        return Settings.model_validate(tomllib.loads(text_of(raw)))
    except ValidationError as error:
        raise BadInput(describe(error)) from None
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"it is not valid TOML: {error}") from None
    except ValueError as error:
        raise BadInput(str(error)) from None


class SettingsFile:
    """The settings in force. A file that is broken or has gone keeps the last good ones and sets `problem`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.problem = ""
        self._raw: bytes | None = None
        self._settings = Settings()
        self._at_start = self.current().fixed_at_start()

    def current(self) -> Settings:
        # Comparing the bytes takes microseconds and, unlike a timestamp, cannot miss an edit.
        try:
            raw = self.path.read_bytes()
        except FileNotFoundError:
            raw = b""
            if self._settings.model_fields_set:  # as when its disk is unmounted; the defaults have no provider
                self._raw = None
                self._report("it has gone")
                return self._settings
        except OSError as error:
            self._raw = None
            self._report(f"it cannot be read: {error.strerror}")
            return self._settings
        if raw != self._raw:
            try:
                self._settings, self.problem = parse_settings(raw), ""
            except BadInput as error:
                self._report(str(error))
            self._raw = raw
        return self._settings

    def awaiting_restart(self) -> list[str]:
        return [key for key, value in self.current().fixed_at_start().items() if value != self._at_start[key]]

    def _report(self, cause: str) -> None:
        problem = f"{self.path.name} is broken: {cause}"
        if problem != self.problem and self._settings.model_fields_set:
            log.warning("%s. The last good settings stay in force.", problem)
        self.problem = problem
