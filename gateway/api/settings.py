"""Reading and saving settings."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from gateway.api.http import Call, HttpError
from gateway.api.shapes import Strict
from gateway.core.errors import BadInput
from gateway.core.settings import Count, Positive, RecallSettings, ToolSettings, UpstreamSettings, WriteSettings
from gateway.core.settings_edit import CannotSave, Patch, save_settings
from gateway.memory.chores import apply_retention


class Retention(BaseModel):
    retention_days: Count
    max_receipts: Positive


class Upstream(BaseModel):
    name: str
    url: str
    default: bool
    overrides: dict[str, Any] = Field(description="Its own values, by the `section.key` that each takes the place of.")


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


def config(call: Call) -> Config:
    """The settings in force for recall, tools, writes and retention."""
    who, settings = call.visitor, call.services.settings.current()
    upstreams = settings.upstreams if who.is_operator else {}
    # Validated afresh, so that defaults count as set and appear in the answer.
    values = settings.model_dump(include={"recall", "tools", "writes", "store"})
    listed = [
        Upstream(name=name, url=each.url, default=each.default, overrides=_overrides(each))
        for name, each in upstreams.items()
    ]
    return Config.model_validate(values | {"upstreams": listed})


def _overrides(upstream: UpstreamSettings) -> dict[str, Any]:
    values = {f"recall.{key}": getattr(upstream, key) for key in ("replay", "recall_chars", "profile_chars")}
    return {key: value for key, value in (values | {"tools.mode": upstream.tools}).items() if value is not None}


def change_config(call: Call, given: ConfigPatch) -> Config:
    """Save settings to `config.toml`, keeping its comments. They apply to the next request."""
    before = call.services.settings.current().store.retention_days
    save_patch(call, given.model_dump())
    if call.services.settings.current().store.retention_days != before:
        apply_retention(call.services)
    return config(call)


def save_patch(call: Call, patch: Patch) -> None:
    try:
        save_settings(call.services.settings.path, patch)
    except CannotSave as error:
        raise HttpError(409, str(error)) from None
    except BadInput as error:
        raise HttpError(422, str(error)) from None
