"""What every entry point works with: the home, the settings, the policy and the owners' memory."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, get_args

from gateway.ground.errors import BadInput
from gateway.ground.home import Home
from gateway.ground.policy import ListName, Policy
from gateway.ground.policy_file import PolicyFile
from gateway.ground.records import View
from gateway.ground.settings import SettingsFile
from gateway.memory.copies import Copies
from gateway.memory.owners import Keyring
from gateway.memory.space import Space, Spaces, put_state
from gateway.store.store import Store

_OWN_LISTS = "policy"
_LISTS: tuple[ListName, ...] = get_args(ListName)


@dataclass(slots=True)
class Services:
    home: Home
    settings: SettingsFile
    policy: PolicyFile
    store: Store
    copies: list[Copies] = field(init=False, default_factory=list)  # the entry point adds them
    spaces: Spaces = field(init=False)
    keyring: Keyring = field(init=False)

    def __post_init__(self) -> None:
        self.spaces = Spaces(self.store, self.copies)
        self.keyring = Keyring(self.store)

    @property
    def is_shared(self) -> bool:
        """Whether other machines may be using the same store."""
        return self.store.engine.name != "sqlite"

    def policy_for(self, space: Space) -> Policy:
        """The policy file, under the owner's own lists as last read. Its exclusions hold for everyone."""
        policy = self.policy.current()
        if not (own := space.cached_state(_OWN_LISTS)):
            return policy
        return replace(
            policy,
            allow=tuple(own["allow"]) or policy.allow,
            exclude=(*policy.exclude, *own["exclude"]),
            read_only=(*policy.read_only, *own["read_only"]),
            exclude_workspaces=(*policy.exclude_workspaces, *own["exclude_workspaces"]),
            missing=policy.missing and not own["allow"],
        )

    def change_own_lists(self, space: Space, edit: Callable[[Policy], Policy]) -> None:
        """An owner's first allow entry takes over from the file's, so it starts from a copy of them."""
        operator = self.policy.current()
        with space.writing() as tx:
            own = space.cached_state(_OWN_LISTS) or {}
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
            put_state(tx, _OWN_LISTS, lists | changed)

    def before_recall(self, space: Space, workspace: str) -> list[str]:
        """Takes in hand edits of the files that this workspace sees, and names those that are broken."""
        return [problem for copies in self.copies for problem in copies.before_recall(space, workspace)]

    def update_copies(self, space: Space) -> list[str]:
        return [problem for copies in self.copies for problem in copies.catch_up(space)]

    def view(self, space: Space, workspace: str) -> View:
        """What a request in that workspace may see."""
        all_turns = self.settings.current().recall.turns == "all"
        return View(workspace=workspace, all_turns=all_turns, excluded=self.policy_for(space).excludes)
