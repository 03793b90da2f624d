"""`retention_days`: erases the turns that have grown too old."""

import logging
import time

from gateway.core.lifetimes import DAY, day_number
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.services import Services
from gateway.memory.withdraw import erase
from gateway.store.tables import TURNS

log = logging.getLogger(__name__)


def erase_old_turns(services: Services, owner: OwnerMemory) -> None:
    """Whole days at a time, since every erase rewrites the database and the mirror."""
    if not (days := services.settings.current().store.retention_days):
        return
    before = (day_number(time.time()) - days) * DAY
    with owner.reading() as reader:
        oldest = next(reader.scan(TURNS, page=1), None)
    if oldest and oldest.time < before:
        plan = erase.plan(owner, erase.Selection(before=before, turns_only=True))
        for problem in erase.carry_out(services, owner, plan, "retention").problems:
            log.error("Retention left a copy: %s", problem)
