"""The models that an owner has vectors of. Each one's space is listed in a named value."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from gateway.core.records import new_id
from gateway.memory.meaning.model import Model
from gateway.memory.owner_memory import OwnerMemory, put_state
from gateway.recall.meaning.space import PROBES, Space, Vectors
from gateway.store.rows import Writer
from gateway.store.tables import MEMORIES, TURNS, VECTORS

_SPACES = "vector-spaces"


def spaces_of(owner: OwnerMemory) -> Iterator[Space]:
    """Yield them as they were last read."""
    for each in owner.cached_state(_SPACES) or ():
        arrays: dict[str, Any] = {key: np.array(each[key], np.float32) for key in ("centre", "landmark")}
        yield Space(**{**each, **arrays})


def find_space(owner: OwnerMemory, model: str, landmark: Vectors) -> Space | None:
    return next((each for each in spaces_of(owner) if each.model == model and each.is_of(landmark)), None)


def open_space(owner: OwnerMemory, model: Model, since: float) -> Space:
    """Return the space of the model as it answers now. If it has none, make one that counts rows as new `since`."""
    owner.refresh()
    if known := find_space(owner, model.name, model.ask([]).landmark):
        return known
    made = Space.of(new_id("s"), model.name, since, model.ask(PROBES).vectors)
    with owner.writing() as tx:
        if known := find_space(owner, model.name, made.landmark):
            return known
        oldest = next(tx.scan(TURNS, page=1), None), *tx.scan(MEMORIES)
        made = replace(made, is_built=not any(each and each.time < since for each in oldest))
        _save(tx, [*spaces_of(owner), made])
    return made


def keep_only(owner: OwnerMemory, space: Space | None) -> int:
    """Delete every other space with its vectors, and return how many rows had one. The one kept counts as built."""
    with owner.reading() as reader:
        ids = [row.id for row in reader.scan(VECTORS) if space is None or row.space != space.id]
    with owner.writing() as tx:
        tx.delete(VECTORS, ids)
        _save(tx, [replace(space, is_built=True)] if space else [])
    return len(ids)


def _save(tx: Writer, spaces: list[Space]) -> None:
    listed = [vars(each) | {"centre": each.centre.tolist(), "landmark": each.landmark.tolist()} for each in spaces]
    put_state(tx, _SPACES, listed)
