"""The commands that bring data in and take it out."""

from pathlib import Path
from typing import Annotated

import typer

from gateway.cli.options import AsJson, Owner
from gateway.cli.output import print_json, say


def import_(
    path: Annotated[Path, typer.Argument(metavar="PATH")],
    workspace: Annotated[str | None, typer.Option(help="For what names no workspace of its own.")] = None,
    timezone: Annotated[str | None, typer.Option(help="For times that name no zone. Default: local.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count, and store nothing.")] = False,
    owner: Owner = None,
    as_json: AsJson = False,
) -> None:
    """Bring in messages, one JSON object a line."""
    from gateway.cli.environment import open_space
    from gateway.transfer.intake import Intake
    from gateway.transfer.messages import import_messages
    from gateway.transfer.reading import zone_named

    services, space = open_space(owner)
    zone = zone_named(timezone) if timezone else None
    intake = Intake(space, services.settings.current().writes, workspace, zone, dry_run)
    with path.open("rb") as file:
        import_messages(intake, file)
    if as_json:
        return print_json(intake.report)
    say(f"Added {intake.report.turns.added} turns.", *intake.report.reasons)
