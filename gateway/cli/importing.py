"""The `import` command: a path, the agents' logs, or taking the last import back."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, ProgressColumn, SpinnerColumn, TimeElapsedColumn

from gateway.cli.environment import AsJson, Owner, open_owner
from gateway.cli.folders import workspace_named
from gateway.cli.output import agrees, print_json, print_table, say
from gateway.core.errors import BadInput
from gateway.core.records import Scope
from gateway.core.repositories import repository_at
from gateway.core.text import counted
from gateway.core.times import local_day, parse_zone
from gateway.formats.history import logs
from gateway.formats.importing import import_path, take_back
from gateway.formats.intake import Intake, Report
from gateway.formats.plugin_settings import PluginSettings, carry_over
from gateway.memory.actions import Actions
from gateway.memory.imports import undo as undoing
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.services import Services

STATEMENTS_SHOWN = 5


def import_(
    path: Annotated[Path | None, typer.Argument(metavar="[PATH]", help="A file or a folder.")] = None,
    agents: Annotated[bool, typer.Option("--agents", help="Find the logs of the agents on this machine.")] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Take back the last import.")] = False,
    workspace: Annotated[str | None, typer.Option(help="For what names no workspace of its own.")] = None,
    scope: Annotated[Scope | None, typer.Option(case_sensitive=False, help="For all of a file's memories.")] = None,
    timezone: Annotated[str | None, typer.Option(help="For times that name no zone. Default: local.")] = None,
    settings: Annotated[bool, typer.Option("--settings", help="Carry over the plugins' lists and settings.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count, and store nothing.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    owner_name: Owner = None,
    as_json: AsJson = False,
) -> None:
    """Bring in the agents' logs, a chat service's export, a plugin's data, messages, or an export of our own.

    Example: memory-gateway import --agents
    """
    if (path is not None) + agents + undo != 1:
        raise typer.BadParameter("give one of PATH, --agents and --undo.")
    zone = parse_zone(timezone) if timezone else None
    services, owner = open_owner(owner_name)
    if undo:
        return _undo(services, owner, asks=not yes, dry_run=dry_run, as_json=as_json)
    workspace = workspace_named(owner, workspace, learning=not dry_run)
    intake = Intake(owner, services.settings.current().writes, workspace, zone, dry_run, scope=scope)
    intake.policy = partial(services.policy_for, owner)
    intake.change_policy = partial(services.change_own_lists, owner) if owner_name else services.policy.change
    found, projects = PluginSettings(), []
    if path is None:
        projects = _import_agents(intake, asks=not (yes or dry_run), quiet=as_json)
    else:
        if repository_at(Path.cwd()):
            intake.repository = workspace_named(owner, ".", learning=not dry_run) or ""
        with _progress(intake, "Importing"):
            found = import_path(intake, path.expanduser())
    report, carried = intake.report, settings and not dry_run
    if carried:
        carry_over(services, owner, found)
    if as_json:
        more = {"projects": projects} if agents else {}
        print_json({**asdict(report), "dry_run": dry_run, "found": found, "carried_over": carried, **more})
    else:
        say(*_summary(report, dry_run))
        if lines := found.described():
            title = "Carried over:" if carried else "Found these too, which --settings carries over:"
            say(title, *(f"  {line}" for line in lines))
        if agents and report.turns.added and not dry_run:
            _show_statements(Actions.of_person(services, owner, "cli"))
    if report.turns.added and not dry_run:
        owner.save_index()
    if report.skipped and not (report.understood or report.left_out):
        raise BadInput("Nothing in it could be imported.")
    return None


def _import_agents(intake: Intake, *, asks: bool, quiet: bool) -> list[logs.Project]:
    folders = logs.usual_folders()
    found, looking = logs.find(intake, folders), replace(intake, report=Report(), dry_run=True)
    with _progress(looking, "Reading", len(found)):
        projects = logs.survey(looking, found)
    if not projects:
        intake.report = replace(looking.report, formats=[]) if looking.report.skipped else intake.report
        intake.note(f"No conversations were found in {', '.join(map(str, folders))}.")
        return []
    if asks or not quiet:
        _show_projects(projects)
    if count := sum(each.conversations for each in projects if not each.is_left_out):
        hint = "To keep a project out, first run: memory-gateway exclude --workspace FOLDER"
        if asks and not agrees(f"{hint}\nImport {counted(count, 'conversation')}?"):
            raise BadInput("Nothing was imported. To import without being asked, add --yes.")
    with intake.undoable(), _progress(intake, "Importing", len(found)):
        logs.import_logs(intake, found)
    return projects


def _show_projects(projects: Sequence[logs.Project]) -> None:
    rows = (
        (each.agent, each.workspace or "(none)", f"{each.conversations:,}{', excluded' * each.is_left_out}")
        for each in projects
    )
    print_table(("Agent", "Project", "Conversations"), rows, empty="")


def _show_statements(actions: Actions) -> None:
    if standing := [each for each in actions.profile() if each.state == "standing"]:
        say("Some of what you said, which now opens your conversations:")
        for each in standing[:STATEMENTS_SHOWN]:
            say(f"  {' '.join(each.text.split())} ({each.workspace or 'everywhere'})")
        say(f"`memory-gateway profile` lists all {len(standing)}, and can drop one.")


def _undo(services: Services, owner: OwnerMemory, *, asks: bool, dry_run: bool, as_json: bool) -> None:
    plan = undoing.plan(owner)
    counts = {"memories": len(plan.memories), "turns": len(plan.turns), "workspaces": len(plan.entry.placed)}
    what = f"the import of {local_day(plan.entry.time)} ({', '.join(plan.entry.formats) or 'unfinished'})"
    rows = f"Memories: {counts['memories']}, turns: {counts['turns']}"
    rows += f", turns that it gave a workspace: {counts['workspaces']}" * bool(counts["workspaces"])
    if not dry_run:
        if asks and sys.stdin.isatty() and not agrees(f"{rows}. Take back {what}?"):
            raise BadInput("Nothing was taken back.")
        take_back(services, owner, plan, "cli")
    if as_json:
        print_json({"formats": plan.entry.formats, "time": plan.entry.time, **counts, "dry_run": dry_run})
    else:
        say(
            f"This would take back {what}. {rows}."
            if dry_run
            else f"Took back {what}. {rows}. It can be imported again."
        )


def _summary(report: Report, dry_run: bool) -> Iterator[str]:
    if report.formats:
        yield f"Read: {', '.join(report.formats)}"
    for name, tally in (("Memories", report.memories), ("Turns", report.turns)):
        erased = f", {tally.erased} left out because they were erased" if tally.erased else ""
        yield f"{name}: {tally.added} {'to add' if dry_run else 'added'}, {tally.duplicates} there already{erased}"
    if report.updated:
        yield f"Of those, {report.updated} {'would get' if dry_run else 'got'} a workspace or a later reply."
    if report.pending:
        yield f"Waiting for approval: {report.pending}; see `memory-gateway pending`"
    yield from (f"Left out {what}: {count}" for what, count in report.left_out.items())
    if report.skipped:
        yield f"Skipped: {report.skipped}"
        yield from (f"  {reason}" for reason in report.listed_reasons())
    yield from report.notes
    if dry_run:
        yield "This was a dry run, so nothing was stored."
    elif report.has_changed_the_store:
        yield "`memory-gateway import --undo` takes this back."


@contextmanager
def _progress(intake: Intake, title: str, files: int | None = None) -> Iterator[None]:
    """Show how far the intake has come, on a terminal only: a bar of the files, or else a count of the records."""
    count: tuple[ProgressColumn | str, ...] = (
        (BarColumn(), "{task.completed:,.0f} of {task.total:,.0f} logs")
        if files
        else ("{task.completed:,.0f} records",)
    )
    columns, console = (SpinnerColumn(), title, *count, TimeElapsedColumn()), Console(stderr=True)
    with Progress(*columns, console=console, transient=True, disable=not sys.stderr.isatty()) as progress:
        advance = partial(progress.advance, progress.add_task("", total=files))
        if files:
            intake.file_done = advance
        else:
            intake.progress = advance
        yield
