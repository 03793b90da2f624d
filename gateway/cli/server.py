"""Starts the server, says how to use it, and stops it gently."""

import asyncio
import errno
import gc
import logging
import os
import signal
import ssl
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from urllib.parse import quote

from aiohttp import web

from gateway import app
from gateway.cli.first_day import offers
from gateway.cli.output import say
from gateway.core.addresses import announced, note_served
from gateway.core.errors import BadInput
from gateway.core.origins import is_loopback
from gateway.core.policy import with_entry
from gateway.core.settings import ServerSettings, check_base_url
from gateway.memory.services import Services
from gateway.upstream.choice import upstreams_of

DRAIN_SECONDS = 600  # how long open streams get to finish
OPEN_FILES = 10_240  # the most that every macOS allows


def run_server(services: Services, upstream: str | None, allow: Sequence[str], flags: Mapping[str, object]) -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    if services.settings.problem and "cannot be read" not in services.settings.problem:
        raise BadInput(f"{services.settings.problem} ({services.settings.path})")
    try:
        upstream = check_base_url(upstream) if upstream is not None else None
    except ValueError as error:
        raise BadInput(f"--upstream: {error}") from None
    server = _server_settings(services, flags)
    if not is_loopback(server.host) and not services.keyring.active("key"):
        raise BadInput(f"Listening on {server.host} needs client keys. Make one with `memory-gateway key create`.")
    for name in allow:
        policy = services.policy.current()
        if policy.allow or not policy.allow_all:  # else it is allowed already
            services.policy.change(partial(with_entry, name="allow", entry=name, present=True))
    _allow_many_connections()
    gc.disable()  # loading the index makes no garbage, and would be stopped to look for some
    application = app.build(services, os.environ, upstream=upstream, host=server.host)
    gc.freeze()  # the index is long-lived, and collecting through it would stall requests
    gc.enable()
    sys.setswitchinterval(0.0001)  # a thread with a long text must hand over to the others soon
    with asyncio.Runner(loop_factory=_new_loop) as runner, suppress(KeyboardInterrupt):
        runner.run(_serve(application, services, server, upstream))
    services.store.close()


def _new_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":
        return asyncio.new_event_loop()
    import uvloop

    return uvloop.new_event_loop()


def _server_settings(services: Services, flags: Mapping[str, object]) -> ServerSettings:
    server, folder = services.settings.current().server, services.settings.path.parent
    files = {key: folder / path.expanduser() for key in ("tls_cert", "tls_key") if (path := getattr(server, key))}
    return server.model_copy(update=files | {key: value for key, value in flags.items() if value is not None})


async def _serve(
    application: web.Application, services: Services, server: ServerSettings, upstream: str | None
) -> None:
    tls = _tls(server)
    runner = web.AppRunner(application, shutdown_timeout=DRAIN_SECONDS, **app.SERVER_OPTIONS)  # type: ignore[arg-type]
    await runner.setup()
    stop, site = asyncio.Event(), web.TCPSite(runner, server.host, server.port, ssl_context=tls, backlog=1024)
    try:
        try:
            await site.start()
        except OSError as error:
            taken = " Another program has that port." * (error.errno == errno.EADDRINUSE)
            raise BadInput(
                f"Cannot listen on {server.host}:{server.port}: {error.strerror}.{taken} Try --port."
            ) from None
        url = server.url(runner.addresses[0][1])
        _stop_on_signals(stop)
        note_served(services.home, url, services.settings.current().server.url())
        with announced(services.home, _address(services, server, url, upstream)):
            say(*_start_message(services, url, upstream))
            await stop.wait()
        with suppress(OSError):  # the terminal may have closed
            say("Stopping when the open requests have finished. Press Ctrl+C again to stop now.")
        await site.stop()
        await _finish_uploads(application)
    finally:
        await runner.cleanup()


async def _finish_uploads(application: web.Application) -> None:
    """Wait for the bodies that are still coming in, since aiohttp reads no more once its own shutdown has begun."""
    with suppress(TimeoutError):
        async with asyncio.timeout(DRAIN_SECONDS):
            while not all(body.is_eof() for body in application[app.BODIES]):
                await asyncio.sleep(0.05)


def _stop_on_signals(stop: asyncio.Event) -> None:
    def on_signal() -> None:
        if stop.is_set():
            os._exit(1)  # the store is as safe from this as from a crash
        stop.set()

    if sys.platform != "win32":  # there, Ctrl+C cancels the task instead
        loop = asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, on_signal)
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as `nohup` leaves it
            loop.add_signal_handler(signal.SIGHUP, stop.set)  # a closing terminal may send it twice


def _allow_many_connections() -> None:
    """Raise the limit on open files, which is 256 on macOS and 1,024 under systemd. Each stream takes two."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < OPEN_FILES:
            resource.setrlimit(resource.RLIMIT_NOFILE, (min(OPEN_FILES, hard) if hard > 0 else OPEN_FILES, hard))


def _tls(server: ServerSettings) -> ssl.SSLContext | None:
    if server.tls_cert is None:
        if server.tls_key:
            raise BadInput("--tls-key needs --tls-cert.")
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(server.tls_cert, server.tls_key)
    except OSError as error:
        raise BadInput(f"The certificate {server.tls_cert} or its key cannot be used: {error.strerror}") from None
    return context


def _address(services: Services, server: ServerSettings, url: str, upstream: str | None) -> dict[str, str]:
    facts = {"url": url, "config": str(services.settings.path), "policy": str(services.policy.path)}
    facts |= {"pid": str(os.getpid()), "version": version("memory-gateway")}
    facts |= {"upstream": upstream} if upstream else {}
    facts |= {"certificate": str(server.tls_cert.absolute())} if server.tls_cert else {}
    return facts


def _start_message(services: Services, url: str, given: str | None) -> list[str]:
    policy, upstreams = services.policy.current(), upstreams_of(services.settings.current(), given)
    session = next((name for name in reversed(policy.allow) if not set(name) & set("*?[")), "NAME")
    base = f"{url}{'' if '' in upstreams else '/u/UPSTREAM'}/s/{quote(session, safe='')}"
    unsaved = ", for this run; `upstream add NAME URL` saves it"
    described = {
        each.name: "echo, which shows the model `echo` what it would be given; `upstream add NAME URL` sets a real one"
        if each.is_echo
        else f"{each.name}, at {each.settings.url}" + unsaved * (each.settings.url == given and not key)
        for key, each in upstreams.items()
    }
    allowed = ", ".join(policy.allow) or ("every named session" if policy.allow_all else "none yet")
    engine = services.store.engine
    has_settings = os.access(services.settings.path, os.F_OK)
    return [
        f"Memory Gateway is listening on {url}",
        "",
        f"  Base URL   {base}/v1   (for Anthropic clients: {base})",
        *(f"  Upstream   {text}" for text in described.values()),
        f"  Allowed    {f'nothing, because the policy is broken: {policy.problem}' if policy.problem else allowed}",
        f"  Policy     {services.policy.path}{' (not there yet)' * policy.missing}",
        f"  Settings   {services.settings.path}{'' if has_settings else ' (not there; using defaults)'}",
        f"  Store      {getattr(engine, 'path', 'PostgreSQL')}{', encrypted' * services.store.seal.encrypts}",
        "",
        "Memory is on only for allowed sessions: `memory-gateway allow NAME`.",
        "`memory-gateway sessions` shows the names that clients have sent.",
        *offers(services),
    ]
