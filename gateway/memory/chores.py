"""The hourly chores: dropping idle replay records and surplus receipts, and `retention_days`."""

import logging
import time

from gateway.core.lifetimes import DAY, day_number
from gateway.memory import replay
from gateway.memory.owner_memory import OwnerMemory, put_state
from gateway.memory.services import Services
from gateway.memory.withdraw import erase
from gateway.memory.withdraw.plan import Selection
from gateway.store.rows import Reader
from gateway.store.tables import RECEIPTS, STATE, TURNS

log = logging.getLogger(__name__)

CHORE_SECONDS = 3600
_LAST_CHORES = "last-chores"


def do_chores(services: Services) -> None:
    """Do each owner's once an hour, in whichever process claims them first."""
    for name in services.store.owners():
        owner = services.owners.apart(name)  # not the server's own, so that an idle owner's caches are let go
        if (last_run := _claim(services, owner)) is not None:
            # By the clock of the run before, so that one which is wrong for less than an hour removes nothing.
            now = min(last_run, time.time())
            trim(services, owner, now)
            erase_old_turns(services, owner, now)


def apply_retention(services: Services) -> None:
    """Erase every owner's old turns now, because a person has just set the period."""
    for name in services.store.owners():
        erase_old_turns(services, services.owners.apart(name), time.time())


def trim(services: Services, owner: OwnerMemory, now: float) -> None:
    with owner.writing() as tx:
        replay.drop_idle(tx, now)
        tx.keep_newest(RECEIPTS, services.settings.current().store.max_receipts)


def erase_old_turns(services: Services, owner: OwnerMemory, now: float) -> None:
    """Erase whole days at a time, since every erase rewrites the database."""
    if not (days := services.settings.current().store.retention_days):
        return
    before = (day_number(now) - days) * DAY
    with owner.reading() as reader:
        oldest = next(reader.scan(TURNS, page=1), None)
    if oldest and oldest.time < before:
        plan = erase.preview(services, owner, Selection(before=before, turns_only=True, is_retention=True))
        for problem in erase.carry_out(services, owner, plan, "retention").problems:
            log.error("Retention left a copy: %s", problem)


def _claim(services: Services, owner: OwnerMemory) -> float | None:
    """Take this hour's chores, and return when they were last done. None if they are not due."""

    def last_run_if_due(reader: Reader) -> float | None:
        if (last := reader.get(STATE, _LAST_CHORES)) is None:
            return time.time()
        return last.time if abs(time.time() - last.time) >= CHORE_SECONDS else None  # a clock may have been ahead

    with services.store.reading(owner.name) as reader:
        if last_run_if_due(reader) is None:
            return None
    with services.store.writing(owner.name) as tx:
        if (last_run := last_run_if_due(tx)) is not None:
            put_state(tx, _LAST_CHORES, None)
    return last_run
