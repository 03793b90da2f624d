"""What a new user is offered while the store is empty."""

import os

from gateway.core.errors import GatewayError
from gateway.memory import lookup
from gateway.memory.services import Services
from gateway.store.engines import Sqlite


def offers(services: Services) -> list[str]:
    """Return the offer if nothing is stored yet. It makes no store where there is none."""
    if not isinstance(engine := services.store.engine, Sqlite):
        return []  # a team's server holds nobody's logs
    try:
        owner = services.owners.get()
        is_empty = not os.path.lexists(engine.path) or not (owner.memories() or lookup.count_turns(owner))
    except GatewayError:
        return []
    return ["The store is empty. `memory-gateway import --agents` brings in your agents' own history."] * is_empty
