"""Prints how time, memory and disk grow with the store, for this checkout and, beside it, another."""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.growth.checkout import Checkout
from benchmarks.growth.measures import MEASURES, Bench
from benchmarks.growth.stores import Stores
from benchmarks.latency import servers
from benchmarks.latency.report import number, print_table
from benchmarks.recall.data import pooled, read_set


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.growth", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds longmemeval.jsonl.xz")
    parser.add_argument("--other", type=Path, help="another checkout, installed in its own .venv")
    parser.add_argument("--stores", type=Path, help="where to keep the generated stores, for the next run")
    parser.add_argument(
        "--messages", type=int, default=1_000_000, help="in the large store, with a memory for every 50"
    )
    parser.add_argument("--only", nargs="+", choices=MEASURES, default=list(MEASURES))
    options = parser.parse_args()
    checkouts = [Checkout("this", Path(sys.executable))]
    if options.other:
        checkouts.append(Checkout("other", options.other.absolute() / ".venv/bin/python"))
    corpus = pooled(read_set(options.data, "longmemeval"))
    questions = [question.text for question in corpus.questions]
    with tempfile.TemporaryDirectory() as name, servers.stand_in(scratch := Path(name)) as provider:
        kept = (options.stores or scratch).absolute()
        benches = [
            Bench(each, Stores(kept, each, corpus.messages), scratch, provider.url, questions, options.messages)
            for each in checkouts
        ]
        for measure in options.only:
            results = [MEASURES[measure](bench) for bench in benches]
            rows = [(title, *(number(each[title]) for each in results)) for title in results[0]]
            print_table(measure.capitalize(), ("", *(each.name for each in checkouts)), rows)


if __name__ == "__main__":
    main()
