"""The commands that back up, erase and encrypt. Keys come from the environment or a file, never an argument."""

import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from gateway.backup import backups, packs
from gateway.backup.encryption import change_key, opens, unfinished_mark
from gateway.cli.destination import destination
from gateway.cli.environment import AsJson, Owner, Yes, encryption_key, open_owner, open_services
from gateway.cli.folders import workspace_named
from gateway.cli.output import agrees, preview, print_json, say, tally
from gateway.core.errors import BadInput, GatewayError
from gateway.core.home import write_atomically
from gateway.core.reading import read_text
from gateway.core.text import counted
from gateway.core.times import local_day, parse_moment
from gateway.memory import lookup
from gateway.memory.services import Services
from gateway.memory.withdraw import erase as erasing
from gateway.memory.withdraw.links import text_of
from gateway.memory.withdraw.plan import Entry, Plan, Selection
from gateway.store import sealing
from gateway.store.sealing import parse_key
from gateway.store.store import Store
from gateway.wiring import attach_derived_files

PASSPHRASE = "MEMORY_GATEWAY_PASSPHRASE"


def backup(
    file: Annotated[Path, typer.Argument(metavar="FILE")],
    passphrase: Annotated[bool, typer.Option("--passphrase", help=f"Ask for one, or take {PASSPHRASE}.")] = False,
    as_json: AsJson = False,
) -> None:
    """Write the whole store, with every owner, to one file. The server can keep running.

    Example: memory-gateway backup ~/memory.backup --passphrase
    """
    services, _ = open_owner()
    secret = _passphrase(new=True) if passphrase or os.getenv(PASSPHRASE) else None
    with destination(file, services, "backup") as path:
        counts = backups.back_up(services, path, secret)
    lock = packs.sealed_by(path)
    if as_json:
        print_json({"file": str(path), "sealed_by": lock or None, "rows": dict(counts)})
        return
    seal = {"key": "It opens with this store's key.", "passphrase": "It opens with the passphrase."}
    say(
        f"Wrote {counted(counts['memories'], 'memory version')} and {counted(counts['turns'], 'turn')} to {path}.",
        seal.get(lock, "It is not encrypted; --passphrase does that."),
    )


def restore_file(file: Path, owner_name: str | None, *, yes: bool, as_json: bool) -> None:
    if not file.is_file():
        raise BadInput(f"There is no file at {file}.")
    services, _ = open_owner()
    passphrase = _passphrase(new=False) if packs.sealed_by(file) == "passphrase" else None
    if not yes and sys.stdin.isatty():  # a script is not asked, and what was replaced is kept either way
        _ask_to_replace(services, file, passphrase)
    done = backups.restore(services, file, passphrase, owner_name)
    if as_json:
        print_json(done)
        return
    turns = f" and {counted(done.turns, 'turn')}" if done.kind == "backup" else ""
    say(f"Restored the {done.kind} of {local_day(done.time)}: {counted(done.memories, 'memory version')}{turns}.")
    if done.left_out:
        say(f"Left out {counted(done.left_out, 'row')}, erased since.")
    say(f"What it replaced is in {done.saved}; restore that to undo this.")


def _ask_to_replace(services: Services, file: Path, passphrase: str | None) -> None:
    header, _ = packs.read(file, packs.Secrets(services.store.seal, passphrase))
    owners = list(map(services.owners.get, services.store.owners()))
    memories = sum(map(lookup.count_memories, owners))
    turns = sum(map(lookup.count_turns, owners)) if header.memory_gateway == "backup" else 0
    held = _tally({"memories": memories, "turns": turns})
    question = f"The store holds {held}. Put the {header.memory_gateway} of {local_day(header.time)} in their place?"
    if held and not agrees(question):
        raise BadInput("Nothing was restored.")


