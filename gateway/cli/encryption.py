"""The commands for encryption at rest. Keys come from the environment or a file, never from an argument."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from gateway.cli.options import AsJson
from gateway.cli.output import print_json, say
from gateway.core.errors import BadInput, GatewayError

KEY, NEW_KEY = "MEMORY_GATEWAY_KEY", "MEMORY_GATEWAY_NEW_KEY"

encryption = typer.Typer(help="Encrypt the store, change its key, or decrypt it.", no_args_is_help=True)


@encryption.command("new-key")
def new_key(
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="Default: standard output.")] = None,
) -> None:
    """Make a key. Without it an encrypted store cannot be read, so keep a copy somewhere safe."""
    from gateway.core.home import write_atomically
    from gateway.store import sealing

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
    from gateway.store.sealing import parse_key

    text = new_key_file.read_text("utf-8-sig", "replace") if new_key_file else os.environ.get(NEW_KEY)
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
    from gateway.backup.encryption import opens, unfinished_mark
    from gateway.cli.environment import open_services
    from gateway.store.store import Store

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
    from gateway.cli.environment import encryption_key, open_services

    if (key := encryption_key(open_services().settings)) is None:
        raise BadInput(f"No key is set. Set {KEY}, or key_file under [store]; `encryption new-key` makes one.")
    return key


def _change(old: bytes | None, new: bytes | None) -> None:
    from gateway.backup.encryption import change_key
    from gateway.cli.environment import open_services
    from gateway.store.store import Store
    from gateway.wiring import attach_derived_files

    services = open_services()
    before, after = (replace(services, store=Store(services.store.engine, key)) for key in (old, new))
    attach_derived_files(after)
    if problems := change_key(before, after):
        raise GatewayError(f"The store was changed, but not every snapshot. {' '.join(problems)}")
