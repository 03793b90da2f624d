"""Installs and removes the service, and stops a running server."""

import os
import shlex
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from gateway.cli.environment import variables_in
from gateway.cli.service import definitions
from gateway.cli.service.definitions import NAME, Command, Definition
from gateway.core.addresses import running_servers
from gateway.core.errors import BadInput, GatewayError
from gateway.core.home import Home, write_atomically
from gateway.core.settings import Settings

# Without these the service would open another store, or none.
_STORE_VARIABLES = ("MEMORY_GATEWAY_KEY", "MEMORY_GATEWAY_DATABASE_URL")
_OTHER_VARIABLES = ("MEMORY_GATEWAY_ADMIN_TOKEN", "HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy")


def env_file() -> Path:
    """Return the file of the service's variables. It lies outside the home, so that no key sits beside the store."""
    return Path.home() / ".config" / f"{NAME}.env"


def definition_for(home: Home, platform: str = sys.platform) -> Definition:
    """Return the service that runs this installation on that home."""
    options = ("--home", str(home.path), "--env-file", str(env_file()))
    command = (sys.executable, "-P", "-m", "gateway", *options, "serve")  # -P: no `gateway` folder can stand in
    if not all(map(str.isprintable, command)):
        raise BadInput("A service cannot name a folder whose path holds a line break or a control character.")
    if platform == "darwin":
        return definitions.launchd_agent(command, os.getuid())
    if platform == "win32":
        return definitions.scheduled_task(command, env_file().parent)
    return definitions.systemd_unit(command, Path(os.environ.get("XDG_CONFIG_HOME") or env_file().parent))


def obstacles(home: Home, definition: Definition) -> Iterator[str]:
    """Yield what would keep the service from taking over."""
    if missing := _not_passed_on(*_STORE_VARIABLES):
        yield f"A service does not get this shell's variables. Put {missing} in {env_file()}, as NAME=value."
    if running_servers(home) and not definition.path.exists():
        yield "A gateway is running on this home already. End it with `memory-gateway stop`."


def advice(settings: Settings) -> Iterator[str]:
    if not settings.upstreams:
        yield "No provider is saved, so only the echo answers. Add one: memory-gateway upstream add NAME URL"
    keys = (each.api_key_env for each in settings.upstreams.values() if each.api_key_env)
    if missing := _not_passed_on(*keys, *_OTHER_VARIABLES):
        yield f"It does not get this shell's variables. Put {missing} in {env_file()}, and install it again."


def install(definition: Definition) -> None:
    """Write the file and start the service, in place of an earlier one. A first one that fails leaves no file."""
    if existed := definition.path.exists():
        _unload(definition)
    write_atomically(definition.path, definition.text.encode(definition.encoding))
    try:
        for command in definition.load:
            _run(command)
    except GatewayError as error:
        if not existed:
            _unload(definition)
            definition.path.unlink()
        raise GatewayError(f"{error} `memory-gateway serve` runs the gateway without a service.") from None


def uninstall(definition: Definition) -> None:
    _unload(definition)
    definition.path.unlink()


def ask_to_stop(server: dict[str, str]) -> psutil.Process:
    """Signal a running server, which ends when its open requests have finished."""
    with suppress(KeyError, psutil.Error):
        process = psutil.Process(int(server["pid"]))
        if "serve" in process.cmdline():  # a container's ids mean others here
            process.terminate()
            return process
    raise GatewayError(f"The gateway at {server['url']} cannot be stopped from here. End it where it was started.")


def _not_passed_on(*names: str) -> str:
    saved = variables_in(env_file())
    return ", ".join(name for name in dict.fromkeys(names) if os.environ.get(name) and not saved.get(name))


def _unload(definition: Definition) -> None:
    for command in definition.unload:
        with suppress(GatewayError):  # each manager fails on a service that is not loaded
            _run(command)


def _run(command: Command) -> None:
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    except FileNotFoundError:
        raise GatewayError(f"This system has no {command[0]}.") from None
    if done.returncode:
        raise GatewayError(f"`{shlex.join(command)}` failed: {(done.stderr or done.stdout).strip().rstrip('.')}.")
