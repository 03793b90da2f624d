"""The commands that read and change memories."""

import time
from pathlib import Path
from typing import Annotated

import typer

from gateway.cli.commands.safety import restore_file
from gateway.cli.environment import AsJson, Id, Owner, open_actions, open_owner
from gateway.cli.folders import current_workspace, workspace_named
from gateway.cli.output import print_json, print_table, say
from gateway.core.lifetimes import is_expired, is_valid
from gateway.core.records import EVERYTHING, Kind, Memory, Scope
from gateway.core.times import local_day
from gateway.memory import lookup, workspaces
from gateway.memory.actions import Actions, new_draft
from gateway.memory.explaining import explain

ScopeOption = Annotated[Scope | None, typer.Option(case_sensitive=False)]
Only = Annotated[str | None, typer.Option("--workspace", help="Only what a request in this workspace sees.")]


def remember(
    text: Annotated[list[str], typer.Argument(metavar="TEXT")],
    scope: ScopeOption = None,
    kind: Annotated[Kind | None, typer.Option(case_sensitive=False)] = None,
    tag: Annotated[list[str] | None, typer.Option(help="May be repeated.")] = None,
    entity: Annotated[list[str] | None, typer.Option(help="Who or what it is about.")] = None,
    alias: Annotated[list[str] | None, typer.Option(help="Another word to find it by.")] = None,
    ttl: Annotated[str | None, typer.Option(help="When it may go stale: 12h, 3d, 6mo.")] = None,
    valid_until: Annotated[str | None, typer.Option(metavar="DATE", help="Its last day.")] = None,
    supersede: Annotated[str | None, typer.Option(metavar="ID", help="The memory that it replaces.")] = None,
    workspace: Annotated[str | None, typer.Option(help="Default: the git repository you are in.")] = None,
    owner_name: Owner = None,
    as_json: AsJson = False,
) -> None:
    """Save a memory: for this git repository if you are in one, else for everywhere.

    Example: memory-gateway remember "I am allergic to peanuts" --scope user
    """
    draft = new_draft(
        " ".join(text),
        scope=scope,
        kind=kind,
        tags=tag,
        entities=entity,
        aliases=alias,
        ttl=ttl,
        valid_until=valid_until,
    )
    services, owner = open_owner(owner_name)
    actions = Actions.of_person(services, owner, "cli", current_workspace(owner, workspace), str(Path.cwd()))
    effect, *others = actions.remember(draft, supersede).effects
    memory = owner.catalog.memories[effect.id]
    if as_json:
        return print_json(memory)
    verb = {"duplicate": "Already remembered", "confirmed": "Confirmed"}.get(effect.kind, "Remembered")
    redacted = ["A secret in it was not stored."] * ("[REDACTED: " in memory.content)
    is_excluded = services.policy_for(owner).excludes_workspace(memory.provenance.folder)
    excluded = ["It was saved in an excluded folder, so no model is given it while that is so."] * is_excluded
    retired = (f"Retired {each.id} to make room; `restore` brings it back." for each in others)
    return say(f"{verb} as {memory.id} ({_place(memory)}).", *redacted, *retired, *excluded)


def list_(
    scope: ScopeOption = None,
    workspace: Only = None,
    everything: Annotated[bool, typer.Option("--all", help="Also superseded and forgotten ones.")] = False,
    owner_name: Owner = None,
    as_json: AsJson = False,
) -> None:
    """List memories, the newest first."""
    _, owner = open_owner(owner_name)
    found = [
        each
        for each in lookup.listing(owner, workspaces.view_of(owner, workspace_named(owner, workspace)), scope)
        if everything or each.status == "active"
    ]
    if as_json:
        return print_json(found)
    return _print_memories(
        found, "No memories yet. `memory-gateway remember TEXT` saves one; `search` also finds past turns."
    )


