"""The commands for the editable files and the mirror."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gateway.cli.options import AsJson, Owner
from gateway.cli.output import print_json, print_table, say
from gateway.core.errors import BadInput

if TYPE_CHECKING:
    from gateway.files.sync import FileSync

mirror = typer.Typer(help="The Markdown copy of the memories and turns.", no_args_is_help=True)


def files(owner_name: Owner = None, as_json: AsJson = False) -> None:
    """Show the files in which memories can be edited, and take in any edits."""
    sync = _open_files(owner_name)
    rows = [
        {"scope": place.scope, "workspace": place.workspace, "path": str(path), "problem": sync.problems.get(path)}
        for place, path in sorted(sync.files().items())
    ]
    if as_json:
        print_json(rows)
        return
    cells = ([row["workspace"] or row["scope"] or "", row["path"] or ""] for row in rows)
    print_table(("Memories of", "File"), cells, empty="An encrypted store has only the files that you `link`.")


def link(
    directory: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="Default: this git repository.")] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Stop reading and writing the project's file.")] = False,
    owner_name: Owner = None,
) -> None:
    """Keep a project's memories in a file inside it, to commit. In a fresh clone, this takes them in."""
    from gateway.cli.environment import git_root

    sync = _open_files(owner_name)
    root = (directory or git_root(Path.cwd()) or Path.cwd()).expanduser().resolve()
    if remove:
        sync.unlink(root)
        say(f"{root} is no longer linked. Its file is still there, and its memories are still in the store.")
        return
    path = sync.link(root)
    count = sum(bool(line.strip()) for line in path.read_bytes().splitlines())
    say(f"The {count} memories of {root} are kept in {path}.", "It is plain text: commit it to share them.")


@mirror.command()
def rebuild(owner_name: Owner = None) -> None:
    """Write the mirror again from the store."""
    from gateway.cli.environment import open_owner
    from gateway.files.mirror import Mirror

    services, owner = open_owner(owner_name)
    if (found := next((each for each in services.copies if isinstance(each, Mirror)), None)) is None:
        raise BadInput("There is no mirror of an encrypted store, or of one on PostgreSQL. Use `export`.")
    found.rebuild(owner)
    say(f"Rebuilt {found.folder(owner)}.")


def _open_files(owner_name: str | None) -> "FileSync":
    from gateway.cli.environment import open_owner
    from gateway.files.sync import Files

    services, owner = open_owner(owner_name)
    if (found := next((each for each in services.copies if isinstance(each, Files)), None)) is None:
        raise BadInput("A store on PostgreSQL has no editable files. Use `export` and `import`.")
    return found.of(owner)
