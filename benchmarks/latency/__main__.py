"""Runs every measurement against one mock provider, and prints the figures and the targets."""

import argparse
import asyncio
import gc
import itertools
import os
import resource
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import aiohttp
import numpy as np
import uvloop

from benchmarks.latency import crowding, patterns, servers, stores
from benchmarks.latency.report import Verdicts, print_table
from benchmarks.latency.servers import Server
from benchmarks.latency.stores import Archive
from benchmarks.latency.timing import take_turns
from benchmarks.latency.workloads import (
    SMALL,
    STREAM,
    Target,
    Workload,
    ask,
    grown_history,
    prose,
    questions_that_recall,
)
from benchmarks.recall.data import pooled, read_set
from tests.support import postgres

ON, OFF, ON_POSTGRES, BARE, LITELLM = "memory on", "memory off", "on, PostgreSQL", "bare aiohttp", "LiteLLM"
SHARES_OF_LITELLM = (0.65, 0.65, 0.12)  # not to lose ground: for the small request, the history and the stream
HISTORY_KB = 400
STARTS = 3
STREAMS = 500
PASTE_CHARS = 5_000_000


class Run:
    def __init__(self, options: argparse.Namespace, stack: ExitStack, http: aiohttp.ClientSession) -> None:
        self.options, self.stack, self.http = options, stack, http
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        corpus = pooled(read_set(options.data, "longmemeval"))
        self.messages, self.questions = corpus.messages, [question.text for question in corpus.questions]
        self.texts = itertools.cycle(message["text"] for message in self.messages)
        self.verdicts = Verdicts()
        self.provider = stack.enter_context(servers.stand_in(self.folder)).url
        self.direct = Target("direct", self.provider)

    async def measure(self) -> None:
        self.fill(archive := Archive(self.folder / "home"))
        on_postgres = self.on_postgres(archive)
        self.grow_texts()
        os.sync()
        self.compare_starts(archive)
        server, on = self.start(ON, archive)
        gc.freeze()  # collecting through the data would count as latency
        self.questions = await questions_that_recall(self.http, on, self.questions)
        history = await self.compare(server, [on, *on_postgres])
        await self.grow_history(server, on, history)
        await self.crowd(on, archive)  # last, since the paste raises the peak of memory for good
        self.verdicts.print()

    def fill(self, archive: Archive) -> None:
        count = self.options.messages
        seconds = stores.run_import(archive, stores.write_messages(self.folder / "all.jsonl", self.messages, count))
        self.verdicts.at_least("Import, messages a second", count / seconds, 2000)
        stores.add_memories(archive, self.messages, count // 50)

    def start(self, name: str, archive: Archive) -> tuple[Server, Target]:
        server = self.stack.enter_context(servers.gateway(self.folder, self.provider, archive))
        return server, Target(name, f"{server.url}/s/on", "on", archive)

    def on_postgres(self, source: Archive) -> list[Target]:
        if (programs := postgres.find_programs()) is None:
            print("PostgreSQL is not installed, so its column is left out.")
            return []
        cluster = postgres.Cluster(programs, durable=True)
        self.stack.callback(cluster.remove)
        stores.copy(source, archive := Archive(self.folder / "postgres", cluster.new_url()))
        return [self.start(ON_POSTGRES, archive)[1]]

    def compare_starts(self, archive: Archive) -> None:
        """In turns, as the requests are: one start each, minutes apart, would mostly show the machine's drift."""
        ours, theirs = [], []
        for _ in range(STARTS):
            with servers.gateway(self.folder, self.provider, archive) as server:
                ours.append(server.start_seconds)
            with servers.litellm(self.folder, self.provider, self.options.litellm) as rival:
                theirs.append(rival.start_seconds)
        rows = [(name, f"{median(each):.1f}") for name, each in (("gateway", ours), (LITELLM, theirs))]
        print_table("Start", ("", "listens after, s"), rows)
        self.verdicts.at_most("Start ÷ LiteLLM's", median(ours) / median(theirs), 1 / 3)

    async def compare(self, server: Server, with_memory: list[Target]) -> Workload:
        """Gives the long history, which the first gateway has records of."""
        history = await grown_history(self.http, with_memory, self.texts, HISTORY_KB)
        bare = self.stack.enter_context(servers.stand_in(self.folder, self.provider))
        with servers.litellm(self.folder, self.provider, self.options.litellm) as rival:
            off = Target(OFF, f"{server.url}/s/other", "off")
            proxies = [Target(BARE, bare.url), off, *with_memory, Target(LITELLM, rival.url)]
            rows = []
            for workload, share in zip((SMALL, history, STREAM), SHARES_OF_LITELLM, strict=True):
                times = await take_turns(
                    self.http, [self.direct, *proxies], workload, self.questions, self.options.rounds
                )
                direct = times.pop(self.direct.name)
                added = {name: timing.over(direct) for name, timing in times.items()}
                cells = (f"{each.p50:.2f} / {each.p99:.1f}" for each in (direct, *added.values()))
                rows.append((workload.name, *cells, f"{added[ON].recall_share:.0%}"))
                self.verdicts.at_most(f"On ÷ LiteLLM, {workload.name}", added[ON].p50 / added[LITELLM].p50, share)
                self.verdicts.at_most(f"Off ÷ bare, {workload.name}", added[OFF].p50 / added[BARE].p50, 1.6)
            heads = ("", "direct call", *(each.name for each in proxies), "recall hit")
            print_table("The direct call, and what each proxy adds to its median: p50 / p99 in ms", heads, rows)
            rows = [(name, f"{each.megabytes():.0f}") for name, each in (("gateway", server), (LITELLM, rival))]
            print_table("Memory", ("", "resident after the run, MB"), rows)
            self.verdicts.at_most("Memory ÷ LiteLLM's", server.megabytes() / rival.megabytes(), 1)
        return history

    async def grow_history(self, server: Server, on: Target, history: Workload) -> None:
        longer = await grown_history(self.http, [on], self.texts, 10 * HISTORY_KB)
        added, peaks = [], []
        for workload in (history, longer):
            server.reset_peak()
            times = await take_turns(self.http, [self.direct, on], workload, self.questions, self.options.rounds // 4)
            added.append(times[ON].over(times[self.direct.name]))
            peaks.append(server.megabytes(peak=True))
        rows = [
            (workload.name, f"{timing.p50:.2f} / {timing.p99:.1f}", f"{peak:.0f}")
            for workload, timing, peak in zip((history, longer), added, peaks, strict=True)
        ]
        print_table("Ten times the history", ("", "added, ms", "peak resident, MB"), rows)
        self.verdicts.at_most("Ten times the history: growth of latency", added[1].p50 / added[0].p50, 10)
        self.verdicts.at_most("Ten times the history: growth of memory", peaks[1] / peaks[0], 10)

    async def crowd(self, on: Target, archive: Archive) -> None:
        paste = SMALL.body(prose(self.texts, PASTE_CHARS))
        more = stores.write_messages(self.folder / "more.jsonl", self.messages, self.options.messages // 10)
        jobs: dict[str, Callable[[], Awaitable[object]]] = {
            "nothing": lambda: asyncio.sleep(2),
            "a 5 MB paste": lambda: ask(self.http, on, paste),
            "an import": lambda: asyncio.to_thread(stores.run_import, archive, more),
        }
        times = {
            name: await crowding.bystander_times(self.http, on, self.questions, job()) for name, job in jobs.items()
        }
        rows = [
            (name, str(len(each)), *(f"{value:.1f}" for value in np.percentile(each, [50, 99, 100])))
            for name, each in times.items()
        ]
        print_table("Another session's small requests, in ms", ("beside", "requests", "p50", "p99", "longest"), rows)
        usual = float(np.median(times.pop("nothing")))
        for name, each in times.items():
            self.verdicts.at_most(f"Longest hold-up by {name}, ms", max(each) - usual, 100)
        intact = await crowding.intact_streams(self.http, on, self.questions, STREAMS)
        self.verdicts.at_least(f"Of {STREAMS} open streams, whole and archived once", intact, STREAMS)

    def grow_texts(self) -> None:
        growths = patterns.worst_growths()
        rows = [(each.reader, f"{each.ratio:.1f}", f"`{each.unit!a}`") for each in growths]
        print_table("Ten times the hostile text", ("", "worst growth of time", "on repeats of"), rows)
        # Twice the linear growth leaves room for noise, and quadratic growth is five times that.
        self.verdicts.at_most("Ten times the hostile text: growth of time", max(growths).ratio, 2 * patterns.TIMES)


async def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.latency", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds longmemeval.jsonl.xz")
    parser.add_argument("--litellm", type=Path, required=True, help="the litellm program, or its environment")
    parser.add_argument("--messages", type=int, default=100_000, help="archived; there is a memory for every 50")
    parser.add_argument("--rounds", type=int, default=200, help="timed requests for each target and workload")
    options = parser.parse_args()
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))  # each stream takes two in the gateway
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:
        with ExitStack() as stack:
            await Run(options, stack, http).measure()


if __name__ == "__main__":
    uvloop.run(main())
