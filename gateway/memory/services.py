"""What every entry point works with: the home, the settings, the policy and the owners' memory."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError

from gateway.core.errors import BadInput
from gateway.core.home import Home
from gateway.core.policy import ListName, Policy
from gateway.core.policy_file import PolicyFile
from gateway.core.reading import text_of
from gateway.core.records import View
from gateway.core.settings import SettingsFile
from gateway.core.validation import describe
from gateway.dialects.agents import Agent, Agents, built_in, parse_agent
from gateway.memory import workspaces
from gateway.memory.derived_files import DerivedFiles
from gateway.memory.keyring import Keyring
from gateway.memory.meaning.finder import Finder
from gateway.memory.owner_memory import OwnerMemory, Owners, put_state
from gateway.memory.replay_secrets import ReplaySecrets
from gateway.memory.spool import Spool
from gateway.store.store import Store

OWN_LISTS = "policy"
_LISTS: tuple[ListName, ...] = get_args(ListName)


@dataclass(slots=True)
class Services:
    home: Home
    settings: SettingsFile
    policy: PolicyFile
    store: Store
    derived_files: list[DerivedFiles] = field(init=False, default_factory=list)  # the entry point adds them
    replay_secrets: ReplaySecrets = field(init=False, default=ReplaySecrets(""))  # a server gives it its key
    owners: Owners = field(init=False)
    keyring: Keyring = field(init=False)
    _agents: Agents | None = field(init=False, default=None)
    spool: Spool = field(init=False)
    finder: Finder = field(init=False, default_factory=Finder)

    def __post_init__(self) -> None:
        self.owners = Owners(self.store, self._before_change, None if self.is_shared else self.home)
        self.keyring = Keyring(self.store)
        self.spool = Spool(self.home, self.store.seal)

    @property
    def is_shared(self) -> bool:
        """Whether other machines may be using the same store."""
        return self.store.engine.name != "sqlite"

    @property
    def agents(self) -> Agents:
        """The built-in clients and those of the home, read at the first use. A bad file raises BadInput."""
        if self._agents is None:
            if not os.access(self.home.path, os.R_OK):  # it is missing, or cannot be read just now
                return built_in()
            own = list(map(_read_agent, sorted(self.home.clients.glob("*.[Tt][Oo][Mm][Ll]"))))
            self._agents = Agents((*built_in().by_name.values(), *own)) if own else built_in()
        return self._agents

    def policy_for(self, owner: OwnerMemory) -> Policy:
        """Return the policy file combined with the owner's own lists, as last read. Exclusions add up."""
        policy, own = self.policy.current(), owner.cached_state(OWN_LISTS)
        own_folders = own["exclude_workspaces"] if own else ()
        if policy.exclude_workspaces or own_folders:
            policy = replace(
                policy, same_folders=workspaces.excluded_with(owner, policy.exclude_workspaces, own_folders)
            )
        if not own:
            return policy
        return replace(
            policy,
            allow=tuple(own["allow"]) or policy.allow,
            exclude=(*policy.exclude, *own["exclude"]),
            read_only=(*policy.read_only, *own["read_only"]),
            exclude_workspaces=(*policy.exclude_workspaces, *own["exclude_workspaces"]),
            missing=policy.missing and not own["allow"],
        )

    def change_own_lists(self, owner: OwnerMemory, edit: Callable[[Policy], Policy]) -> None:
        """Edit the owner's lists. Their allow list replaces the file's, so it starts as a copy of that."""
        operator = self.policy.current()
        with owner.writing() as tx:
            own = owner.cached_state(OWN_LISTS) or {}
            lists: dict[str, Any] = {name: tuple(own.get(name, ())) for name in _LISTS}
            before = Policy(allow=operator.allow, allow_all=operator.allow_all)
            before = replace(before, **{name: entries for name, entries in lists.items() if entries})
            after = edit(before)
            if operator.allow and not after.allow:
                raise BadInput(
                    "Without an allow entry of your own, the policy file's entries would apply again."
                    " Exclude this session instead."
                )
            changed: dict[str, Any] = {
                name: getattr(after, name) for name in _LISTS if getattr(after, name) != getattr(before, name)
            }
            copied = [each for each in self.allowed_by_operator(owner) if each in after.allow]
            put_state(tx, OWN_LISTS, lists | changed | {"copied": copied})

    def allowed_by_operator(self, owner: OwnerMemory) -> tuple[str, ...]:
        """Return the allow entries that are the policy file's, or were when the owner's list was copied from it."""
        own = owner.cached_state(OWN_LISTS) or {}
        return tuple(own["copied"]) if own.get("allow") and "copied" in own else self.policy.current().allow

    def before_recall(self, owner: OwnerMemory, workspace: str) -> list[str]:
        """Takes in hand edits of the files that this workspace sees, and names those that are broken."""
        return [problem for files in self.derived_files for problem in files.before_recall(owner, workspace)]

    def update_derived_files(self, owner: OwnerMemory) -> list[str]:
        return [problem for files in self.derived_files for problem in files.catch_up(owner)]

    def _before_change(self, owner: OwnerMemory) -> None:
        for files in self.derived_files:
            files.before_change(owner)

    def view(self, owner: OwnerMemory, workspace: str) -> View:
        """What a request in that workspace may see."""
        turns = self.settings.current().recall.turns
        return View(
            workspace=workspace,
            projects=workspaces.projects_of(owner),
            all_turns=turns == "all",
            shared_turns=turns == "shared",
            excluded=self.policy_for(owner).excludes,
            source_turns=owner.catalog.source_turns if owner.is_loaded else {},
        )


def _read_agent(path: Path) -> Agent:
    try:
        return parse_agent(path.stem.lower(), text_of(path.read_bytes()))
    except (OSError, ValueError) as error:
        raise BadInput(f"{path}: {describe(error) if isinstance(error, ValidationError) else error}") from None
