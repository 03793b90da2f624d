"""Reads the environment and the options that commands share, and opens the home that they name."""

import os
import sys
from io import StringIO
from pathlib import Path
from typing import Annotated

import platformdirs
import typer
from dotenv import dotenv_values

from gateway.cli import after_command
from gateway.core.addresses import running_server
from gateway.core.errors import BadInput, GatewayError, NotFound
from gateway.core.home import Home
from gateway.core.policy_file import PolicyFile
from gateway.core.reading import read_text
from gateway.core.records import DEFAULT_OWNER, Scope
from gateway.core.settings import SettingsFile
from gateway.core.text import printable
from gateway.memory.actions import Actions
from gateway.memory.keyring import check_owner_name
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.services import Services
from gateway.store.engines import Engine, Postgres, Sqlite
from gateway.store.sealing import parse_key
from gateway.store.store import Store
from gateway.wiring import attach_derived_files, attach_embedders

Id = Annotated[str, typer.Argument(metavar="ID", help="A start of it will do.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
Owner = Annotated[
    str | None, typer.Option("--owner", help="Whose memory, on a gateway for a team.", show_default=False)
]
ScopeOption = Annotated[Scope | None, typer.Option(case_sensitive=False)]
Only = Annotated[str | None, typer.Option("--workspace", help="Only what a request in this workspace sees.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]
ConfigPath = Annotated[Path | None, typer.Option("--config", metavar="FILE", help="Settings, in place of config.toml.")]
PolicyPath = Annotated[Path | None, typer.Option("--policy", metavar="FILE", help="Policy, in place of sessions.json.")]


def find_home() -> Home:
    given = os.environ.get("MEMORY_GATEWAY_HOME")
    return Home(Path(given).expanduser().absolute() if given else platformdirs.user_data_path("memory-gateway", False))


def variables_in(path: Path) -> dict[str, str]:
    """Return the variables of a file of `NAME=value` lines, or none if there is no such file."""
    text = read_text(path) if path.exists() else ""
    return {name: value for name, value in dotenv_values(stream=StringIO(text), interpolate=False).items() if value}


def open_services(config: Path | None = None, policy: Path | None = None, *, follow_server: bool = True) -> Services:
    """Open the home. By default it uses the same settings and policy files as the running server."""
    home = find_home()
    if config and not config.is_file():
        raise BadInput(f"There is no settings file at {config}.")
    server = running_server(home) if follow_server else {}
    settings = SettingsFile((config or Path(server.get("config", home.config))).absolute())
    policy_file = PolicyFile((policy or Path(server.get("policy", home.policy))).absolute())
    services = Services(home, settings, policy_file, Store(_engine(home), encryption_key(settings)))
    attach_derived_files(services)
    attach_embedders(services, os.environ)
    after_command.callback(services.finder.close)
    return services


def require_good_settings(services: Services) -> None:
    if services.settings.problem:
        raise BadInput(f"{services.settings.problem} ({services.settings.path})")


def open_owner(owner_name: str | None = None) -> tuple[Services, OwnerMemory]:
    """Open an owner's memory, and sync the derived files now and again after the command."""
    services = open_services()
    require_good_settings(services)
    owner = owner_named(services, owner_name)
    said: set[str] = set()
    owner.refresh()

    def update_derived_files() -> None:
        """Take in hand edits and write out changes, since no server may be running to do it."""
        try:
            problems = services.update_derived_files(owner)
        except (OSError, GatewayError) as error:
            problems = [f"The files and the mirror are not up to date: {error}"]
        for problem in sorted(set(problems) - said):
            print(f"Warning: {printable(problem)}", file=sys.stderr)
        said.update(problems)

    if not services.store.engine.is_read_only:
        update_derived_files()
        after_command.callback(update_derived_files)
    return services, owner


def open_actions(owner_name: str | None) -> Actions:
    return Actions.of_person(*open_owner(owner_name), "cli")


def owner_named(services: Services, owner_name: str | None) -> OwnerMemory:
    name = check_owner_name(owner_name or DEFAULT_OWNER)
    if name != DEFAULT_OWNER and name not in services.keyring.owners():
        raise NotFound(f"No owner is called {name!r}. `memory-gateway key create {name}` makes one.")
    return services.owners.get(name)


def encryption_key(settings: SettingsFile) -> bytes | None:
    if text := os.environ.get("MEMORY_GATEWAY_KEY"):
        return parse_key(text)
    if (path := settings.current().store.key_file) is None:
        return None
    path = settings.path.parent / path.expanduser()
    try:
        return parse_key(read_text(path))
    except OSError as error:
        raise BadInput(f"The key file {path} cannot be read: {error.strerror}") from None


def _engine(home: Home) -> Engine:
    if not (url := os.environ.get("MEMORY_GATEWAY_DATABASE_URL", "").strip()):
        return Sqlite(home.database)
    if not url.startswith(("postgresql://", "postgres://")):
        raise BadInput("MEMORY_GATEWAY_DATABASE_URL must start with postgresql://. Unset it to use SQLite.")
    return Postgres(url)
