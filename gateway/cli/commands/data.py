"""The commands that bring data in and take it out: imports, exports, the editable files and the mirror."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from gateway.backup.packs import Exclusions
from gateway.cli.destination import destination
from gateway.cli.distilling import distill as distill
from gateway.cli.environment import AsJson, Owner, open_owner
from gateway.cli.folders import as_folder, hints, learn, workspace_named
from gateway.cli.importing import import_ as import_
from gateway.cli.output import print_json, print_table, say
from gateway.core.errors import BadInput
from gateway.core.home import replacing
from gateway.core.repositories import repository_at
from gateway.core.text import counted, printable
from gateway.files.mirror import Mirror
from gateway.files.sync import Files, FileSync
from gateway.formats import exports
from gateway.formats.exports import Form
from gateway.memory import workspaces

_FORM_OF_SUFFIX: dict[str, Form] = {".md": "markdown", ".jsonl": "everything"}


def export(
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="Default: standard output.")] = None,
    form: Annotated[
        Form | None,
        typer.Option("--format", case_sensitive=False, help="Default: markdown for .md, everything for .jsonl."),
    ] = None,
    workspace: Annotated[str | None, typer.Option(help="Only what a request in this workspace sees.")] = None,
    owner_name: Owner = None,
) -> None:
    """Write the memories as a v1 bundle or as Markdown, the turns as messages, or everything without loss.

    Example: memory-gateway export all.jsonl
    """
    services, owner = open_owner(owner_name)
    form = form or _FORM_OF_SUFFIX.get(file.suffix.lower() if file else "", "bundle")
    exclusions = Exclusions.of(services.policy_for(owner)) if workspace is None else None
    chunks = exports.export(owner, form, workspaces.view_of(owner, workspace_named(owner, workspace)), exclusions)
    if file is not None:
        with destination(file, services, f"export {owner.name}") as path, replacing(path) as output:
            output.writelines(chunks)
        say(f"Wrote {file} ({form}). It is not encrypted, and `erase` does not reach it.")
    elif sys.stdout.isatty():
        sys.stdout.writelines(printable(chunk.decode()) for chunk in chunks)
    else:
        sys.stdout.buffer.writelines(chunks)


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
    everything: Annotated[bool, typer.Option("--all", help="Also add what models have saved so far.")] = False,
    owner_name: Owner = None,
) -> None:
    """Keep a project's memories in a file inside it, to commit. In a fresh clone, this takes them in."""
    sync = _open_files(owner_name)
    around = repository_at(Path.cwd())
    root = (directory or ([around.checkout, *around.submodules][-1] if around else Path.cwd())).expanduser().resolve()
    if remove:
        sync.unlink(root)
        say(f"{root} is no longer linked. Its file is still there, and its memories are still in the store.")
        return
    path = sync.link(root, with_models=everything)
    for folder in (root, as_folder(str(directory or "."))):  # the second keeps the links that lead there
        learn(sync.owner, folder or root)
    count = sum(bool(line.strip()) for line in path.read_bytes().splitlines())
    say(
        f"{path} holds {counted(count, 'memory', 'memories')} of {root}.",
        "It is plain text: commit it to share them.",
        "What a model saves stays out of it, until you add it with `link --all`.",
        *(f"Note: {found}. {fix}" for found, fix in hints(sync.owner, root)),
    )


@mirror.command()
def rebuild(owner_name: Owner = None) -> None:
    """Write the mirror again from the store."""
    services, owner = open_owner(owner_name)
    if (found := next((each for each in services.derived_files if isinstance(each, Mirror)), None)) is None:
        raise BadInput("There is no mirror of an encrypted store, or of one on PostgreSQL. Use `export`.")
    found.rebuild(owner)
    say(f"Rebuilt {found.folder(owner)}.")


def _open_files(owner_name: str | None) -> FileSync:
    services, owner = open_owner(owner_name)
    if (found := next((each for each in services.derived_files if isinstance(each, Files)), None)) is None:
        raise BadInput("A store on PostgreSQL has no editable files. Use `export` and `import`.")
    return found.of(owner)
