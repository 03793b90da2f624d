"""The commands that bring data in and take it out: imports, exports, the editable files and the mirror."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

from gateway.backup.packs import Exclusions
from gateway.cli.destination import destination
from gateway.cli.environment import AsJson, Owner, open_owner
from gateway.cli.folders import as_folder, hints, learn, workspace_named
from gateway.cli.output import print_json, print_table, printable, say
from gateway.core.errors import BadInput
from gateway.core.home import replacing
from gateway.core.records import Scope
from gateway.core.repositories import repository_at
from gateway.core.times import parse_zone
from gateway.files.mirror import Mirror
from gateway.files.sync import Files, FileSync
from gateway.formats import exports
from gateway.formats.exports import Form
from gateway.formats.importing import import_path
from gateway.formats.intake import Intake, Report
from gateway.formats.plugin_settings import carry_over
from gateway.memory import workspaces

_FORM_OF_SUFFIX: dict[str, Form] = {".md": "markdown", ".jsonl": "everything"}


def import_(
    path: Annotated[Path, typer.Argument(metavar="PATH", help="A file or a folder.")],
    workspace: Annotated[str | None, typer.Option(help="For what names no workspace of its own.")] = None,
    scope: Annotated[Scope | None, typer.Option(case_sensitive=False, help="For all of a plugin's memories.")] = None,
    timezone: Annotated[str | None, typer.Option(help="For times that name no zone. Default: local.")] = None,
    settings: Annotated[bool, typer.Option("--settings", help="Carry over the plugins' lists and settings.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count, and store nothing.")] = False,
    owner_name: Owner = None,
    as_json: AsJson = False,
) -> None:
    """Bring in a DeepSeek Harness home, a plugin's file, messages, an export, or ChatGPT's or Claude's history.

    Example: memory-gateway import ~/.dsh --timezone Asia/Shanghai --dry-run
    """
    zone = parse_zone(timezone) if timezone else None
    services, owner = open_owner(owner_name)
    workspace = workspace_named(owner, workspace, learning=not dry_run)
    with _progress() as advance:
        intake = Intake(owner, services.settings.current().writes, workspace, zone, dry_run, advance, scope)
        if repository_at(Path.cwd()):
            intake.repository = workspace_named(owner, ".", learning=not dry_run) or ""
        intake.change_policy = partial(services.change_own_lists, owner) if owner_name else services.policy.change
        found = import_path(intake, path.expanduser())
    report, carried = intake.report, settings and not dry_run
    if carried:
        carry_over(services, owner, found)
    if as_json:
        print_json({**asdict(report), "dry_run": dry_run, "found": found, "carried_over": carried})
    else:
        say(*_summary(report, dry_run))
        if lines := found.described():
            title = "Carried over:" if carried else "Found these too, which --settings carries over:"
            say(title, *(f"  {line}" for line in lines))
    if report.skipped and not report.understood:
        raise BadInput("Nothing in it could be imported.")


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


def _summary(report: "Report", dry_run: bool) -> Iterator[str]:
    if report.formats:
        yield f"Read: {', '.join(report.formats)}"
    for name, tally in (("Memories", report.memories), ("Turns", report.turns)):
        erased = f", {tally.erased} left out because they were erased" if tally.erased else ""
        yield f"{name}: {tally.added} {'to add' if dry_run else 'added'}, {tally.duplicates} there already{erased}"
    if report.pending:
        yield f"Waiting for approval: {report.pending}; see `memory-gateway pending`"
    if report.skipped:
        yield f"Skipped: {report.skipped}"
        yield from (f"  {reason}" for reason in report.listed_reasons())
    yield from report.notes
    if dry_run:
        yield "This was a dry run, so nothing was stored."


@contextmanager
def _progress() -> Iterator[Callable[[int], None]]:
    """Yield a function that advances a progress line, shown only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda records: None
        return
    columns = (SpinnerColumn(), "{task.completed:,.0f} records", TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task("", total=None)
        yield lambda records: progress.advance(task, records)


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
        f"The {count} memories of {root} are kept in {path}.",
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


def _open_files(owner_name: str | None) -> "FileSync":
    services, owner = open_owner(owner_name)
    if (found := next((each for each in services.derived_files if isinstance(each, Files)), None)) is None:
        raise BadInput("A store on PostgreSQL has no editable files. Use `export` and `import`.")
    return found.of(owner)
