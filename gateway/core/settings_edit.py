"""Changes keys in `config.toml`, and leaves its comments and layout as they are."""

from collections.abc import Mapping, MutableMapping
from pathlib import Path
from typing import Any

import tomlkit

from gateway.core.errors import BadInput, GatewayError
from gateway.core.home import locked, write_atomically
from gateway.core.reading import text_of
from gateway.core.settings import parse_settings

Patch = Mapping[str, Mapping[str, Any]]  # values by section and key; None brings back the default


class CannotSave(GatewayError):
    """The settings file is broken or cannot be written."""


def save_settings(path: Path, patch: Patch) -> None:
    """Apply the whole patch or, if the result would not be valid, none of it."""
    try:
        with locked(path.parent, 10, f"{path.name}.lock"):
            before = path.read_bytes() if path.exists() else b""
            try:
                parse_settings(before)
            except BadInput as error:
                raise CannotSave(f"{path.name} is broken, so it was left as it is: {error}") from None
            after = _patched(text_of(before), patch)
            parse_settings(after)
            if after != before:
                write_atomically(path, after)
    except OSError as error:
        raise CannotSave(f"{path.name} cannot be written: {error.strerror}") from None


def _patched(text: str, patch: Patch) -> bytes:
    document = tomlkit.parse(text)
    for section, values in patch.items():
        for key, value in values.items():
            name = _spelled(document, section)
            if value is None:
                document.get(name, {}).pop(_spelled(document.get(name, {}), key), None)
                continue
            if name not in document:
                document[name] = tomlkit.table()
            table: Any = document[name]
            try:
                table[_spelled(table, key)] = value
            except (TypeError, ValueError):
                raise BadInput(f"{section}.{key}: TOML cannot hold that value") from None
    patched = document.as_string()
    if "\r\n" in text:
        patched = patched.replace("\r\n", "\n").replace("\n", "\r\n")
    return patched.encode("utf-8", "backslashreplace")


def _spelled(table: MutableMapping[str, Any], key: str) -> str:
    """Keys may be written in any case, and a second spelling must not appear beside the first."""
    return next((each for each in table if each.lower() == key.lower()), key)
