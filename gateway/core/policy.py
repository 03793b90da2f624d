"""Who gets memory. `decide` is the one policy check."""

import fnmatch
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Literal

from gateway.core.errors import BadInput

ListName = Literal["allow", "exclude", "read_only", "exclude_workspaces"]
_DRIVE = re.compile(r"^/(?:/\?/)?([A-Za-z])(?::|%3[Aa])(?=/|$)")  # as in a file URL, or an extended Windows path


@dataclass(frozen=True, slots=True, kw_only=True)
class Policy:
    allow: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    allow_all: bool = False
    read_only: tuple[str, ...] = ()
    exclude_workspaces: tuple[str, ...] = ()
    same_folders: tuple[str, ...] = field(default=(), compare=False)  # the excluded ones under their other names
    audit_token: str | None = None
    missing: bool = False
    unreadable: bool = False
    problem: str = ""  # why the file cannot be trusted

    def excludes(self, names: Sequence[str], workspace: str) -> bool:
        return is_listed(names, self.exclude) or self.excludes_workspace(workspace)

    def excludes_workspace(self, workspace: str) -> bool:
        """Whether it is excluded, or lies inside a folder that is."""
        if not workspace or not self.exclude_workspaces:
            return False
        path = workspace_key(workspace)
        entries = [workspace_key(entry) for entry in (*self.exclude_workspaces, *self.same_folders)]
        inside = any(path.casefold().startswith(f"{entry.casefold()}/") for entry in entries)
        return inside or is_listed([path], (*entries, *(f"{entry}/*" for entry in entries)))


@dataclass(frozen=True, slots=True)
class Decision:
    on: bool
    reason: str
    read_only: bool = False


def decide(
    policy: Policy,
    names: Sequence[str],
    workspaces: Iterable[str] = (),
    *,
    header: str | None = None,
    granted: bool = False,
) -> Decision:
    """Decide whether memory is on. `header` is `X-Memory`, which only narrows; `granted` is the consent of `run`."""
    asked = "on" if header is None else header.strip().lower()
    if asked not in ("on", "read"):
        return Decision(False, "header")
    if policy.problem:
        return Decision(False, "policy-unreadable" if policy.unreadable else "policy-broken")
    if policy.missing and not granted:
        return Decision(False, "no-policy")
    if is_listed(names, policy.exclude):
        return Decision(False, "excluded")
    if policy.exclude_workspaces and any(map(policy.excludes_workspace, workspaces)):
        return Decision(False, "workspace-excluded")
    if not names:
        return Decision(False, "no-session")
    if not granted and not (is_listed(names, policy.allow) if policy.allow else policy.allow_all):
        return Decision(False, "not-allowed")
    read_only = asked == "read" or is_listed(names, policy.read_only)
    return Decision(True, "read-only" if read_only else "allowed", read_only)


REASONS = {
    "allowed": "allowed",
    "read-only": "allowed to recall, not to store",
    "header": "its X-Memory header switched memory off",
    "policy-broken": "the policy file is broken",
    "policy-unreadable": "the policy file cannot be read",
    "no-policy": "there is no policy file yet",
    "excluded": "one of its names is excluded",
    "workspace-excluded": "its workspace is excluded",
    "workspace-unknown": "workspaces are excluded, and this request does not show which it is in; add /w/NAME",
    "temporary-chat": "its chat server marks it as a temporary chat",
    "other-user": "its chat server names another user than the first; give them a key, or list them in chat_users",
    "no-session": "it has no session name; put /s/NAME in the base URL",
    "not-allowed": "none of its names is allowed",
}


def with_entry(policy: Policy, name: ListName, entry: str, *, present: bool) -> Policy:
    """The policy with one entry added or removed. Refuses to switch other sessions on or off."""
    if not (entry := entry.strip()):
        raise BadInput("The name is empty.")
    before: tuple[str, ...] = getattr(policy, name)
    others = tuple(each for each in before if each.casefold() != entry.casefold())
    if present and others != before:
        return policy
    if not present and others == before:
        raise BadInput(f"{entry!r} is not in the {name} list.")
    after = (*others, entry) if present else others
    if name == "allow" and policy.allow_all and bool(before) != bool(after):
        raise BadInput(
            "allow_all is true, so every session is allowed already, and a first allow entry would switch"
            " all the others off. Set allow_all to false first."
            if present
            else "allow_all is true, so removing the last allow entry would switch every session on."
            " Set allow_all to false first, or exclude this session."
        )
    return replace(policy, **{name: after})  # type: ignore[arg-type]


def workspace_key(path: str) -> str:
    """One spelling for a folder, whichever way its slashes lean."""
    path = _DRIVE.sub(r"\1:", path.strip().replace("\\", "/"))
    return path.rstrip("/") or path


def is_listed(names: Sequence[str], entries: tuple[str, ...]) -> bool:
    return bool(entries) and any(map(_matcher(entries), map(str.casefold, names)))


@lru_cache(maxsize=256)
def _matcher(entries: tuple[str, ...]) -> Callable[[str], object]:
    """Compile the globs. Each also matches itself, since a name may hold a glob's marks."""
    folded = [entry.casefold() for entry in entries]
    return re.compile("|".join([*map(re.escape, folded), *map(fnmatch.translate, folded)])).fullmatch
