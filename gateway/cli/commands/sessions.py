"""`sessions`, `allow` and `exclude`."""

import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from gateway.cli import server_api
from gateway.cli.environment import AsJson, Owner, PolicyPath, find_home, open_services, owner_named
from gateway.cli.folders import as_folder, learn
from gateway.cli.output import print_json, print_table, say
from gateway.core.errors import BadInput, GatewayError
from gateway.core.policy import REASONS, ListName, decide, with_entry
from gateway.core.repositories import repository_at

Name = Annotated[str, typer.Argument(metavar="NAME", help="A session's name or id, or a glob such as 'notes-*'.")]
Undo = Annotated[bool, typer.Option("--undo", help="Take the entry off the list.")]


def sessions(as_json: AsJson = False) -> None:
    """Show the sessions that the running gateway has seen, and why each is on or off."""
    seen = server_api.call(find_home(), "GET", "/api/memory/sessions")["sessions"]
    if as_json:
        return print_json(seen)
    rows = (
        (
            "\n".join(each["names"]) or "(no name)",
            f"{'on' if each['on'] else 'off'}: {each['why']}" + f" ({each['entry']})" * bool(each["entry"]),
            each["agent"],
            each["workspace"],
            time.strftime("%m-%d %H:%M", time.localtime(each["time"])),
        )
        for each in seen
    )
    return print_table(
        ("Names", "Memory", "Agent", "Workspace", "Last seen"), rows, empty="No request since the start."
    )


def allow(name: Name, undo: Undo = False, owner_name: Owner = None, policy: PolicyPath = None) -> None:
    """Give a session memory, from its next request on.

    Example: memory-gateway allow work
    """
    _change("allow", name, undo, owner_name, policy)


def exclude(
    name: Name,
    undo: Undo = False,
    workspace: Annotated[bool, typer.Option("--workspace", help="NAME is a workspace or a folder.")] = False,
    owner_name: Owner = None,
    policy: PolicyPath = None,
) -> None:
    """Keep memory from a session, whatever else is allowed, and take its turns out of recall.

    Example: memory-gateway exclude 'private-*'
    """
    name = name.strip()
    is_path = "/" in name.replace("\\", "/")
    if not workspace and not undo and is_path and (as_folder(name) or Path(name)).is_dir():
        raise BadInput(f"{name} is a folder, and no session. To exclude it, add --workspace.")
    folder = as_folder(name) if workspace else None
    # `~` stays as it is, since an owner's home may be on another machine.
    entries = [str(folder) if folder and name.startswith(".") else name]
    if workspace and not folder and name and Path(name).is_dir():
        folder = as_folder(f"./{name}")
        entries = [str(folder)] if is_path else [name, str(folder)]  # a bare name may be that of a workspace too
    elif workspace and not folder and not undo and name.endswith(("/", "\\")):
        raise BadInput(f"There is no folder {name} here. Give its whole path or, for a workspace's name, no slash.")
    for entry in entries:
        _change("exclude_workspaces" if workspace else "exclude", entry, undo, owner_name, policy)
    if folder and not undo and repository_at(folder):
        with suppress(GatewayError):  # the exclusion holds even while the store cannot be opened
            learn(owner_named(open_services(policy=policy), owner_name), folder)


def _change(list_name: ListName, name: str, undo: bool, owner_name: str | None, path: Path | None) -> None:
    services = open_services(policy=path)
    edit = partial(with_entry, name=list_name, entry=name, present=not undo)
    if owner_name is None:
        services.policy.change(edit)
        where, policy = str(services.policy.path), services.policy.current()
    else:
        services.change_own_lists(owner := owner_named(services, owner_name), edit)
        where, policy = f"the lists of {owner.name}", services.policy_for(owner)
    say(f"{'Removed' if undo else 'Added'} {name!r} {'from' if undo else 'to'} {list_name} in {where}.")
    if list_name != "exclude_workspaces":
        decision = decide(policy, [name.strip()])
        say(f"Memory for it is {'on' if decision.on else 'off'}: {REASONS[decision.reason]}.")
    if list_name == "allow" and owner_name is None and services.home.database.exists():
        with suppress(GatewayError):
            (owner := services.owners.get()).refresh()
            if services.policy_for(owner).allow != policy.allow:
                say("Your own allow list goes before the file's. To change that one, add --owner default.")