def _passphrase(*, new: bool) -> str:
    if given := os.environ.get(PASSPHRASE):
        return given
    if not sys.stdin.isatty():
        raise BadInput(f"A passphrase is needed. Set {PASSPHRASE}, or run this in a terminal.")
    return str(typer.prompt("Passphrase", hide_input=True, confirmation_prompt=new, err=True))


LISTED = 15  # rows of each list
PREVIEW_CHARS = 80


def erase(
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]...", help="Of memories or turns.")] = None,
    session: Annotated[str | None, typer.Option(help="Its turns, and the memories written in them.")] = None,
    before: Annotated[str | None, typer.Option(metavar="DATE", help="Turns and memories older than this.")] = None,
    text: Annotated[str | None, typer.Option(metavar="LITERAL", help="All that holds it, in any case.")] = None,
    workspace: Annotated[str | None, typer.Option(help="A project's turns and memories; a name or a folder.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every turn and memory of this owner.")] = False,
    turns_only: Annotated[bool, typer.Option("--turns-only", help="Keep the memories.")] = False,
    keep: Annotated[list[str] | None, typer.Option(metavar="ID", help="Leave out a row that a link led to.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would go.")] = False,
    yes: Yes = False,
    owner_name: Owner = None,
    as_json: AsJson = False,
) -> None:
    """Remove something for good, from every copy that the gateway holds. Unlike `forget`, there is no undo.

    Example: memory-gateway erase --text "12 Rose Street"
    """
    try:
        moment = None if before is None else parse_moment(before)
    except ValueError as error:
        raise BadInput(f"--before: {error}") from None
    services, owner = open_owner(owner_name)
    selection = Selection(
        ids=tuple(ids or ()),
        session=session,
        before=moment,
        text=text,
        workspace=workspace_named(owner, workspace),
        everything=everything,
        turns_only=turns_only,
        keep=tuple(keep or ()),
    )
    plan = erasing.preview(services, owner, selection)
    if not as_json:
        say(*_described(plan))
    if dry_run:
        if as_json:
            print_json({"erased": False, "counts": plan.counts(), **_facts(plan)})
        return
    if not yes:
        _ask(plan)
    done = erasing.carry_out(services, owner, plan, "cli")
    if as_json:
        limits = {"problems": done.problems, "out_of_reach": done.out_of_reach}
        print_json({"erased": True, "counts": done.counts, **_facts(plan), **limits})
    else:
        result = f"Erased {_tally(done.counts)}." if any(done.counts.values()) else "Checked every other copy too."
        say(result, "Out of the gateway's reach:", *(f"  {each}" for each in done.out_of_reach))
    if done.problems:
        raise GatewayError(f"Copies may be left; run this again once the cause is gone. {'; '.join(done.problems)}")


def _ask(plan: Plan) -> None:
    if not sys.stdin.isatty():
        raise BadInput("Nothing was erased. Add --yes, or run this in a terminal.")
    question = "Erase these for good?" if any(plan.counts().values()) else "Look through the other copies too?"
    if not agrees(question):
        raise BadInput("Nothing was erased.")


def _described(plan: Plan) -> Iterator[str]:
    counts = _tally(plan.counts())
    place = f" from the workspace {plan.selection.workspace}" if plan.selection.workspace else ""
    yield f"To erase{place}: {counts}." if counts else "Nothing in the store matches."
    yield from _rows(plan.linked_first())
    for heading, entries in (("To mute, since they may repeat it:", plan.muted), ("These stay:", plan.stays)):
        yield from [heading, *_rows(list(entries.values()))] if entries else ()
    if plan.muted or any(each.cause for each in plan.taken.values()):
        yield "--keep ID leaves one out."


def _rows(entries: list[Entry]) -> Iterator[str]:
    for record, reason, _ in entries[:LISTED]:
        yield f"  {record.id}  {local_day(record.time)}  {preview(text_of(record), PREVIEW_CHARS)}"
        yield f"      it {reason}"
    if len(entries) > LISTED:
        yield f"  and {len(entries) - LISTED} more; --dry-run --json lists them all"


