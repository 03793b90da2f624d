"""Times a small request with and without [embeddings], on two copies of one store."""

import argparse
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import aiohttp
import uvloop

from benchmarks.latency import servers, stores
from benchmarks.latency.report import Verdicts, print_table
from benchmarks.latency.stores import Archive
from benchmarks.latency.timing import take_turns
from benchmarks.latency.workloads import SMALL, Target, ask, questions_that_recall
from benchmarks.recall.data import pooled, read_set
from gateway.core.home import Home
from gateway.memory.meaning.finder import KEYWORD_ONLY
from gateway.store.tables import RECEIPTS

KEYWORDS, MEANING = "keywords", "keywords and meaning"


def fill(archive: Archive, options: argparse.Namespace) -> None:
    """Import and embed. What an earlier run has done in the same folder is not done again."""
    messages, home = pooled(read_set(options.data, "longmemeval")).messages, Home(archive.home)
    if not home.config.exists():
        stores.run_import(archive, stores.write_messages(archive.home.parent / "all.jsonl", messages, options.messages))
        stores.add_memories(archive, messages, options.messages // 50)
    home.config.write_text(f"[embeddings]\nmodel = '{options.model}'\n")
    started = time.perf_counter()
    command = [sys.executable, "-m", "gateway", "embeddings", "build"]
    subprocess.run(command, env=os.environ | archive.environ, check=True)
    print(f"`embeddings build` took {time.perf_counter() - started:.0f} s.")


async def compare(http: aiohttp.ClientSession, stack: ExitStack, folder: Path, options: argparse.Namespace) -> None:
    from huggingface_hub.constants import HF_HUB_CACHE

    (kept := options.keep or folder).mkdir(parents=True, exist_ok=True)
    fill(source := Archive(kept / "home"), options)
    archives = {name: Archive(shutil.copytree(source.home, folder / name)) for name in (KEYWORDS, MEANING)}
    Home(archives[KEYWORDS].home).config.unlink()
    (folder / ".cache" / "huggingface").mkdir(parents=True)  # the servers have this folder as their HOME
    (folder / ".cache" / "huggingface" / "hub").symlink_to(HF_HUB_CACHE)

    direct = Target("direct", stack.enter_context(servers.stand_in(folder)).url)
    running = {name: stack.enter_context(servers.gateway(folder, direct.base_url, archives[name])) for name in archives}
    targets = [Target(name, f"{server.url}/s/on", "on", archives[name]) for name, server in running.items()]
    questions = [question.text for question in pooled(read_set(options.data, "longmemeval")).questions]
    questions = await questions_that_recall(http, targets[0], questions)
    for question in itertools.islice(itertools.cycle(questions), 500):  # until the model and the vectors have loaded
        await ask(http, targets[1], SMALL.body(question), "read")

    started = time.time()
    times = await take_turns(http, [direct, *targets], SMALL, questions, options.rounds)
    with archives[MEANING].reading() as reader:
        notes = (note for each in reader.scan(RECEIPTS, after=(started, "")) for note in each.notes)
        if cause := next((note for note in notes if KEYWORD_ONLY in note), None):
            raise SystemExit(f"A timed request went without meaning: {cause}")
    added = {name: times[name].over(times[direct.name]) for name in running}
    rows = [
        (name, f"{each.p50:.1f} / {each.p99:.1f}", f"{running[name].megabytes():.0f}") for name, each in added.items()
    ]
    print_table("Added to a small request", ("", "p50 / p99 in ms", "resident, MB"), rows)
    verdicts = Verdicts()
    verdicts.at_most("With meaning ÷ keywords alone", added[MEANING].p50 / added[KEYWORDS].p50, 3)
    verdicts.print()


async def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.latency.meaning", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds longmemeval.jsonl.xz")
    parser.add_argument("--model", default="Xenova/all-MiniLM-L6-v2")
    parser.add_argument("--messages", type=int, default=100_000, help="archived; there is a memory for every 50")
    parser.add_argument("--rounds", type=int, default=200, help="timed requests for each gateway")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keeps the embedded store for the next run")
    options = parser.parse_args()
    async with aiohttp.ClientSession() as http:
        with ExitStack() as stack:
            await compare(http, stack, Path(stack.enter_context(tempfile.TemporaryDirectory())), options)


if __name__ == "__main__":
    uvloop.run(main())
