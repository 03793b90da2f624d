"""Reading and saving settings: in the gateway's own terms, and in those of dsh-long-term-memory."""

from typing import Annotated, Any, Literal

from aiohttp import web
from pydantic import BaseModel, BeforeValidator, Field, RootModel, ValidationError

from gateway.api.access import visitor
from gateway.api.http import ADMIN, Refused, from_body
from gateway.api.shapes import Strict
from gateway.core.errors import BadInput
from gateway.core.settings import Count, Positive, RecallMode, RecallSettings, ToolSettings, WriteSettings
from gateway.core.settings_edit import CannotSave, Patch, save_settings
from gateway.core.validation import Words, describe

_PLUGIN_KEYS = {
    "autoSummarize": ("writes", "auto_summarize"),
    "compressWithLLM": ("writes", "compress_with_model"),
    "injectContext": ("recall", "mode"),
    "injectTags": ("recall", "tags"),
    "requireApprovalForWrite": ("writes", "approval"),
    "charLimit": ("writes", "char_limit"),
}
_AnyObject = RootModel[dict[str, Any]]
_mode_of_boolean = BeforeValidator(lambda value: ("recent" if value else "off") if isinstance(value, bool) else value)


class Retention(BaseModel):
    retention_days: Count
    max_receipts: Positive


class Upstream(BaseModel):
    name: str
    url: str
    default: bool


class Config(BaseModel):
    recall: RecallSettings
    tools: ToolSettings
    writes: WriteSettings
    store: Retention
    upstreams: list[Upstream] = Field(description="Those in the file, for the operator only. No route changes them.")


class ConfigPatch(Strict):
    """New values by section and key. Null brings back a default."""

    recall: dict[str, Any] = Field(default={})
    tools: dict[str, Any] = Field(default={})
    writes: dict[str, Any] = Field(default={})
    store: dict[Literal["retention_days", "max_receipts"], Any] = Field(default={})


class PluginSettings(BaseModel):
    """In a request, any of them."""

    autoSummarize: bool | None = None
    compressWithLLM: bool | None = None
    injectContext: Annotated[RecallMode | None, _mode_of_boolean] = None
    injectTags: Words | None = None
    requireApprovalForWrite: bool | None = None
    charLimit: Count | None = None


def config(request: web.Request, body: bytes) -> Config:
    """The settings in force for recall, tools, writes and retention."""
    who, settings = visitor(request), request.app[ADMIN].services.settings.current()
    upstreams = settings.upstreams if who.is_operator else {}
    # Validated afresh, so that defaults count as set and appear in the answer.
    values = settings.model_dump(include={"recall", "tools", "writes", "store"})
    listed = [Upstream(name=name, url=each.url, default=each.default) for name, each in upstreams.items()]
    return Config.model_validate(values | {"upstreams": listed})


def change_config(request: web.Request, body: bytes) -> Config:
    """Save settings to `config.toml`, keeping its comments. They apply to the next request."""
    _require_operator(request)
    _save(request, from_body(body, ConfigPatch).model_dump())
    return config(request, body)


def plugin_settings(request: web.Request, body: bytes) -> PluginSettings:
    """Six of the settings, under the plugin's names."""
    visitor(request)
    settings = request.app[ADMIN].services.settings.current().model_dump()
    return PluginSettings(**{name: settings[section][key] for name, (section, key) in _PLUGIN_KEYS.items()})


def change_plugin_settings(request: web.Request, body: bytes) -> PluginSettings:
    """Save any of those six settings to `config.toml`."""
    _require_operator(request)
    try:
        given = PluginSettings.model_validate(from_body(body, _AnyObject).root).model_dump(exclude_none=True)
    except ValidationError as error:
        raise Refused(422, describe(error)) from None
    if not given:
        raise BadInput(f"Give at least one of {', '.join(_PLUGIN_KEYS)}.")
    patch: dict[str, dict[str, Any]] = {}
    for name, value in given.items():
        section, key = _PLUGIN_KEYS[name]
        patch.setdefault(section, {})[key] = value
    _save(request, patch)
    return plugin_settings(request, body)


def _require_operator(request: web.Request) -> None:
    if not visitor(request).is_operator:
        raise Refused(403, "Settings hold for every owner, so only the admin token can change them.")


def _save(request: web.Request, patch: Patch) -> None:
    try:
        save_settings(request.app[ADMIN].services.settings.path, patch)
    except CannotSave as error:
        raise Refused(409, str(error)) from None
    except BadInput as error:
        raise Refused(422, str(error)) from None
