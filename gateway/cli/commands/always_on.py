"""`upstream`, `service` and `stop`."""

import re
import shlex
import time
from collections.abc import Callable
from typing import Annotated

import psutil
import typer

from gateway.cli import server_api
from gateway.cli.environment import AsJson, find_home, open_services, require_good_settings
from gateway.cli.output import print_json, print_table, say
from gateway.cli.service import installing
from gateway.cli.service.definitions import STOP_SECONDS
from gateway.cli.upstreams import upstream_statuses
from gateway.core.addresses import running_server, running_servers
from gateway.core.errors import BadInput, GatewayError, NotFound
from gateway.core.settings import check_base_url
from gateway.core.settings_edit import save_upstreams
from gateway.upstream.choice import upstreams_of

START_SECONDS = 30

Name = Annotated[str, typer.Argument(metavar="NAME", help="Your name for it, as in /u/NAME of a base URL.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only print what would be done.")]

upstream = typer.Typer(help="Keep providers in config.toml. A change applies at once.", no_args_is_help=True)
service = typer.Typer(help="Start the gateway at login, and after a crash.", no_args_is_help=True)


@upstream.command()
def add(
    name: Name,
    url: Annotated[str, typer.Argument(metavar="URL", help="The base URL, as its provider documents it.")],
    api_key_env: Annotated[
        str | None, typer.Option(metavar="VARIABLE", help="Holds the key for clients that send none.")
    ] = None,
    default: Annotated[bool, typer.Option("--default", help="Take the requests that name no upstream.")] = False,
) -> None:
    """Save a provider, or change one. The first is the default, and stays so unless --default names another.

    Example: memory-gateway upstream add openai https://api.openai.com/v1
    """
    if not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise BadInput("NAME comes first, and takes up to 64 letters, digits, dots, dashes and underscores.")
    if api_key_env is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", api_key_env):
        raise BadInput("--api-key-env takes a variable's name in capitals, such as OPENAI_API_KEY, and not the key.")
    try:
        url = check_base_url(url)
    except ValueError as error:
        raise BadInput(f"URL: {error}") from None
    services = open_services()
    before = services.settings.current()
    former = upstreams_of(before, None).get("") if before.upstreams else None
    values: dict[str, object] = {"url": url} | ({"api_key_env": api_key_env} if api_key_env else {})
    changes = {name: values | ({"default": True} if default else {})}
    if former and former.name != name:  # a lone upstream is the default without saying so, and must stay it
        changes[former.name] = {"default": None if default else True}
    save_upstreams(services.settings.path, changes)

    given = running_server(services.home).get("upstream")
    chosen = upstreams_of(services.settings.current(), given).get("")
    is_default = chosen is not None and chosen.name == name and not given
    say(
        f"{'Changed' if name in before.upstreams else 'Added'} {name}, at {url}, in {services.settings.path}.",
        "It is the default." if is_default else f"To reach it, put /u/{name} before /s/SESSION in the base URL.",
        *["The running gateway's --upstream stays its default until it is started without."] * bool(given),
    )


@upstream.command("list")
def list_(as_json: AsJson = False) -> None:
    """List the providers."""
    services = open_services()
    require_good_settings(services)
    found = upstream_statuses(services.settings.current(), running_server(services.home).get("upstream"))
    if as_json:
        return print_json(found)
    rows = ((each.name, each.url, each.api_key_env or "the client's", "yes" * each.default) for each in found)
    return print_table(("Name", "URL", "Key", "Default"), rows, empty="None yet. `upstream add NAME URL` saves one.")


@upstream.command()
def remove(name: Name) -> None:
    """Take a provider out of config.toml."""
    services = open_services()
    require_good_settings(services)
    before = services.settings.current()
    if name not in before.upstreams:
        raise NotFound(f"No upstream is called {name[:80]!r}. `memory-gateway upstream list` shows them.")
    save_upstreams(services.settings.path, {name: None})
    say(f"Removed {name} from {services.settings.path}.")
    old, new = (upstreams_of(each, None).get("") for each in (before, services.settings.current()))
    if (old and old.name) != (new and new.name):
        say(f"Requests that name no upstream now go to {new.name}." if new else "No upstream is the default now.")


@service.command()
def install(dry_run: DryRun = False) -> None:
    """Install and start a systemd user unit, a launchd agent or a scheduled task, for this installation and home.

    Run it again to restart the service, or to point it at another installation or home.
    """
    services = open_services(follow_server=False)
    require_good_settings(services)
    home = services.home
    definition = installing.definition_for(home)
    obstacles = list(installing.obstacles(home, definition))
    notes = [*installing.advice(services.settings.current()), *definition.notes]
    if dry_run:
        commands = (f"  {shlex.join(each)}" for each in definition.load)
        say(f"Would write {definition.path}:", "", definition.text, "Would run:", *commands, "", *obstacles, *notes)
        return
    if obstacles:
        raise BadInput(" ".join(obstacles))
    installing.install(definition)
    say(f"Wrote {definition.path}.", *notes)
    if not _wait_until(lambda: server_api.health(home) is not None, START_SECONDS):
        raise GatewayError("The service is installed, but does not answer. `memory-gateway serve` shows why.")
    say(f"The gateway is running at {running_server(home)['url']}, and starts when you log in.")


@service.command()
def uninstall(dry_run: DryRun = False) -> None:
    """Stop the service and remove it. What is stored stays."""
    definition = installing.definition_for(home := find_home())
    if not definition.path.exists():
        say(f"No service is installed: there is no {definition.path}.")
    elif dry_run:
        say("Would run:", *(f"  {shlex.join(each)}" for each in definition.unload), f"Would remove {definition.path}.")
    else:
        installing.uninstall(definition)
        say(f"Removed {definition.path}. What is stored is still in {home.path}.")


def stop() -> None:
    """End the gateway that runs on this home, once its open requests have finished."""
    home = find_home()
    if not (servers := running_servers(home)):
        say(f"No gateway is running on {home.path}.")
        return
    processes = list(map(installing.ask_to_stop, servers))
    if not _wait_until(lambda: all(map(_has_ended, processes)), 3):
        say("Waiting for its open requests to finish.")
    if not _wait_until(lambda: all(map(_has_ended, processes)), STOP_SECONDS):
        raise GatewayError(f"It is still running, as process {', '.join(each['pid'] for each in servers)}.")
    say(*(f"Stopped the gateway at {each['url']}. Agents that point there get no answer." for each in servers))
    if installing.definition_for(home).path.exists():
        say("The service is still installed: `memory-gateway service install` starts it now, as your next login does.")


def _has_ended(process: psutil.Process) -> bool:
    try:
        return bool(process.status() == psutil.STATUS_ZOMBIE)  # its parent may not collect it for a while
    except psutil.NoSuchProcess:
        return True


def _wait_until(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not (is_met := condition()) and time.monotonic() < deadline:
        time.sleep(0.05)
    return is_met
