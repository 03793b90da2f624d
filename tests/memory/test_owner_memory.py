"""Loading one owner's index holds up nobody else."""

import pytest

from gateway.core.records import Turn
from gateway.memory.caches import SearchCache
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.request_rows import RequestRows, store
from gateway.memory.write import writes
from gateway.memory.write.changes import Author, Change
from gateway.store.rows import Writer
from tests.support.gateways import remember


@pytest.mark.parametrize("write", ["a turn", "a forget"])
def test_a_cold_index_is_not_loaded_inside_a_transaction(services, monkeypatch, write):
    id, load, readers = remember(services, "The kayak is red"), SearchCache.load, []
    monkeypatch.setattr(SearchCache, "load", lambda *given: (readers.append(given[1]), load(*given)))
    cold = OwnerMemory(services.store)
    if write == "a turn":
        store(cold, RequestRows(time=1, store_seq=0, turn=Turn(id="t", time=1, words="Hello", shown=(id,))), 10)
    else:
        forget = Change(action="forget", targets=(id,))
        writes.apply(cold, [forget], Author(origin="test"), services.settings.current().writes)
    assert readers
    assert not any(isinstance(reader, Writer) for reader in readers)
