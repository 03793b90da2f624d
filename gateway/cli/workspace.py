"""`workspace list` and `workspace merge`."""

from pathlib import Path
from typing import Annotated

import typer

from gateway.cli.options import AsJson, Owner
from gateway.cli.output import print_json, print_table, say

workspace = typer.Typer(help="See workspaces, and mend a project that was seen under two names.", no_args_is_help=True)


@workspace.command("list")
def list_(owner_name: Owner = None, as_json: AsJson = False) -> None:
    """Show each workspace, with how many memories and turns it holds."""
    from gateway.cli.environment import open_owner
    from gateway.memory import workspaces

    found = workspaces.known(open_owner(owner_name)[1])
    if as_json:
        return print_json(found)
    rows = ((each.name or "(none)", str(each.memories), str(each.turns)) for each in found)
    return print_table(("Workspace", "Memories", "Turns"), rows, empty="There are no workspaces yet.")


@workspace.command()
def merge(
    source: Annotated[str, typer.Argument(help="The name to give up, as `workspace list` shows it.")],
    target: Annotated[str, typer.Argument(help="The name to keep. `.` is this folder.")],
    owner_name: Owner = None,
    as_json: AsJson = False,
) -> None:
    """Move a workspace's memories and turns into another. Later requests from it go there too.

    Example: memory-gateway workspace merge /old/shop /new/shop
    """
    from gateway.cli.environment import open_owner
    from gateway.core.errors import BadInput
    from gateway.memory import workspaces

    services, owner = open_owner(owner_name)
    owner.refresh()
    source, target = (str(Path(name).resolve()) if _is_relative(name) else name for name in (source, target))
    policy = services.policy_for(owner)
    if policy.excludes_workspace(source) and not policy.excludes_workspace(target):
        raise BadInput(f"{source} is excluded, and a merge would bring its turns back into recall. Undo that first.")
    moved = workspaces.merge(owner, source, target)
    if as_json:
        return print_json(moved)
    return say(f"Merged {source} into {moved.name}. Memories moved: {moved.memories}. Turns moved: {moved.turns}.")


def _is_relative(name: str) -> bool:
    return name.replace("\\", "/").partition("/")[0] in (".", "..")