def _facts(plan: Plan) -> dict[str, object]:
    lists = {"reasons": plan.taken, "muted": plan.muted, "stays": plan.stays}
    reasons = {name: {id: each.reason for id, each in entries.items()} for name, entries in lists.items()}
    return {"memories": [each.id for each in plan.memories], "turns": [each.id for each in plan.turns], **reasons}


def _tally(counts: dict[str, int]) -> str:
    return tally({name: count for name, count in counts.items() if count})


KEY, NEW_KEY = "MEMORY_GATEWAY_KEY", "MEMORY_GATEWAY_NEW_KEY"

encryption = typer.Typer(help="Encrypt the store, change its key, or decrypt it.", no_args_is_help=True)


@encryption.command("new-key")
def new_key(
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="Default: standard output.")] = None,
) -> None:
    """Make a key. Without it an encrypted store cannot be read, so keep a copy somewhere safe."""
    if file is None:
        say(sealing.new_key())
        return
    if file.expanduser().exists():
        raise BadInput(f"{file} exists already, and a key is never overwritten.")
    write_atomically(file.expanduser(), f"{sealing.new_key()}\n".encode())
    say(f"Wrote a new key to {file}. Name it as key_file under [store] in config.toml.")


@encryption.command()
def on() -> None:
    """Encrypt the store under the key that is set, and remove the readable copies in the home."""
    _change(None, _key_in_force())
    say(
        "The store is encrypted. The mirror, the exports and the files that are not linked were removed.",
        "Restart the server with the key set. Earlier backups stay as they were.",
    )


@encryption.command()
def rotate(
    new_key_file: Annotated[Path | None, typer.Option(metavar="FILE", help=f"Default: {NEW_KEY}.")] = None,
) -> None:
    """Encrypt the store under a new key. The key that is set must be the old one."""
    text = read_text(new_key_file) if new_key_file else os.environ.get(NEW_KEY)
    if not text:
        raise BadInput(f"Give the new key in {NEW_KEY} or --new-key-file. `encryption new-key` makes one.")
    _change(_key_in_force(), parse_key(text))
    say(
        "The store is under the new key. Set it in place of the old one, and restart the server.",
        "Earlier backups without a passphrase still need the old key.",
    )


@encryption.command()
def off() -> None:
    """Decrypt the store with the key that is set."""
    _change(_key_in_force(), None)
    say(f"The store is no longer encrypted. Unset {KEY} or key_file, and restart the server.")


@encryption.command()
def status(as_json: AsJson = False) -> None:
    """Show whether the store is encrypted, and whether the key that is set opens it."""
    services = open_services()
    usable, has_key = opens(services.store), services.store.seal.encrypts
    encrypted = has_key if usable else not opens(Store(services.store.engine))
    unfinished = unfinished_mark(services.home).exists()
    if as_json:
        print_json({"encrypted": encrypted, "key_set": has_key, "opens": usable, "unfinished": unfinished})
        return
    if encrypted:
        key = "the key opens it" if usable else "the key that is set is wrong" if has_key else "no key is set"
        say(f"The store is encrypted, and {key}.")
    else:
        say("The store is not encrypted." + " A key is set: run `encryption on`, or unset it." * has_key)
    if unfinished:
        say("An `encryption` command has not finished, so old copies may be left. Run it again.")


def _key_in_force() -> bytes:
    if (key := encryption_key(open_services().settings)) is None:
        raise BadInput(f"No key is set. Set {KEY}, or key_file under [store]; `encryption new-key` makes one.")
    return key


def _change(old: bytes | None, new: bytes | None) -> None:
    services = open_services()
    before, after = (replace(services, store=Store(services.store.engine, key)) for key in (old, new))
    attach_derived_files(after)
    if problems := change_key(before, after):
        raise GatewayError(f"The store was changed, but not every snapshot. {' '.join(problems)}")
