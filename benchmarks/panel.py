"""Times the calls behind the panel's views on a large made-up store: `python -m benchmarks.panel [TURNS]`."""

import asyncio
import random
import statistics
import sys
import tempfile
import time
from itertools import accumulate
from pathlib import Path

import wordfreq
from aiohttp.test_utils import TestClient, TestServer

from gateway import app
from gateway.core.home import Home
from gateway.core.policy_file import PolicyFile
from gateway.core.records import Receipt, Sent, Turn, Usage, new_id
from gateway.core.settings import SettingsFile, WriteSettings
from gateway.memory import archive
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.services import Services
from gateway.memory.write import writes
from gateway.memory.write.changes import Author, Change, Draft
from gateway.store.engines import Sqlite
from gateway.store.store import Store
from gateway.store.tables import RECEIPTS

MEMORIES, RECEIPT_COUNT, REPEATS = 5000, 10_000, 5
YEAR = 365 * 86_400


def fill(owner: OwnerMemory, turn_count: int) -> str:
    """A year of turns in words of natural frequency. Gives a memory's id."""
    chance, now = random.Random(1), time.time()
    words = wordfreq.top_n_list("en", 20_000)
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))

    def text(length: int) -> str:
        return " ".join(chance.choices(words, cum_weights=weights, k=length))

    for start in range(0, turn_count, 2000):
        turns = [
            Turn(
                id=new_id("t"),
                time=now - YEAR * number / turn_count,
                conversation=str(number // 10),
                words=text(20),
                reply=text(60),
            )
            for number in range(start, min(start + 2000, turn_count))
        ]
        archive.adopt_turns(owner, turns, archive.Tally())
    changes = ([Change(action="write", draft=Draft(content=text(15)))] for _ in range(MEMORIES))
    results = writes.apply_each(owner, changes, Author(origin="benchmark"), WriteSettings())
    with owner.writing() as tx:
        for number in range(RECEIPT_COUNT):
            used, sent = (Usage(9000, 300, 7000),), Sent(text(400))
            tx.put(RECEIPTS, Receipt(id=new_id("r"), time=now - number * 200, rounds=used, sent=sent))
    return next(result.ids[0] for result in results if result.ids)


async def measure(services: Services, memory: str) -> None:
    half_a_year_ago = time.time() - YEAR / 2
    calls: list[tuple[str, str, object]] = [
        ("Memories, a page", "memories", None),
        ("Memories, searched", "memories?q=garden+water", None),
        ("Profile", "profile", None),
        ("Archive, the list of days", "days", None),
        ("Archive, a page of conversations", f"conversations?limit=25&before={half_a_year_ago}", None),
        ("Archive, a common word", "turns?limit=25&q=people", None),
        ("Archive, exact text, each 5,000 turns", "turns?limit=25&q=no+such+text&exact=true", None),
        ("Requests, a page", "receipts?limit=25", None),
        ("Chart, 30 days", "chart?step=86400&buckets=30", None),
        ("Candidates, a page", "candidates", None),
        ("Workspaces", "workspaces", None),
        ("Try a prompt", "try", {"prompt": "When did we water the garden?"}),
        ("What an erase would take", "erase", {"ids": [memory]}),
    ]
    async with TestClient(TestServer(app.build(services, {}))) as client:
        headers = {"Authorization": f"Bearer {services.home.admin_token.read_text().strip()}"}
        for name, route, body in calls:
            seconds = []
            for _ in range(REPEATS):
                start = time.perf_counter()
                method = "POST" if body else "GET"
                async with client.request(method, f"/api/memory/{route}", json=body, headers=headers) as response:
                    response.raise_for_status()
                    await response.read()
                seconds.append(time.perf_counter() - start)
            print(f"| {name} | {statistics.median(seconds) * 1000:.0f} ms |", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        home = Home(Path(folder))
        services = Services(
            home, SettingsFile(home.config), PolicyFile(home.policy), Store(Sqlite(home.database), None)
        )
        memory = fill(services.owners.get(), int(sys.argv[1]) if len(sys.argv) > 1 else 100_000)
        asyncio.run(measure(services, memory))
        services.store.close()


if __name__ == "__main__":
    main()
