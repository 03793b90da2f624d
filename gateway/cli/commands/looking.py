"""The commands that show what the gateway knows and does."""

import sys
import time
from dataclasses import asdict
from typing import Annotated

import typer

from gateway.cli import status as status_report
from gateway.cli.environment import AsJson, Id, Only, Owner, ScopeOption, open_actions, open_owner
from gateway.cli.folders import workspace_named
from gateway.cli.output import place_of, preview, print_json, print_table, say
from gateway.core.errors import BadInput
from gateway.core.lifetimes import is_expired, is_valid
from gateway.core.records import EVERYTHING, Candidate, Memory, Turn
from gateway.core.text import printable
from gateway.core.times import local_day, local_minute
from gateway.memory import activity, lookup, workspaces
from gateway.memory.actions import Actions
from gateway.memory.explaining import explain
from gateway.memory.held_back import held_back
from gateway.memory.owner_memory import OwnerMemory
from gateway.recall.hits import Item

profile = typer.Typer()


@profile.callback(invoke_without_command=True)
def show_profile(
    context: typer.Context, workspace: Only = None, owner_name: Owner = None, as_json: AsJson = False
) -> None:
    """Show what opens each conversation: your saved profile and rules, and the standing statements in what you said."""
    if context.invoked_subcommand:
        if owner_name or workspace:
            raise BadInput(f"Give options after `{context.invoked_subcommand}`.")
        return None
    services, owner = open_owner(owner_name)
    name = workspace_named(owner, workspace)
    entries = Actions.of_person(services, owner, "cli").profile(None if name is None else services.view(owner, name))
    if as_json:
        return print_json(entries)
    places = {None: "everywhere", "": "(none)"}
    rows = (
        (each.id, local_day(each.time), places.get(each.workspace, each.workspace or ""), each.label, each.text)
        for each in entries
    )
    return print_table(("Id", "Date", "Workspace", "Kind", "Text"), rows, empty="Nothing stands yet.")


@profile.command()
def drop(id: Id, owner_name: Owner = None) -> None:
    """Stop a statement from standing. Its turn can still be recalled."""
    open_actions(owner_name).drop_statement(id)
    say("Dropped. Its turn can still be recalled.")


@profile.command()
def keep(id: Id, owner_name: Owner = None) -> None:
    """Save a statement as a memory, for every workspace."""
    say(f"Kept as {open_actions(owner_name).keep_statement(id).effects[0].id}.")


def status(owner_name: Owner = None, as_json: AsJson = False) -> None:
    """Show whether the gateway runs, what it last did, what it holds, and what memory cost in the last week.

    The exit status is 0 whether or not it runs.
    """
    found = status_report.gather(owner_name)
    return print_json(found) if as_json else say(*status_report.lines(found))


