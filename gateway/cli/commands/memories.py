"""The commands that change memories."""

import shlex
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from gateway.cli.commands.safety import restore_file
from gateway.cli.environment import AsJson, Id, Owner, ScopeOption, Yes, open_actions, open_owner
from gateway.cli.folders import current_workspace
from gateway.cli.output import agrees, place_of, preview, print_json, say
from gateway.core.errors import BadInput
from gateway.core.records import Kind, Memory
from gateway.core.text import counted
from gateway.core.times import local_minute
from gateway.memory import lookup, statements
from gateway.memory.actions import Actions, new_draft
from gateway.memory.withdraw.links import text_of
from gateway.memory.write.changes import Effect, Result
from gateway.memory.write.revision import CLAIM_ORIGIN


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

    Without --kind, words that lay down a rule are saved as one, and open each conversation there.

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
    by_its_words = draft if scope == "user" or kind or supersede else statements.draft_of(draft.content)
    draft = replace(draft, kind=by_its_words.kind)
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
    say(
        f"{verb} as {memory.id} ({place_of(memory)}{', a rule' * (memory.kind == 'rule')}).",
        *redacted,
        *retired,
        *excluded,
    )
    if not scope and by_its_words.scope not in (None, memory.scope):
        effect_of = "opens every conversation" if by_its_words.scope == "user" else "holds in every project"
        say(f"With --scope {by_its_words.scope} --supersede {memory.id}, it {effect_of}.")
    for id, said in actions.contradicted_by(memory):
        say(f"It may contradict {id}: {preview(said)}")
        say(f"  To replace that: memory-gateway correct {id} {shlex.quote(memory.content)}")
    return None


def correct(
    id: Id,
    text: Annotated[list[str], typer.Argument(metavar="TEXT", help="What is right, in full.")],
    owner_name: Owner = None,
    as_json: AsJson = False,
) -> None:
    """Replace a memory, or what a turn said, and mute the turns that repeated it. `search` and `log` give the id.

    Example: memory-gateway correct t_7kq2 "The staging database is on port 6543"
    """
    actions = open_actions(owner_name)
    wrong = actions.full_id(id.partition(".")[0])  # a standing statement's id starts with its turn's
    result = actions.correct(wrong, new_draft(" ".join(text)))
    right = next(each.id for each in reversed(result.effects) if each.kind != "retired")
    memory = actions.owner.catalog.memories[right]
    if as_json:
        return print_json(memory)
    whole = ["The whole turn is muted, with whatever else it said."] * (wrong in result.silenced)
    return say(f"Replaced {wrong} with {right} ({place_of(memory)}){_muted(result)}", *whole)


def forget(
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="A start of each will do.")],
    owner_name: Owner = None,
) -> None:
    """Stop recalling memories or turns. `restore` undoes it; `erase` is for good."""
    result = open_actions(owner_name).forget(*ids)
    say(f"Forgot {', '.join(result.ids)}{_muted(result)}")


def restore(
    id: Annotated[str, typer.Argument(metavar="ID|FILE", help="An id, or a backup or snapshot.")],
    yes: Yes = False,
    owner_name: Owner = None,
    as_json: AsJson = False,
) -> None:
    """Undo a forget or a correction, by the id of what was withdrawn. Or bring back a backup or a snapshot."""
    if not id.isidentifier() or Path(id).is_file():
        restore_file(Path(id).expanduser(), owner_name, yes=yes, as_json=as_json)
        return
    result = (actions := open_actions(owner_name)).restore(id)
    if as_json:
        print_json(result.effects)
    else:
        say(*(_restoring(each, actions.owner.catalog.memories.get(each.id)) for each in result.effects))


def _restoring(effect: Effect, memory: Memory | None) -> str:
    if effect.kind != "restored":
        return f"Set aside {effect.id}."
    if memory and memory.status != "active" and memory.origin != CLAIM_ORIGIN:
        return f"{effect.id} stays forgotten, because another memory says the same already."
    return f"Restored {effect.id}."


def undo(yes: Yes = False, owner_name: Owner = None) -> None:
    """Show your last change, and take it back. Run it again for the one before.

    It covers what you saved, corrected, forgot, restored, approved, kept or dropped, wherever you did it.
    """
    actions = open_actions(owner_name)
    last = actions.last_change()
    change, records = last.change, lookup.records(actions.owner, last.change.ids)
    when, how = (change.approved, "approve") if change.approved else (change.time, change.origin)
    say(f"Your last change, {local_minute(when)} ({how}):")
    effects = {id: "now" if kind == "replaced" else kind for kind, id in change.effects}
    for id in filter(records.__contains__, change.ids):
        what = effects.get(id, "dropped a statement of" if last.dropped_in else "was")
        say(f"  {what} {id}  {preview(text_of(records[id]))}")
    if not yes and not sys.stdin.isatty():
        raise BadInput("Nothing was undone. Add --yes, or run this in a terminal.")
    if not yes and not agrees("Take it back?"):
        raise BadInput("Nothing was undone.")
    actions.undo(last)
    say("Undone.")


def _muted(result: Result) -> str:
    muted = set(result.silenced) - set(result.ids)
    return f", and muted {counted(len(muted), 'turn')} that said it." if muted else "."
