"""`token audit`, and the client keys of a team's owners."""

import time
from dataclasses import replace
from typing import Annotated

import typer

from gateway.cli.environment import AsJson, Owner, PolicyPath, open_services, owner_named
from gateway.cli.output import print_json, print_table, say
from gateway.core import tokens
from gateway.core.addresses import running_server
from gateway.core.times import local_day
from gateway.memory.keyring import AUDIT_PREFIX, REFRESH_SECONDS

token = typer.Typer(help="Make or revoke the audit token.", no_args_is_help=True)
key = typer.Typer(help="Manage the client keys of a team's owners.", no_args_is_help=True)


@token.command()
def audit(
    revoke: Annotated[bool, typer.Option("--revoke", help="Close the audit routes.")] = False,
    owner_name: Owner = None,
    policy: PolicyPath = None,
) -> None:
    """Print a new token for /memory-v2/candidates and /memory-v2/receipts. The old one stops working."""
    services = open_services(policy=policy)
    name = owner_named(services, owner_name).name
    for old in services.keyring.active("audit"):
        if old.owner == name:
            services.keyring.revoke(old)
    secret = ""
    if owner_name is None:
        secret = "" if revoke else tokens.new_token(AUDIT_PREFIX)
        services.policy.change(lambda old: replace(old, audit_token=tokens.hashed(secret) if secret else None))
    elif not revoke:
        _, secret = services.keyring.create(name, "audit")
    if revoke:
        return say("The audit token is revoked.")
    return _show_once(secret)


@key.command()
def create(owner: Annotated[str, typer.Argument(help="A new name makes a new owner.")] = "default") -> None:
    """Print a new client key. Once a second owner exists, every request needs a key."""
    services = open_services()
    credential, secret = services.keyring.create(owner, "key")
    if running_server(services.home):
        time.sleep(3 * REFRESH_SECONDS)  # until the server has stopped taking requests without a key
    typer.echo(f"Key {credential.id} of {credential.owner}:", err=True)
    _show_once(secret)


@key.command("list")
def list_keys(as_json: AsJson = False) -> None:
    """Show the keys in use, without their secrets."""
    keys = [(each.id, each.owner, local_day(each.time)) for each in open_services().keyring.active("key")]
    if as_json:
        return print_json([dict(zip(("id", "owner", "created"), each, strict=True)) for each in keys])
    return print_table(("Id", "Owner", "Created"), keys, empty="There are no client keys.")


@key.command()
def revoke(id: Annotated[str, typer.Argument(help="From `key list`; a start of it will do.")]) -> None:
    """Stop a key from working. Its owner's memory stays."""
    keyring = open_services().keyring
    keyring.revoke(credential := keyring.key_starting(id))
    say(f"Revoked {credential.id} of {credential.owner}.")


def _show_once(secret: str) -> None:
    say(secret)
    typer.echo("It is shown only this once: the gateway keeps just its hash.", err=True)
