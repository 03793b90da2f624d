"""Audit entries for what the person asks for that changes no memory, such as a pause. They hold no text."""

import time

from gateway.core.records import Candidate, new_id
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.write.changes import Author
from gateway.store.tables import CANDIDATES


def log_act(owner: OwnerMemory, author: Author, action: str, *ids: str) -> None:
    entry = Candidate(
        id=new_id("c"),
        time=time.time(),
        action=action,
        origin=author.origin,
        outcome="applied",
        sessions=author.sessions,
        workspace=author.view.workspace,
        provenance=author.provenance,
        ids=ids,
        undoes=author.undoes,
    )
    with owner.writing() as tx:
        tx.put(CANDIDATES, entry, lookup=entry.outcome)
