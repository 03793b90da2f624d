"""`backup`, and `restore` for a file."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from gateway.cli.options import AsJson
from gateway.cli.output import print_json, say
from gateway.cli.transfer import destination
from gateway.core.errors import BadInput

PASSPHRASE = "MEMORY_GATEWAY_PASSPHRASE"


def backup(
    file: Annotated[Path, typer.Argument(metavar="FILE")],
    passphrase: Annotated[bool, typer.Option("--passphrase", help=f"Ask for one, or take {PASSPHRASE}.")] = False,
    as_json: AsJson = False,
) -> None:
    """Write the whole store, with every owner, to one file. The server can keep running.

    Example: memory-gateway backup ~/memory.backup --passphrase
    """
    from gateway.backup import backups, packs
    from gateway.cli.environment import open_owner

    services, _ = open_owner()
    path = destination(file, services.home)
    counts = backups.back_up(services, path, _passphrase(new=True) if passphrase or os.getenv(PASSPHRASE) else None)
    lock = packs.sealed_by(path)
    if as_json:
        print_json({"file": str(path), "sealed_by": lock or None, "rows": dict(counts)})
        return
    seal = {"key": "It opens with this store's key.", "passphrase": "It opens with the passphrase."}
    say(
        f"Wrote {counts['memories']} memory versions and {counts['turns']} turns to {path}.",
        seal.get(lock, "It is not encrypted; --passphrase does that."),
    )


def restore_file(file: Path, owner_name: str | None, as_json: bool) -> None:
    from gateway.backup import backups, packs
    from gateway.cli.environment import open_owner
    from gateway.core.validation import local_day

    if not file.is_file():
        raise BadInput(f"There is no file at {file}.")
    services, _ = open_owner()
    passphrase = _passphrase(new=False) if packs.sealed_by(file) == "passphrase" else None
    done = backups.restore(services, file, passphrase, owner_name)
    if as_json:
        print_json(done)
        return
    turns = f" and {done.turns} turns" if done.kind == "backup" else ""
    say(f"Restored the {done.kind} of {local_day(done.time)}: {done.memories} memory versions{turns}.")
    if done.left_out:
        say(f"Left out {done.left_out} that have been erased since.")
    say(f"What it replaced is in {done.saved}; restore that to undo this.")


def _passphrase(*, new: bool) -> str:
    if given := os.environ.get(PASSPHRASE):
        return given
    if not sys.stdin.isatty():
        raise BadInput(f"A passphrase is needed. Set {PASSPHRASE}, or run this in a terminal.")
    return str(typer.prompt("Passphrase", hide_input=True, confirmation_prompt=new, err=True))
