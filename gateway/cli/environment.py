"""Reads the environment, and opens the home that it names."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path

import platformdirs

from gateway.cli import afterwards
from gateway.cli.output import printable
from gateway.core.errors import BadInput, GatewayError, NotFound
from gateway.core.home import Home
from gateway.core.policy_file import PolicyFile
from gateway.core.records import DEFAULT_OWNER
from gateway.core.settings import SettingsFile
from gateway.memory import workspaces
from gateway.memory.keyring import check_owner_name
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.services import Services
from gateway.store.engines import Engine, Postgres, Sqlite
from gateway.store.sealing import parse_key
from gateway.store.store import Store
from gateway.wiring import attach_derived_files


def find_home() -> Home:
    given = os.environ.get("MEMORY_GATEWAY_HOME")
    return Home(Path(given).expanduser().absolute() if given else platformdirs.user_data_path("memory-gateway", False))


def running_server(home: Home) -> dict[str, str]:
    """What the server on this home left at its start: its `url`, `config` and `policy`."""
    with suppress(OSError, ValueError):
        return dict(json.loads(home.address.read_bytes()))
    return {}


def open_services(config: Path | None = None, policy: Path | None = None, *, follow_server: bool = True) -> Services:
    """Unless told otherwise, a command uses the files that the running server uses."""
    home = find_home()
    if config and not config.is_file():
        raise BadInput(f"There is no settings file at {config}.")
    server = running_server(home) if follow_server else {}
    settings = SettingsFile((config or Path(server.get("config", home.config))).absolute())
    policy_file = PolicyFile((policy or Path(server.get("policy", home.policy))).absolute())
    services = Services(home, settings, policy_file, Store(_engine(home), encryption_key(settings)))
    attach_derived_files(services)
    return services


def open_owner(owner_name: str | None = None) -> tuple[Services, OwnerMemory]:
    services = open_services()
    if services.settings.problem:
        raise BadInput(f"{services.settings.problem} ({services.settings.path})")
    owner = owner_named(services, owner_name)
    said: set[str] = set()
    owner.refresh()

    def update_derived_files() -> None:
        """Before the command, to take in hand edits, and after it, because no server may be running."""
        try:
            problems = services.update_derived_files(owner)
        except (OSError, GatewayError) as error:
            problems = [f"The files and the mirror are not up to date: {error}"]
        for problem in sorted(set(problems) - said):
            print(f"Warning: {printable(problem)}", file=sys.stderr)
        said.update(problems)

    update_derived_files()
    afterwards.steps.append(update_derived_files)
    return services, owner


def owner_named(services: Services, owner_name: str | None) -> OwnerMemory:
    name = check_owner_name(owner_name or DEFAULT_OWNER)
    if name != DEFAULT_OWNER and name not in services.keyring.owners():
        raise NotFound(f"No owner_name is called {name!r}. `memory-gateway key create {name}` makes one.")
    return services.owners.get(name)


def encryption_key(settings: SettingsFile) -> bytes | None:
    if text := os.environ.get("MEMORY_GATEWAY_KEY"):
        return parse_key(text)
    if (path := settings.current().store.key_file) is None:
        return None
    path = settings.path.parent / path.expanduser()
    try:
        return parse_key(path.read_text("utf-8-sig", "replace"))
    except OSError as error:
        raise BadInput(f"The key file {path} cannot be read: {error.strerror}") from None


def git_root(directory: Path) -> Path | None:
    directory = directory.resolve()
    return next((each for each in (directory, *directory.parents) if (each / ".git").exists()), None)


def current_workspace(owner: OwnerMemory, named: str | None = None) -> str:
    """The one named, else the git repository around the working directory, else none."""
    owner.refresh()
    if named is not None:
        return workspaces.resolve(owner, named, "")
    root = git_root(Path.cwd())
    return workspaces.register_root(owner, str(root)) if root else ""


def _engine(home: Home) -> Engine:
    if not (url := os.environ.get("MEMORY_GATEWAY_DATABASE_URL", "").strip()):
        return Sqlite(home.database)
    if not url.startswith(("postgresql://", "postgres://")):
        raise BadInput("MEMORY_GATEWAY_DATABASE_URL must start with postgresql://. Unset it to use SQLite.")
    return Postgres(url)
