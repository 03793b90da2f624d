"""`sessions.json`: reading it, in either spelling, and changing it."""

import json
import logging
import os.path
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, StrictStr, ValidationError

from gateway.core.errors import BadInput
from gateway.core.home import locked, write_atomically
from gateway.core.policy import Policy
from gateway.core.validation import describe

log = logging.getLogger(__name__)

_OTHER_SPELLING = {
    "会话白名单": "allow",
    "排除会话": "exclude",
    "启用全部会话": "allow_all",
    "候选接口令牌": "audit_token",
}


class _Document(BaseModel):
    model_config = ConfigDict(extra="forbid")

    allow: list[StrictStr] = []
    exclude: list[StrictStr] = []
    allow_all: Any = False
    read_only: list[StrictStr] = []
    exclude_workspaces: list[StrictStr] = []
    audit_token: StrictStr | None = None


def _english(key: str) -> str:
    return _OTHER_SPELLING.get(key.strip(), key.strip().lower())


def _merge_spellings(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Merge keys that are given twice, so that no list of exclusions is dropped."""
    merged: dict[str, Any] = {}
    for spelling, value in pairs:
        key = _english(spelling)
        if isinstance(merged.get(key), list) and isinstance(value, list):
            merged[key] = merged[key] + value
        elif merged.get(key) is None:
            merged[key] = value
        elif value is not None and merged[key] != value:
            raise ValueError(f"{key} is given twice, with different values")
    return merged


def parse_policy(raw: bytes) -> Policy:
    """Parse the file. If it is broken, return a policy under which everything is off."""
    try:
        document = _Document.model_validate(json.loads(raw, object_pairs_hook=_merge_spellings))
    except ValidationError as error:
        return Policy(problem=describe(error))
    except (ValueError, RecursionError) as error:
        return Policy(problem=f"it is not valid JSON: {error}")
    return Policy(
        allow=_entries(document.allow),
        exclude=_entries(document.exclude),
        allow_all=document.allow_all is True,
        read_only=_entries(document.read_only),
        # Unlike Path.expanduser, this leaves alone an entry such as `~nobody` that it cannot expand.
        exclude_workspaces=_entries(list(map(os.path.expanduser, document.exclude_workspaces))),
        audit_token=document.audit_token,
    )


def _entries(entries: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(entry.strip() for entry in entries))


class PolicyFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._last: tuple[bytes, Policy] | None = None

    def current(self) -> Policy:
        try:
            raw = self.path.read_bytes()
        except FileNotFoundError:
            return Policy(missing=True)
        except OSError as error:
            return Policy(unreadable=True, problem=f"it cannot be read: {error.strerror}")
        if self._last is None or self._last[0] != raw:
            self._last = (raw, parse_policy(raw))
            if problem := self._last[1].problem:
                log.warning("Memory is off, because %s is broken: %s", self.path.name, problem)
        return self._last[1]

    def change(self, edit: Callable[[Policy], Policy]) -> None:
        """Rewrites only the keys that `edit` changes, under the spelling that the file uses."""
        with locked(self.path.parent, 10, f"{self.path.name}.lock"):
            before = self.current()
            if before.problem:
                raise BadInput(f"{self.path} is broken, so it was left as it is: {before.problem}")
            after = edit(before)
            if after == before:
                return
            pairs = [] if before.missing else json.loads(self.path.read_bytes(), object_pairs_hook=list)
            document: dict[str, Any] = _Document().model_dump() if before.missing else {}
            spelled = {_english(key): key for key, _ in pairs}
            for key in _Document.model_fields:
                if key in spelled or getattr(after, key) != getattr(before, key):
                    document[spelled.get(key, key)] = getattr(after, key)
            text = json.dumps(document, ensure_ascii=False, indent=2) + "\n"
            write_atomically(self.path, text.encode("utf-8", "backslashreplace"))
