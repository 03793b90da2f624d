"""Audit entries for what does not go through the write path, such as a pause or an erase. They quote no record."""

import time
from typing import Any

from gateway.core.records import Candidate, new_id
from gateway.store.rows import Writer
from gateway.store.tables import CANDIDATES


def put_act(tx: Writer, action: str, origin: str, **fields: Any) -> None:
    """Add an entry. `fields` are further ones of `Candidate`."""
    entry = Candidate(id=new_id("c"), time=time.time(), action=action, origin=origin, outcome="applied", **fields)
    tx.put(CANDIDATES, entry, lookup=entry.outcome)
