"""`erase`: shows what would go, asks, and says what it could not reach."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from gateway.cli.options import AsJson, Owner
from gateway.cli.output import print_json, say
from gateway.core.errors import BadInput, GatewayError

if TYPE_CHECKING:
    from gateway.memory.withdraw.erase import Plan

LISTED = 15  # of the memories, and of the turns
PREVIEW_CHARS = 80


def erase(
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]...", help="Of memories or turns.")] = None,
    session: Annotated[str | None, typer.Option(help="Its turns, and the memories written in them.")] = None,
    before: Annotated[str | None, typer.Option(metavar="DATE", help="Turns and memories older than this.")] = None,
    text: Annotated[str | None, typer.Option(metavar="LITERAL", help="All that holds it, in any case.")] = None,
    turns_only: Annotated[bool, typer.Option("--turns-only", help="Keep the memories.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would go.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    owner_name: Owner = None,
    as_json: AsJson = False,
) -> None:
    """Remove something for good, from every copy that the gateway holds. Unlike `forget`, there is no undo.

    Example: memory-gateway erase --text "12 Rose Street"
    """
    from gateway.cli.environment import open_owner
    from gateway.core.reading import moment_of
    from gateway.memory.withdraw import erase as erasing

    try:
        moment = None if before is None else moment_of(before)
    except ValueError as error:
        raise BadInput(f"--before: {error}") from None
    services, owner = open_owner(owner_name)
    selection = erasing.Selection(
        ids=tuple(ids or ()), session=session, before=moment, text=text, turns_only=turns_only
    )
    plan = erasing.plan(owner, selection)
    facts = {"memories": [each.id for each in plan.memories], "turns": [each.id for each in plan.turns]}
    if not as_json:
        say(*_described(plan))
    if dry_run:
        if as_json:
            print_json({"erased": False, "counts": plan.counts(), **facts})
        return
    if not yes:
        _ask(plan)
    done = erasing.carry_out(services, owner, plan, "cli")
    if as_json:
        limits = {"problems": done.problems, "out_of_reach": done.out_of_reach}
        print_json({"erased": True, "counts": done.counts, **facts, **limits})
    else:
        result = f"Erased {_counted(done.counts)}." if any(done.counts.values()) else "Checked every other copy too."
        say(result, "Out of the gateway's reach:", *(f"  {each}" for each in done.out_of_reach))
    if done.problems:
        raise GatewayError(f"Copies may be left; run this again once the cause is gone. {'; '.join(done.problems)}")


def _ask(plan: "Plan") -> None:
    if not sys.stdin.isatty():
        raise BadInput("Nothing was erased. Add --yes, or run this in a terminal.")
    question = "Erase these for good?" if any(plan.counts().values()) else "Look through the other copies too?"
    if not typer.confirm(question, err=True):
        raise BadInput("Nothing was erased.")


def _described(plan: "Plan") -> Iterator[str]:
    from gateway.core.validation import local_day

    counts = _counted(plan.counts())
    yield f"To erase: {counts}." if counts else "Nothing in the store matches."
    memories = [(each.id, each.time, each.content) for each in plan.memories]
    turns = [(each.id, each.time, each.words or each.reply) for each in plan.turns]
    for records in (memories, turns):
        for id, time, text in records[:LISTED]:
            preview = " ".join(text.split())
            yield f"  {id}  {local_day(time)}  {preview[:PREVIEW_CHARS]}{'…' * (len(preview) > PREVIEW_CHARS)}"
        if len(records) > LISTED:
            yield f"  and {len(records) - LISTED} more; --dry-run --json lists them all"


def _counted(counts: dict[str, int]) -> str:
    return ", ".join(f"{name.replace('_', ' ')} ({count})" for name, count in counts.items() if count)
