"""A gateway inside a `run`, for when none is running.

It takes a free port and leaves no address in the home, so no other run comes to rely on it.
"""

import asyncio
import logging
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from aiohttp import web

from gateway import app
from gateway.cli.agents.launch import tell
from gateway.core import tokens
from gateway.memory.keyring import ADMIN_PREFIX
from gateway.memory.services import Services

DRAIN_SECONDS = 5  # the agent has gone by then, so only the storing of its last turn can be under way


@contextmanager
def private_server(services: Services) -> Iterator[dict[str, str]]:
    token = tokens.new_token(ADMIN_PREFIX)
    with _logging_to_file(services), _loop_in_thread() as loop:
        application = app.build(services, os.environ, api_token=token)
        runner = asyncio.run_coroutine_threadsafe(_start(application), loop).result()
        try:
            yield {"url": f"http://127.0.0.1:{runner.addresses[0][1]}", "token": token}
        finally:
            asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
            asyncio.run_coroutine_threadsafe(loop.shutdown_default_executor(), loop).result()
            services.store.close()


async def _start(application: web.Application) -> web.AppRunner:
    runner = web.AppRunner(application, shutdown_timeout=DRAIN_SECONDS, **app.SERVER_OPTIONS)  # type: ignore[arg-type]
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    return runner


@contextmanager
def _loop_in_thread() -> Iterator[asyncio.AbstractEventLoop]:
    with closing(asyncio.new_event_loop()) as loop:
        thread = threading.Thread(target=loop.run_forever, daemon=True)
        thread.start()
        try:
            yield loop
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()


@contextmanager
def _logging_to_file(services: Services) -> Iterator[None]:
    """Log warnings to a file while the agent has the terminal, and mention the file afterwards."""
    path, root = services.home.path / "run.log", logging.getLogger()
    services.home.create()
    handler = logging.FileHandler(path, encoding="utf-8", delay=True)
    handler.setLevel(logging.WARNING)
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    with ExitStack() as cleanup:
        root.addHandler(handler)
        cleanup.callback(handler.close)
        cleanup.callback(root.removeHandler, handler)
        yield
        if handler.stream is not None:
            tell(f"the gateway had trouble during this run: see {path}")