def log(
    workspace: Annotated[str | None, typer.Option(help="Only this workspace's, such as `.`.")] = None,
    session: Annotated[str | None, typer.Option(metavar="NAME", help="Only this session's. It may be a glob.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=1000, help="Of turns, and of changes.")] = 20,
    owner_name: Owner = None,
    as_json: AsJson = False,
) -> None:
    """List the latest conversations with their turns, and the latest changes. `history ID` shows one in full."""
    _, owner = open_owner(owner_name)
    found = activity.log(owner, workspaces.view_of(owner, workspace_named(owner, workspace)), session, limit)
    if as_json:
        return print_json(found)
    lines = [line for turns in found.conversations for line in _conversation_lines(turns)]
    changes = ["Changes", *(_change_line(owner, each) for each in found.changes)] if found.changes else []
    return say("\n".join([*lines, *changes]).rstrip() or "No turn and no change is stored here.")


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
    _print_memories(found, "No memories are saved here. `memory-gateway remember TEXT` saves one.")
    if turns := lookup.count_turns(owner):
        print(
            f"Turns are recalled too, and the store has {turns:,}: see `log`, `search` and `profile`.", file=sys.stderr
        )
    return None


def search(
    words: Annotated[list[str], typer.Argument(metavar="WORDS")],
    scope: ScopeOption = None,
    workspace: Only = None,
    limit: Annotated[int, typer.Option(min=1, max=1000)] = 10,
    owner_name: Owner = None,
    as_json: AsJson = False,
) -> None:
    """Search memories and archived turns by keyword and, with [embeddings], by meaning.

    Example: memory-gateway search cat
    """
    services, owner = open_owner(owner_name)
    view, notes = workspaces.view_of(owner, workspace_named(owner, workspace)), list[str]()
    seek = services.finder.seeker(owner, services.settings.current(), notes, patient=True)
    items = lookup.search(owner, " ".join(words), view, scope=scope, limit=limit, seek=seek)
    for note in notes:
        typer.echo(printable(f"Note: {note}"), err=True)
    found = [
        {
            "id": item.record.id,
            "date": local_day(item.record.time),
            "from": place_of(item.record) if isinstance(item.record, Memory) else _speaker(item),
            "workspace": item.record.workspace,
            "sessions": item.record.provenance.sessions,
            "text": item.text,
            "score": round(item.score, 3),
        }
        for item in items
    ]
    if as_json:
        return print_json(found)
    rows = (
        (item.record.id, local_day(item.record.time), place_of(item.record), _speaker(item), item.text)
        for item in items
    )
    return print_table(("Id", "Date", "Where", "From", "Text"), rows, empty="Nothing matches.")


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


def why(
    receipt: Annotated[str | None, typer.Argument(help="From the X-Memory header. Default: the latest.")] = None,
    owner_name: Owner = None,
    as_json: AsJson = False,
) -> None:
    """Show the text that a request was given and why, and what was held back and how to let it through."""
    services, owner = open_owner(owner_name)
    found = lookup.receipt(owner, receipt)
    if as_json:
        return print_json(asdict(found) | {"held_back": held_back(services, owner, found)})
    return say(*explain(services, owner, found, EVERYTHING))


def _speaker(item: Item) -> str:
    return "memory" if isinstance(item.record, Memory) else item.record.said_by(item.side or "words")


def _conversation_lines(turns: list[Turn]) -> list[str]:
    lines = [preview(f"Conversation of {local_day(turns[0].time)}: {place_of(turns[0])}", 300)]
    for turn in turns:
        words = f"{'(forgotten) ' * bool(turn.silenced_by)}{turn.said_by('words')}: {turn.words}"
        lines.append(f"  {turn.id}  {local_minute(turn.time)[11:]}  {preview(words)}")
        lines += [f"{'':25}{preview(turn.said_by('reply') + ': ' + turn.reply)}"] * bool(turn.reply)
    return [*lines, ""]


def _change_line(owner: OwnerMemory, change: Candidate) -> str:
    is_applied = change.outcome == "applied"
    memories = filter(None, map(owner.catalog.memories.get, change.ids))
    subject = change.text or change.reason or next((each.content for each in memories), "")
    more = f" with {len(change.ids) - 1} more" * (len(change.ids) > 1 and not change.text)
    what = f"{change.action}{more} ({change.origin}{'' if is_applied else f', {change.outcome}'})  {subject}"
    return (
        f"  {change.ids[0] if change.ids and is_applied else change.id}  {local_minute(change.time)}  {preview(what)}"
    )


def _print_memories(memories: list[Memory], empty: str) -> None:
    def notes(memory: Memory) -> str:
        state = memory.status if memory.status != "active" else "" if is_valid(memory, time.time()) else "past its date"
        stale = "may be out of date" * is_expired(memory, time.time())
        version = f"v{memory.version}" * (memory.version > 1)
        return ", ".join(filter(None, (state, stale, version, *(f"#{tag}" for tag in memory.tags))))

    rows = ((each.id, local_day(each.time), place_of(each), each.content, notes(each)) for each in memories)
    print_table(("Id", "Date", "Scope", "Memory", "Notes"), rows, empty=empty)
