"""The server's background jobs: its caches, the spool, the derived files, vectors, checkpoints and hourly chores."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from functools import partial

from gateway.backup.encryption import unfinished_mark
from gateway.core.errors import GatewayError
from gateway.jobs.embedding import NewRows
from gateway.memory.chores import do_chores
from gateway.memory.keyring import REFRESH_SECONDS
from gateway.memory.saving import store_all_waiting
from gateway.memory.services import Services

log = logging.getLogger(__name__)

IDLE_OWNER_SECONDS = 15 * 60


def background_jobs(services: Services) -> list[Coroutine[None, None, None]]:
    reported: set[str] = set()
    return [
        repeat(partial(_refresh_caches, services), REFRESH_SECONDS),
        repeat(partial(_update_files, services, reported), 0.5),  # all the turns of that while share one write
        repeat(partial(store_all_waiting, services), 0.5),
        repeat(NewRows(services).embed, 0.5),
        repeat(services.store.checkpoint, 1),
        repeat(partial(do_chores, services), 30),
    ]


async def repeat(work: Callable[[], None], seconds: float) -> None:
    """Runs `work` off the event loop, for ever. A lasting failure is logged once."""
    last_failure = ""
    while True:
        await asyncio.sleep(seconds)
        try:
            await asyncio.to_thread(work)
            last_failure = ""
        except Exception as error:
            failure = str(error) if isinstance(error, GatewayError | OSError) else type(error).__name__
            if failure != last_failure:
                log.error("Background work failed: %s", failure)
            last_failure = failure


def _refresh_caches(services: Services) -> None:
    """Take in other processes' changes as they come, so that no request has many to catch up on."""
    services.owners.release_idle(IDLE_OWNER_SECONDS)
    services.keyring.refresh()
    for owner in services.owners.loaded():
        owner.refresh()


def _update_files(services: Services, reported: set[str]) -> None:
    """Bring the editable files and the mirror up to date, and log the problems that are new."""
    owners = (owner for owner in services.owners.loaded() if not owner.is_loading_index)  # recall comes first
    problems = {each for owner in owners for each in services.update_derived_files(owner)}
    if unfinished_mark(services.home).exists():
        problems.add("An `encryption` command has not finished, so old copies may be left. Run it again.")
    for problem in sorted(problems - reported):
        log.warning("%s", problem)
    reported.clear()
    reported.update(problems)
