"""One run of an agent: a gateway to use, a grant for as long as the agent lives, and its exit status."""

import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from gateway.cli import server_api
from gateway.cli.agents.launch import Launch, tell
from gateway.cli.agents.private_server import private_server
from gateway.cli.agents.routers import route
from gateway.cli.environment import open_owner
from gateway.cli.folders import current_workspace, hints
from gateway.core.addresses import running_server
from gateway.core.errors import BadInput, GatewayError, NotFound
from gateway.memory.services import Services

RENEW_SECONDS = 2
_RUNS = "/api/memory/runs"


def run_agent(command: list[str], session: str | None) -> int:
    if (program := shutil.which(command[0])) is None:
        raise NotFound(f"No program is called {command[0]!r}. Is it installed, and on the PATH?")
    if session is not None and not session.strip():
        raise BadInput("--session is empty.")
    services, owner = open_owner()
    services.keyring.refresh()
    if services.keyring.has_other_owners:
        raise BadInput("This gateway serves several owners, so each request needs a key. Use `memory-gateway connect`.")
    with _gateway(services) as server, tempfile.TemporaryDirectory(prefix="memory-gateway-") as scratch:
        call = partial(server_api.call, services.home, server=server)
        launch = Launch(
            command=[program, *command[1:]],
            environ=dict(os.environ),
            scratch=Path(scratch),
            gateway_url=server["url"],
            id=f"run-{secrets.token_hex(16)}",
            names=[session.strip()] if session else [],
        )
        route(launch)
        lease = {"id": launch.id, "names": launch.names, "upstreams": launch.upstreams}
        lease |= {"directory": str(Path.cwd()), "root": current_workspace(owner)}
        granted, used = call("POST", _RUNS, lease), True
        try:
            if not granted["on"]:
                raise BadInput(f"This run would have no memory: {granted['why']}. See `memory-gateway doctor`.")
            tell(f"memory is on, in the workspace {granted['workspace']}")
            for found, fix in hints(owner, Path.cwd()):
                tell(f"{found}. {fix}")
            status = _supervise(launch, partial(call, "POST", _RUNS, lease))
        finally:
            with suppress(GatewayError, OSError):  # the lease runs out by itself
                used = call("DELETE", f"{_RUNS}?id={launch.id}")["used"]
    if not used:
        tell(
            f"no conversation of {launch.name} came through the gateway, so nothing was remembered. If it did"
            " talk to a model, its own settings choose the base URL: see `memory-gateway connect --help`."
        )
    return status


@contextmanager
def _gateway(services: Services) -> Iterator[dict[str, str]]:
    """Yield the running gateway, or start a private one if there is none or it needs TLS."""
    server = running_server(services.home)
    if "certificate" not in server and server_api.health(services.home) is not None:
        yield server
        return
    with private_server(services) as server:
        yield server


def _supervise(launch: Launch, renew: Callable[[], Any]) -> int:
    child = subprocess.Popen(launch.command, env=launch.environ)
    with ExitStack() as handlers:
        # The terminal sends its keys' signals to the agent too, and the agent decides what they mean.
        for name in ("SIGINT", "SIGQUIT", "SIGBREAK"):
            handlers.enter_context(_on_signal(name, lambda number: None))
        for name in ("SIGTERM", "SIGHUP"):
            handlers.enter_context(_on_signal(name, child.send_signal))
        while child.poll() is None:
            try:
                child.wait(RENEW_SECONDS)
            except subprocess.TimeoutExpired:
                with suppress(GatewayError, OSError):  # a gateway that is restarting gets the next one
                    renew()
    return child.returncode if child.returncode >= 0 else 128 - child.returncode


@contextmanager
def _on_signal(name: str, handle: Callable[[int], None]) -> Iterator[None]:
    with ExitStack() as restore:
        with suppress(AttributeError, ValueError):  # not on this system, or not the main thread
            number = getattr(signal, name)
            restore.callback(signal.signal, number, signal.signal(number, lambda got, frame: handle(got)))
        yield