def search(
    words: Annotated[list[str], typer.Argument(metavar="WORDS")],
    scope: ScopeOption = None,
    workspace: Only = None,
    limit: Annotated[int, typer.Option(min=1, max=1000)] = 10,
    owner_name: Owner = None,
    as_json: AsJson = False,
) -> None:
    """Search memories and archived turns by keyword.

    Example: memory-gateway search cat
    """
    _, owner = open_owner(owner_name)
    items = lookup.search(
        owner, " ".join(words), workspaces.view_of(owner, workspace_named(owner, workspace)), scope=scope, limit=limit
    )
    found = [
        {
            "id": item.record.id,
            "date": local_day(item.record.time),
            "from": _place(item.record)
            if isinstance(item.record, Memory)
            else item.record.said_by(item.side or "words"),
            "text": item.text,
            "score": round(item.score, 3),
        }
        for item in items
    ]
    if as_json:
        return print_json(found)
    rows = ([str(each[key]) for key in ("id", "date", "from", "text")] for each in found)
    return print_table(("Id", "Date", "From", "Text"), rows, empty="Nothing matches.")


def history(id: Id, owner_name: Owner = None, as_json: AsJson = False) -> None:
    """Show every version of a memory, with the turn that each came from."""
    found = open_actions(owner_name).history(id)
    versions = found.versions
    if as_json:
        return print_json(found)
    if versions:
        _print_memories(versions, "")
    for turn in found.turns:
        sourced = ", ".join(each.id for each in versions if each.source_turn == turn.id)
        say("", f"Turn {turn.id}, {local_day(turn.time)}" + (f", the source of {sourced}" if sourced else ""))
        say(
            *(
                f"  {turn.said_by(side)}: {turn.text(side)}".replace("\n", "\n    ")
                for side in lookup.SIDES
                if turn.text(side)
            )
        )
    return None


def forget(id: Id, owner_name: Owner = None) -> None:
    """Stop recalling a memory or a turn. `restore` undoes it; `erase` is for good."""
    result = open_actions(owner_name).forget(id)
    id = result.effects[0].id
    muted = [each for each in result.silenced if each != id]
    say(f"Forgot {id}" + (f", and muted {len(muted)} turn(s) that said it." if muted else "."))


def restore(
    id: Annotated[str, typer.Argument(metavar="ID|FILE", help="An id, or a backup or snapshot.")],
    owner_name: Owner = None,
    as_json: AsJson = False,
) -> None:
    """Undo a forget or a correction, by the id of what was withdrawn. Or bring back a backup or a snapshot."""
    if not id.isidentifier() or Path(id).is_file():
        restore_file(Path(id).expanduser(), owner_name, as_json)
        return
    result = open_actions(owner_name).restore(id)
    if as_json:
        print_json(result.effects)
    else:
        say(*(f"{'Restored' if each.kind == 'restored' else 'Set aside'} {each.id}." for each in result.effects))


def why(
    receipt: Annotated[str | None, typer.Argument(help="From the X-Memory header. Default: the latest.")] = None,
    owner_name: Owner = None,
    as_json: AsJson = False,
) -> None:
    """Show what a request recalled, on which words, and what it nearly recalled."""
    _, owner = open_owner(owner_name)
    found = lookup.receipt(owner, receipt)
    return print_json(found) if as_json else say(*explain(owner, found, EVERYTHING))


def _place(memory: Memory) -> str:
    return f"workspace {memory.workspace or '(none)'}" if memory.scope == "workspace" else memory.scope


def _print_memories(memories: list[Memory], empty: str) -> None:
    def notes(memory: Memory) -> str:
        state = memory.status if memory.status != "active" else "" if is_valid(memory, time.time()) else "past its date"
        stale = "may be out of date" * is_expired(memory, time.time())
        version = f"v{memory.version}" * (memory.version > 1)
        return ", ".join(filter(None, (state, stale, version, *(f"#{tag}" for tag in memory.tags))))

    rows = ((each.id, local_day(each.time), _place(each), each.content, notes(each)) for each in memories)
    print_table(("Id", "Date", "Scope", "Memory", "Notes"), rows, empty=empty)
