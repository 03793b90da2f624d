"""The hourly chores: dropping idle replay records and surplus receipts, and `retention_days`."""

import logging
import time

from gateway.core.lifetimes import DAY, day_number
from gateway.memory import replay
from gateway.memory.owner_memory import OwnerMemory, put_state
from gateway.memory.services import Services
from gateway.memory.withdraw import erase
from gateway.store.rows import Reader
from gateway.store.tables import RECEIPTS, STATE, TURNS

log = logging.getLogger(__name__)

CHORE_SECONDS = 3600
_LAST_CHORES = "last-chores"


def do_chores(services: Services) -> None:
    """Do each owner's once an hour, in whichever process claims them first."""
    for name in services.store.owners():
        owner = OwnerMemory(services.store, name)  # not the server's own, so that an idle owner's caches are let go
        if _claim(services, owner):
            trim(services, owner)
            erase_old_turns(services, owner)


def trim(services: Services, owner: OwnerMemory) -> None:
    with owner.writing() as tx:
        replay.drop_idle(tx, time.time())
        tx.keep_newest(RECEIPTS, services.settings.current().store.max_receipts)


def erase_old_turns(services: Services, owner: OwnerMemory) -> None:
    """Erase whole days at a time, since every erase rewrites the database and the mirror."""
    if not (days := services.settings.current().store.retention_days):
        return
    before = (day_number(time.time()) - days) * DAY
    with owner.reading() as reader:
        oldest = next(reader.scan(TURNS, page=1), None)
    if oldest and oldest.time < before:
        plan = erase.plan(owner, erase.Selection(before=before, turns_only=True))
        for problem in erase.carry_out(services, owner, plan, "retention").problems:
            log.error("Retention left a copy: %s", problem)


def _claim(services: Services, owner: OwnerMemory) -> bool:
    def is_due(reader: Reader) -> bool:
        last = reader.get(STATE, _LAST_CHORES)
        return last is None or abs(time.time() - last.time) >= CHORE_SECONDS  # a clock may have been ahead

    with services.store.reading(owner.name) as reader:
        if not is_due(reader):
            return False
    with services.store.writing(owner.name) as tx:
        if claimed := is_due(tx):
            put_state(tx, _LAST_CHORES, None)
    return claimed
