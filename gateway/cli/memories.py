"""The commands that read and change memories."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gateway.cli.options import AsJson, Owner
from gateway.cli.output import print_json, print_table, say
from gateway.core.errors import BadInput, NotFound
from gateway.core.records import EVERYTHING, Kind, Memory, Scope, View

if TYPE_CHECKING:
    from gateway.memory.owner_memory import OwnerMemory
    from gateway.memory.services import Services
    from gateway.memory.write.changes import Change, Result

Id = Annotated[str, typer.Argument(metavar="ID", help="A start of it will do.")]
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
    from gateway.cli.environment import current_workspace, open_owner
    from gateway.core.validation import parse_duration, parse_moment
    from gateway.memory import lookup
    from gateway.memory.write.changes import Change, Draft

    try:
        seconds = parse_duration(ttl) if ttl else None
        until = parse_moment(valid_until, end_of_day=True) if valid_until else None
    except ValueError as error:
        raise BadInput(str(error)) from None
    services, owner = open_owner(owner_name)
    labels = {"tags": tag, "entities": entity, "aliases": alias}
    given = {name: tuple(values) for name, values in labels.items() if values}
    draft = Draft(content=" ".join(text), scope=scope, kind=kind, ttl=seconds, valid_until=until, **given)  # type: ignore[arg-type]
    targets = (lookup.record(owner, supersede, EVERYTHING).id,) if supersede else ()
    change = Change(action="write", draft=draft, targets=targets)
    effect, *others = _apply(services, owner, change, current_workspace(owner, workspace)).effects
    memory = owner.catalog.memories[effect.id]
    if as_json:
        return print_json(memory)
    verb = {"duplicate": "Already remembered", "confirmed": "Confirmed"}.get(effect.kind, "Remembered")
    redacted = ["A secret in it was not stored."] * ("[REDACTED: " in memory.content)
    retired = (f"Retired {each.id} to make room; `restore` brings it back." for each in others)
    return say(f"{verb} as {memory.id} ({_place(memory)}).", *redacted, *retired)


def list_(
    scope: ScopeOption = None,
    workspace: Only = None,
    everything: Annotated[bool, typer.Option("--all", help="Also superseded and forgotten ones.")] = False,
    owner_name: Owner = None,
    as_json: AsJson = False,
) -> None:
    """List memories, the newest first."""
    from gateway.cli.environment import open_owner
    from gateway.memory import lookup

    _, owner = open_owner(owner_name)
    found = [
        each for each in lookup.listing(owner, _view(owner, workspace), scope) if everything or each.status == "active"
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
    from gateway.cli.environment import open_owner
    from gateway.core.validation import local_day
    from gateway.memory import lookup

    _, owner = open_owner(owner_name)
    items = lookup.search(owner, " ".join(words), _view(owner, workspace), scope=scope, limit=limit)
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
    from gateway.cli.environment import open_owner
    from gateway.core.validation import local_day
    from gateway.memory import lookup
    from gateway.store.tables import TURNS

    _, owner = open_owner(owner_name)
    record = lookup.record(owner, id, EVERYTHING)
    versions = lookup.history(owner, record) if isinstance(record, Memory) else []
    with owner.reading() as reader:
        turns = reader.get_many(TURNS, [record.id, *(each.source_turn or "" for each in versions)])
    if as_json:
        return print_json({"versions": versions, "turns": list(turns.values())})
    if versions:
        _print_memories(versions, "")
    for turn in turns.values():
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
    from gateway.cli.environment import open_owner
    from gateway.memory import lookup
    from gateway.memory.write.changes import Change

    services, owner = open_owner(owner_name)
    id = lookup.record(owner, id, EVERYTHING).id
    muted = [each for each in _apply(services, owner, Change(action="forget", targets=(id,))).silenced if each != id]
    say(f"Forgot {id}" + (f", and muted {len(muted)} turn(s) that said it." if muted else "."))


def restore(
    id: Annotated[str, typer.Argument(metavar="ID|FILE", help="An id, or a backup or snapshot.")],
    owner_name: Owner = None,
    as_json: AsJson = False,
) -> None:
    """Undo a forget or a correction, by the id of what was withdrawn. Or bring back a backup or a snapshot."""
    from gateway.cli.backups import restore_file
    from gateway.cli.environment import open_owner
    from gateway.memory import lookup
    from gateway.memory.write.changes import Change

    if not id.isidentifier() or Path(id).is_file():
        restore_file(Path(id).expanduser(), owner_name, as_json)
        return
    services, owner = open_owner(owner_name)
    result = _apply(services, owner, Change(action="restore", targets=(lookup.record(owner, id, EVERYTHING).id,)))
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
    from gateway.cli.environment import open_owner
    from gateway.memory import lookup
    from gateway.memory.explaining import explain

    _, owner = open_owner(owner_name)
    found = lookup.receipt(owner, receipt)
    return print_json(found) if as_json else say(*explain(owner, found, EVERYTHING))


def pending(owner_name: Owner = None, as_json: AsJson = False) -> None:
    """List the changes that wait for your approval."""
    from gateway.cli.environment import open_owner
    from gateway.store.tables import CANDIDATES

    _, owner = open_owner(owner_name)
    with owner.reading() as reader:
        waiting = list(reader.scan(CANDIDATES, lookup="pending"))
    if as_json:
        return print_json(waiting)
    memories = owner.catalog.memories
    rows = (
        (
            each.id,
            each.origin,
            each.text,
            "\n".join(memories[id].content if id in memories else id for id in each.ids),
        )
        for each in waiting
    )
    return print_table(("Id", "From", "Adds", "Withdraws"), rows, empty="Nothing is waiting.")


def approve(id: Id, owner_name: Owner = None) -> None:
    """Apply a pending change."""
    from gateway.cli.environment import open_owner
    from gateway.memory.write import writes

    services, owner = open_owner(owner_name)
    result = writes.approve(owner, _candidate_id(owner, id), services.settings.current().writes)
    if result.outcome != "applied":
        raise BadInput(f"It can no longer be applied: {result.reason}.")
    say(*(f"{each.kind.capitalize()} {each.id}".strip() + "." for each in result.effects))


def reject(id: Id, owner_name: Owner = None) -> None:
    """Drop a pending change."""
    from gateway.cli.environment import open_owner
    from gateway.memory.write import writes

    _, owner = open_owner(owner_name)
    writes.reject(owner, id := _candidate_id(owner, id))
    say(f"Rejected {id}.")


def _candidate_id(owner: "OwnerMemory", id: str) -> str:
    from gateway.memory import lookup
    from gateway.store.tables import CANDIDATES

    if (candidate := lookup.find(owner, CANDIDATES, id)) is None:
        raise NotFound(f"No candidate has the id {id!r}. `memory-gateway pending` lists them.")
    return candidate.id


def _apply(services: "Services", owner: "OwnerMemory", change: "Change", workspace: str = "") -> "Result":
    from gateway.memory.write import writes
    from gateway.memory.write.changes import Author

    author = Author(origin="cli", view=View(workspace=workspace, all_turns=True, all_memories=True))
    result = writes.apply(owner, [change], author, services.settings.current().writes)
    if result.outcome == "refused" and result.cause != "duplicate":
        raise BadInput(f"Refused: {result.reason}.")
    return result


def _view(owner: "OwnerMemory", workspace: str | None) -> View:
    from gateway.cli.environment import current_workspace

    return EVERYTHING if workspace is None else View(workspace=current_workspace(owner, workspace))


def _place(memory: Memory) -> str:
    return f"workspace {memory.workspace or '(none)'}" if memory.scope == "workspace" else memory.scope


def _print_memories(memories: list[Memory], empty: str) -> None:
    from gateway.core.lifetimes import is_expired, is_valid
    from gateway.core.validation import local_day

    def notes(memory: Memory) -> str:
        state = memory.status if memory.status != "active" else "" if is_valid(memory, time.time()) else "past its date"
        stale = "may be out of date" * is_expired(memory, time.time())
        version = f"v{memory.version}" * (memory.version > 1)
        return ", ".join(filter(None, (state, stale, version, *(f"#{tag}" for tag in memory.tags))))

    rows = ((each.id, local_day(each.time), _place(each), each.content, notes(each)) for each in memories)
    print_table(("Id", "Date", "Scope", "Memory", "Notes"), rows, empty=empty)
