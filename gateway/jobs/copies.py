"""Keeps the editable files and the mirror current while the server runs."""

import logging

from gateway.backup.encryption import unfinished_mark
from gateway.jobs.upkeep import repeat
from gateway.memory.services import Services

log = logging.getLogger(__name__)

SECONDS = 0.5  # all the turns of that while share one write


async def keep_files_current(services: Services) -> None:
    reported: set[str] = set()

    def catch_up() -> None:
        problems = {each for owner in services.owners.loaded() for each in services.update_derived_files(owner)}
        if unfinished_mark(services.home).exists():
            problems.add("An `encryption` command has not finished, so old copies may be left. Run it again.")
        for problem in sorted(problems - reported):
            log.warning("%s", problem)
        reported.clear()
        reported.update(problems)

    await repeat(catch_up, SECONDS)
