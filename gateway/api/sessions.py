"""The sessions seen lately, and the lists that switch their memory on and off."""

from dataclasses import replace
from functools import partial
from typing import get_args

from pydantic import BaseModel, Field

from gateway.api.http import Call, HttpError, Visitor
from gateway.api.shapes import Seconds, Strict
from gateway.core.policy import REASONS, Decision, ListName, Policy, decide, with_entry
from gateway.core.traffic import SeenSession
from gateway.memory import workspaces
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.services import Services

_LIST_BEHIND: dict[str, ListName] = {
    "excluded": "exclude",
    "read-only": "read_only",
    "workspace-excluded": "exclude_workspaces",
}


class Session(BaseModel):
    names: tuple[str, ...] = Field(description="The most specific last.")
    agent: str
    workspace: str
    requests: int
    time: Seconds
    on: bool
    reason: str
    why: str = Field(description="The reason, in words.")
    entry: str = Field(description="The entry that excludes it or makes it read-only, if the caller may see that.")


class Sessions(BaseModel):
    sessions: list[Session]


class Entry(BaseModel):
    entry: str
    fixed: bool = Field(description="It is in the policy file, which this caller's changes do not reach.")


class Lists(BaseModel):
    lists: dict[ListName, list[Entry]]
    allow_all: bool
    own: bool = Field(description="Whether changes go to the owner's lists in the store, not to the policy file.")
    unlisted: bool = Field(description="Whether entries of the operator's allow list apply, which are not shown.")


class ListChange(Strict):
    list: ListName
    entry: str = Field(max_length=1000, description="A session's name, a workspace, or a glob.")
    present: bool = Field(default=True, description="False takes it off the list.")


def seen(call: Call) -> Sessions:
    """The sessions that this process has seen, each with the decision that its next request would get."""
    admin, owner, shown = call.admin, call.owner, lists(call).lists
    policy, found = admin.services.policy_for(owner), []
    recalls = admin.services.settings.current().recall.mode != "off"
    for each in admin.traffic.sessions.latest(owner.name):
        decision = _next_decision(policy, each, granted=any(map(admin.traffic.grant, each.names)))
        why = REASONS[decision.reason] if recalls or not decision.on else "allowed, but recall is set to nothing"
        name = _LIST_BEHIND.get(decision.reason)
        entry = _entry_behind(owner, name, [listed.entry for listed in shown[name]], each) if name else ""
        facts = {key: getattr(each, key) for key in ("names", "agent", "requests", "time")}
        found.append(
            Session(on=decision.on, reason=decision.reason, why=why, entry=entry, workspace=each.places[0], **facts)
        )
    return Sessions(sessions=found)


def _next_decision(policy: Policy, seen: SeenSession, *, granted: bool) -> Decision:
    """Put its latest request to the policy as it stands now."""
    before = seen.decision
    if before.reason in ("header", "temporary-chat", "other-user"):
        return before
    decision = decide(policy, seen.names, seen.places, granted=granted)
    return before if before.reason == "workspace-unknown" and decision.on and policy.exclude_workspaces else decision


def _entry_behind(owner: OwnerMemory, name: ListName, entries: list[str], seen: SeenSession) -> str:
    def is_behind(entry: str) -> bool:
        folders = workspaces.excluded_with(owner, (), (entry,))
        alone = replace(Policy(allow_all=True, same_folders=folders), **{name: (entry,)})  # type: ignore[arg-type]
        return _LIST_BEHIND.get(decide(alone, seen.names, seen.places).reason) == name

    return next(filter(is_behind, entries), "")


def lists(call: Call) -> Lists:
    """The lists in force for the caller."""
    services, who, owner = call.services, call.visitor, call.owner
    own, policy, in_file = _edits_own_lists(services, owner, who), services.policy_for(owner), services.policy.current()
    found: dict[ListName, list[Entry]] = {}
    for name in get_args(ListName):
        # An owner's allow list replaces the file's. The others add to it.
        fixed: tuple[str, ...] = getattr(in_file, name) if own and name != "allow" else ()
        found[name] = [Entry(entry=entry, fixed=False) for entry in getattr(policy, name)[len(fixed) :]]
        if who.is_operator:  # the names that the operator excludes are no business of other owners
            found[name] += (Entry(entry=entry, fixed=True) for entry in fixed)
    hidden = services.allowed_by_operator(owner)
    shown = [each for each in found["allow"] if who.is_operator or each.entry not in hidden]
    unlisted = shown != found["allow"]
    return Lists(lists=found | {"allow": shown}, allow_all=policy.allow_all, own=own, unlisted=unlisted)


def change_list(call: Call, given: ListChange) -> Lists:
    """Add an entry to a list, or take one off. A change that would switch other sessions is refused."""
    services, who, owner = call.services, call.visitor, call.owner
    edit = partial(with_entry, name=given.list, entry=given.entry, present=given.present)
    if _edits_own_lists(services, owner, who):
        services.change_own_lists(owner, edit)
    else:
        try:
            services.policy.change(edit)
        except OSError as error:
            raise HttpError(409, f"The policy file cannot be written: {error.strerror}") from None
    return lists(call)


def _edits_own_lists(services: Services, owner: OwnerMemory, who: Visitor) -> bool:
    """Return whether changes go to the owner's lists in the store, and not to the policy file, which holds for all."""
    owner.refresh()
    services.keyring.refresh()
    has_own = services.policy_for(owner) != services.policy.current()
    return not who.is_operator or services.is_shared or services.keyring.has_other_owners or has_own
