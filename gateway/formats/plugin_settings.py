"""The session lists and settings that the two plugins keep in a DeepSeek Harness home."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, Field

from gateway.core.policy import Policy, with_entry
from gateway.core.reading import validated
from gateway.core.records import DEFAULT_OWNER
from gateway.core.settings import Settings
from gateway.core.settings_edit import Patch, save_settings
from gateway.formats.intake import Intake
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.services import Services

V2_CONFIG = "dsh-memory-v2-config.json"
OUR_NAME = {
    "injectContext": "recall.mode",
    "injectTags": "recall.tags",
    "maxInjectedChars": "recall.recall_chars",
    "autoSummarize": "writes.auto_summarize",
    "compressWithLLM": "writes.compress_with_model",
    "requireApprovalForWrite": "writes.approval",
    "charLimit": "writes.char_limit",
    "scanThreatsOnWrite": "writes.scan",
}
_OLD_MODES = {"true": "recent", "false": "off"}


class _Lists(BaseModel):
    """The session lists of dsh-memory-v2. Its audit token is a secret, and is not read."""

    allow: list[str] = Field([], alias="会话白名单")
    exclude: list[str] = Field([], alias="排除会话")
    allow_all: Any = Field(None, alias="启用全部会话")
    owners: Any = Field(None, alias="会话归属")


@dataclass(slots=True)
class PluginSettings:
    allow: list[str] = field(default_factory=list)
    exclude: list[str] = field(default_factory=list)
    allow_all: bool = False
    settings: dict[str, Any] = field(default_factory=dict)  # under our own names

    def described(self) -> list[str]:
        values = {"allow": self.allow, "exclude": self.exclude, "allow_all": self.allow_all}
        found = {name: value for name, value in values.items() if value} | self.settings
        return [f"{name}: {', '.join(value) if isinstance(value, list) else value}" for name, value in found.items()]


def read_settings(intake: Intake, home: Path) -> PluginSettings:
    found = PluginSettings()
    try:
        lists = validated(_Lists, intake.read_json(home / V2_CONFIG, dict))
        found = PluginSettings(lists.allow, lists.exclude, lists.allow_all is True and not lists.allow)
        if lists.owners is not None:
            intake.note("dsh-memory-v2 0.3 is on for every session. Here a session is off until you allow it.")
    except ValueError as error:
        intake.skip(V2_CONFIG, error)
    theirs = _yaml_section(intake, home / "settings.yaml") | intake.read_json(home / "dsh-memory/settings.json", dict)
    for name, value in theirs.items():
        if name.endswith("File"):
            intake.note(f"The setting {name} names {value}, which needs an import of its own.")
        elif name not in OUR_NAME:
            intake.note(f"The setting {name} has no counterpart here.")
        else:
            section, key = OUR_NAME[name].split(".")
            value = _OLD_MODES.get(str(value).lower(), value) if key == "mode" else value
            try:
                checked = getattr(validated(Settings, {section: {key: value}}), section)
                found.settings[OUR_NAME[name]] = getattr(checked, key)
            except ValueError as error:
                intake.skip(f"the setting {name}", error)
    return found


def carry_over(services: Services, owner: OwnerMemory, found: PluginSettings) -> None:
    """Add the plugins' lists to ours. Settings hold for every owner, so only the default owner's are saved."""

    def extended(policy: Policy) -> Policy:
        for entry in found.exclude:
            policy = with_entry(policy, "exclude", entry, present=True)
        for entry in found.allow if policy.allow or not policy.allow_all else ():
            policy = with_entry(policy, "allow", entry, present=True)
        return replace(policy, allow_all=True) if found.allow_all and not policy.allow else policy

    if owner.name != DEFAULT_OWNER:
        services.change_own_lists(owner, extended)
        return
    services.policy.change(extended)
    if found.settings:
        save_settings(services.settings.path, as_patch(found.settings))


def as_patch(values: dict[str, Any]) -> Patch:
    """Group values by section, from names such as `recall.mode`."""
    patch: dict[str, dict[str, Any]] = {}
    for name, value in values.items():
        section, key = name.split(".")
        patch.setdefault(section, {})[key] = value
    return patch


def _yaml_section(intake: Intake, path: Path) -> dict[str, Any]:
    try:
        # This loader builds nothing but strings, lists and dicts, whatever tags the host's file uses.
        document = yaml.load(path.read_bytes(), yaml.BaseLoader)
    except FileNotFoundError:
        return {}
    except (OSError, yaml.YAMLError, RecursionError):
        intake.skip(path.name, "it cannot be read as YAML")  # the parser's message may quote a key of the host's
        return {}
    section = document.get("long-term-memory") if isinstance(document, dict) else None
    return section if isinstance(section, dict) else {}
