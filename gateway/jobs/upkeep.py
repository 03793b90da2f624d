"""The server's background beat: keeping its caches current, and the chores that are due now and then."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence

from gateway.core.errors import GatewayError
from gateway.memory import replay
from gateway.memory.keyring import REFRESH_SECONDS
from gateway.memory.owner_memory import OwnerMemory, put_state
from gateway.memory.services import Services
from gateway.store.rows import Reader
from gateway.store.tables import RECEIPTS, STATE

log = logging.getLogger(__name__)

IDLE_OWNER_SECONDS = 15 * 60
CHORE_SECONDS = 3600
_LAST_CHORES = "last-chores"

Chore = Callable[[Services, OwnerMemory], None]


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


async def keep_current(services: Services) -> None:
    """Takes in other processes' changes as they come, so that no request has many to catch up on."""

    def catch_up() -> None:
        services.owners.release_idle(IDLE_OWNER_SECONDS)
        services.keyring.refresh()
        for owner in services.owners.loaded():
            owner.refresh()

    await repeat(catch_up, REFRESH_SECONDS)


def do_chores(services: Services, chores: Sequence[Chore]) -> None:
    """Each owner's, once an hour, by whichever process claims them first."""
    for owner_name in services.store.owners():
        # A space of its own keeps an idle owner's index from being loaded or held.
        owner = OwnerMemory(services.store, owner_name)
        if _claim(services, owner):
            for chore in chores:
                chore(services, owner)


def trim(services: Services, owner: OwnerMemory) -> None:
    with owner.writing() as tx:
        replay.drop_idle(tx, time.time())
        tx.keep_newest(RECEIPTS, services.settings.current().store.max_receipts)


def _claim(services: Services, owner: OwnerMemory) -> bool:
    def is_due(reader: Reader) -> bool:
        last = reader.get(STATE, _LAST_CHORES)
        return last is None or time.time() - last.time >= CHORE_SECONDS

    with services.store.reading(owner.name) as reader:
        if not is_due(reader):
            return False
    with services.store.writing(owner.name) as tx:
        if claimed := is_due(tx):
            put_state(tx, _LAST_CHORES, None)
    return claimed
