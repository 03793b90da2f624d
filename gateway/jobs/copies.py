"""Keeps the editable files and the mirror current while the server runs."""

import logging

from gateway.jobs.upkeep import repeat
from gateway.memory.services import Services
from gateway.transfer.encryption import unfinished_mark

log = logging.getLogger(__name__)

SECONDS = 0.5  # all the turns of that while share one write


async def keep_copies_current(services: Services) -> None:
    reported: set[str] = set()

    def catch_up() -> None:
        problems = {each for space in services.spaces.loaded() for each in services.update_copies(space)}
        if unfinished_mark(services.home).exists():
            problems.add("An `encryption` command has not finished, so old copies may be left. Run it again.")
        for problem in sorted(problems - reported):
            log.warning("%s", problem)
        reported.clear()
        reported.update(problems)

    await repeat(catch_up, SECONDS)
