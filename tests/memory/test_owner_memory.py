"""Loading one owner's index holds up nobody else."""

import asyncio
import threading

from gateway.core.records import Turn
from gateway.memory import owner_memory
from gateway.memory.attempts import TurnTarget
from gateway.memory.index_loading import IndexLoader
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.request_rows import RequestRows, store
from gateway.memory.withdraw.meanwhile import Exposure
from gateway.memory.write import writes
from gateway.memory.write.changes import Author, Change
from gateway.proxy.workers import THREADS
from gateway.store.rows import Writer
from tests.robustness.helpers import metric, post, request_body, until
from tests.support.gateways import remember


def test_a_cold_index_is_not_loaded_inside_a_transaction(services, monkeypatch):
    id, readers = remember(services, "The kayak is red"), []
    monkeypatch.setattr(
        owner_memory, "IndexLoader", lambda files, reader: readers.append(reader) or IndexLoader(files, reader)
    )
    cold = OwnerMemory(services.store)
    rows = RequestRows(time=1, store_seq=0, target=TurnTarget(Turn(id="t", time=1, words="Hello", shown=(id,))))
    store(cold, rows, Exposure(0, (id,)), 10, durable=False)
    assert not readers
    forget = Change(action="forget", targets=(id,))
    writes.apply(cold, [forget], Author(origin="test"), services.settings.current().writes)
    assert readers
    assert not any(isinstance(reader, Writer) for reader in readers)


async def test_requests_that_wait_for_an_index_leave_threads_for_other_owners(gateway, provider, monkeypatch):
    keys = {name: gateway.services.keyring.create(name, "key")[1] for name in ("large", "small")}
    loading, loaded, load = threading.Event(), threading.Event(), IndexLoader.load

    def slow_load(loader, known):
        if loader._reader.owner == "large":
            loading.set()
            loaded.wait()
        return load(loader, known)

    def ask(owner):
        return post(gateway, request_body(), headers={"X-Memory-Key": keys[owner]})

    monkeypatch.setattr(IndexLoader, "load", slow_load)
    monkeypatch.setattr(owner_memory, "REQUEST_WAITS_SECONDS", 60)
    crowd = asyncio.gather(*(ask("large") for _ in range(THREADS + 8)))
    try:
        await until(loading.is_set)
        while await metric(gateway, "open_requests") < THREADS + 8:
            await asyncio.sleep(0.005)
        async with asyncio.timeout(10), ask("small") as response:
            assert response.headers["X-Memory"].startswith("on")
    finally:
        loaded.set()
        await crowd
