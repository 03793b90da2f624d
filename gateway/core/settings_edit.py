"""Changes keys in `config.toml`, and leaves its comments and layout as they are."""

from collections.abc import Callable, Mapping, MutableMapping
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit import TOMLDocument
from tomlkit.items import Array, InlineTable

from gateway.core.errors import BadInput, GatewayError
from gateway.core.home import locked, write_atomically
from gateway.core.reading import text_of
from gateway.core.settings import parse_settings

Patch = Mapping[str, Mapping[str, Any]]  # values by section and key; None brings back the default


class CannotSave(GatewayError):
    """The settings file is broken or cannot be written."""


def save_settings(path: Path, patch: Patch) -> None:
    """Apply the whole patch or, if the result would not be valid, none of it."""
    _save(path, lambda document: _patch(document, patch))


def save_upstreams(path: Path, changes: Mapping[str, Mapping[str, Any] | None]) -> None:
    """Set keys of the named upstreams. None removes a key, or a whole upstream."""

    def edit(document: TOMLDocument) -> None:
        section = _spelled(document, "upstreams")
        for name, values in changes.items():
            if section not in document:
                document[section] = tomlkit.table(is_super_table=True)
            upstreams: Any = document[section]
            if values is None:
                del upstreams[name]
                continue
            if name not in upstreams:
                upstreams[name] = tomlkit.inline_table() if isinstance(upstreams, InlineTable) else tomlkit.table()
            for key, value in values.items():
                _set(upstreams[name], key, value)

    _save(path, edit)


def _save(path: Path, edit: Callable[[TOMLDocument], None]) -> None:
    try:
        with locked(path.parent, 10, f"{path.name}.lock"):
            before = path.read_bytes() if path.exists() else b""
            try:
                parse_settings(before)
            except BadInput as error:
                raise CannotSave(f"{path.name} is broken, so it was left as it is: {error}") from None
            after = _edited(text_of(before), edit)
            parse_settings(after)
            if after != before:
                write_atomically(path, after)
    except OSError as error:
        raise CannotSave(f"{path.name} cannot be written: {error.strerror}") from None


def _patch(document: TOMLDocument, patch: Patch) -> None:
    for section, values in patch.items():
        for key, value in values.items():
            name = _spelled(document, section)
            if name not in document and value is not None:
                document[name] = tomlkit.table()
            try:
                _set(document.get(name, {}), key, value)
            except (TypeError, ValueError):
                raise BadInput(f"{section}.{key}: TOML cannot hold that value") from None


def _set(table: MutableMapping[str, Any], key: str, value: object) -> None:
    key = _spelled(table, key)
    if value is None:
        table.pop(key, None)
    elif isinstance(value, list) and isinstance(entries := table.get(key), Array):
        # In place, so that the entries which stay keep their comments.
        for kind, start, end, new_start, new_end in reversed(_differences(entries, value)):
            if kind != "equal":
                del entries[start:end]
                for each in reversed(value[new_start:new_end]):
                    entries.insert(start, each)
    else:
        table[key] = value


def _edited(text: str, edit: Callable[[TOMLDocument], None]) -> bytes:
    edit(document := tomlkit.parse(text))
    patched = _with_comments(text, document.as_string())
    if "\r\n" in text:
        patched = patched.replace("\r\n", "\n").replace("\n", "\r\n")
    return patched.encode("utf-8", "backslashreplace")


def _with_comments(before: str, after: str) -> str:
    """Mend what tomlkit does with the comments above a table, which it takes for the end of the table before."""
    old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
    lines: list[str] = []
    for kind, start, end, new_start, new_end in _differences(old, new):
        at = len(lines)
        if kind == "insert" and "=" in new[new_start] and "".join(old[start : start + 1]).lstrip().startswith("["):
            while at and lines[at - 1].lstrip()[:1] in ("", "#"):
                at -= 1
        lines[at:at] = new[new_start:new_end]
        if kind in ("delete", "replace"):
            lines += (line for line in old[start:end] if line.lstrip().startswith("#") and line.strip() not in after)
    return "".join(lines)


def _differences(old: list[Any], new: list[Any]) -> list[tuple[str, int, int, int, int]]:
    return [*SequenceMatcher(None, list(map(str, old)), list(map(str, new)), autojunk=False).get_opcodes()]


def _spelled(table: MutableMapping[str, Any], key: str) -> str:
    """Keys may be written in any case, and a second spelling must not appear beside the first."""
    return next((each for each in table if each.lower() == key.lower()), key)
