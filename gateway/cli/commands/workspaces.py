"""`workspace list`, `workspace merge` and `workspace split`."""

import sys
from typing import Annotated

import typer

from gateway.cli.environment import AsJson, Owner, open_owner
from gateway.cli.folders import as_folder, workspace_named
from gateway.cli.output import agrees, print_json, print_table, say
from gateway.core.errors import BadInput
from gateway.core.text import counted
from gateway.memory import workspaces

workspace = typer.Typer(help="See workspaces, and join or part them.", no_args_is_help=True)


@workspace.command("list")
def list_workspaces(owner_name: Owner = None, as_json: AsJson = False) -> None:
    """Show each project, with how many memories and turns it holds, and its other names."""
    found = workspaces.known(open_owner(owner_name)[1])
    if as_json:
        return print_json(found)
    rows = ((each.name or "(none)", str(each.memories), str(each.turns), "\n".join(each.joined)) for each in found)
    return print_table(("Workspace", "Memories", "Turns", "Also"), rows, empty="There are no workspaces yet.")


@workspace.command()
def merge(
    source: Annotated[str, typer.Argument(help="The workspace to join, as `workspace list` shows it.")],
    target: Annotated[str, typer.Argument(help="The one whose name the project keeps. `.` is this folder.")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask at a terminal.")] = False,
    owner_name: Owner = None,
    as_json: AsJson = False,
) -> None:
    """Make two workspaces one project, so that each recalls the other's memories and turns.

    Example: memory-gateway workspace merge /old/shop .
    """
    services, owner = open_owner(owner_name)
    source, target = (workspace_named(owner, name) or "" for name in (source, target))
    policy, found = services.policy_for(owner), workspaces.find(owner, source)
    if policy.excludes_workspace(source) and not policy.excludes_workspace(target):
        raise BadInput(f"{source} is excluded, and a merge would exclude {target} with it. Undo that first.")
    question = f"Share the {_contents(found)} of {found.name} with {target}, and back?"
    if not yes and sys.stdin.isatty() and not agrees(question):
        raise typer.Exit(1)
    joined = workspaces.merge(owner, source, target)
    if as_json:
        return print_json(joined)
    return say(
        f"Merged {source} into {joined.name}, with {_contents(joined)}.",
        "`memory-gateway workspace split` undoes it.",
    )


@workspace.command()
def split(
    name: Annotated[
        str, typer.Argument(help="A workspace that was merged, a worktree or a subfolder. `.` is this one.")
    ],
    owner_name: Owner = None,
    as_json: AsJson = False,
) -> None:
    """Make a workspace a project of its own again, with what was said in it.

    Example: memory-gateway workspace split /old/shop
    """
    owner = open_owner(owner_name)[1]
    workspace_named(owner, name)  # so that its repository is known
    parted = workspaces.split(owner, str(folder.resolve()) if (folder := as_folder(name)) else name)
    if as_json:
        return print_json({"parted": parted})
    return say(*(f"{each} is a project of its own." for each in parted))


def _contents(workspace: workspaces.Workspace) -> str:
    return f"{counted(workspace.memories, 'memory', 'memories')} and {counted(workspace.turns, 'turn')}"
