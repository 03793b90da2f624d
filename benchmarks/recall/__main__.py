"""python -m benchmarks.recall DATA_DIR [SET ...] [--model NAME] [--profile-chars N]"""

import argparse
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean

from benchmarks.recall.baseline import PlainBm25
from benchmarks.recall.data import Answer, Corpus, Question, pooled, read_off_topic, read_set
from benchmarks.recall.pastes import make_pastes
from benchmarks.recall.product import Setup, imported

SETS = ("longmemeval", "locomo", "prefeval", "memorycode", "memorybank-zh", "tiny-en", "tiny-zh", "pastes", "one-store")
# The defaults were chosen on these first stores of each set, and on the whole of any other set.
TUNED_ON = {"longmemeval": 50, "locomo": 3, "prefeval": 5, "memorycode": 15}
# Those for meaning were chosen on half the questions of the tiny sets, whose stores share their facts.
HALVED = ("tiny-en", "tiny-zh")
MORE_OFF_TOPIC = Path(__file__).with_name("more_off_topic.json")
COLUMNS = ("found", "held out", "off-topic", "more off-topic", "untold", "characters", "largest")


@dataclass(frozen=True)
class Request:
    row: str
    text: str
    columns: tuple[str, ...]
    question: Question | None = None  # None when nothing should be recalled


@dataclass
class Figures:
    values: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))

    def add(self, request: Request, answer: Answer) -> None:
        found = answer.answers(request.question) if request.question else answer.has_related
        for column in request.columns:
            self.values[column].append(100 * found)
        if request.question:
            self.values["characters"].append(len(answer.text))
        self.values["largest"].append(len(answer.text))

    def cell(self, column: str) -> str:
        if not (values := self.values[column]):
            return "-"
        if column == "largest":
            return f"{max(values):,.0f}"
        return f"{fmean(values):,.0f}" if column == "characters" else f"{fmean(values):.1f}"


def _questions(
    row: str, corpus: Corpus, held_out: bool, wrap: Callable[[int, str], str] | None = None
) -> Iterator[Request]:
    for number, question in enumerate(corpus.questions):
        text = wrap(number, question.text) if wrap else question.text
        is_held_out = held_out or (row in HALVED and zlib.crc32(question.text.encode()) % 2)
        columns = ("found", "held out") if is_held_out else ("found",)
        own_row = f"{row}, paraphrases" if question.category == "paraphrase" else row
        yield Request(own_row, text, columns, question)


def _off_topic(row: str, folder: Path) -> list[Request]:
    language = "zh" if row.endswith("-zh") else "en"
    files = {"off-topic": folder / "offtopic.json", "more off-topic": MORE_OFF_TOPIC}
    return [Request(row, text, (column,)) for column, path in files.items() for text in read_off_topic(path)[language]]


def _plain_trials(name: str, folder: Path) -> Iterator[tuple[Corpus, list[Request]]]:
    corpora = read_set(folder, name)
    for number, corpus in enumerate(corpora):
        requests = [
            *_questions(name, corpus, number >= TUNED_ON.get(name, len(corpora))),
            *_off_topic(name, folder),
        ]
        if name == "longmemeval":  # other people's questions, whose answers this store was never told
            others = [corpora[number - back].questions[0] for back in (1, 2, 3)]
            requests += [Request(name, question.text, ("untold",)) for question in others]
        yield corpus, requests


def _paste_trials(folder: Path) -> Iterator[tuple[Corpus, list[Request]]]:
    row, pastes = "locomo, beside a paste", make_pastes()

    def wrap(number: int, question: str) -> str:
        paste = pastes[number // 2 % len(pastes)]
        return f"{question}\n\n{paste}" if number % 2 else f"{paste}\n\n{question}"

    for number, corpus in enumerate(read_set(folder, "locomo")):
        alone = [Request(row, paste, ("off-topic",)) for paste in pastes]
        yield corpus, [*_questions(row, corpus, number >= TUNED_ON["locomo"], wrap), *alone]


def _one_store_trials(folder: Path) -> Iterator[tuple[Corpus, list[Request]]]:
    sets = {name: read_set(folder, name) for name in ("longmemeval", "locomo")}
    requests = [
        request
        for name, corpora in sets.items()
        for number, corpus in enumerate(corpora)
        for request in _questions(f"one store, {name}", corpus, number >= TUNED_ON[name])
    ]
    whole = pooled(corpus for corpora in sets.values() for corpus in corpora)
    yield whole, requests + _off_topic("one store, longmemeval", folder)


def measure(name: str, folder: Path, setup: Setup) -> dict[str, tuple[Figures, Figures]]:
    """By row, the gateway's figures and plain BM25's."""
    special = {"pastes": _paste_trials, "one-store": _one_store_trials}
    rows: defaultdict[str, tuple[Figures, Figures]] = defaultdict(lambda: (Figures(), Figures()))
    for corpus, requests in special[name](folder) if name in special else _plain_trials(name, folder):
        baseline = PlainBm25(corpus)
        with imported(corpus, setup) as ask:
            for request in requests:
                ours, plain = rows[request.row]
                ours.add(request, ask(request.text))
                plain.add(request, baseline.ask(request.text))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.recall", description="See docs/recall.md.")
    parser.add_argument("folder", type=Path, metavar="DATA_DIR")
    parser.add_argument("sets", nargs="*", metavar="SET", help=f"any of {', '.join(SETS)}; all by default")
    parser.add_argument("--model", help="find by meaning too, with this model: a name on the hub, or a folder")
    parser.add_argument("--vectors", metavar="FILE", default=":memory:", help="keeps that model's answers between runs")
    parser.add_argument("--profile-chars", type=int, metavar="N", help="with 0, only the search can find anything")
    arguments = parser.parse_args()
    if unknown := set(arguments.sets) - set(SETS):
        parser.error(f"no such set: {', '.join(sorted(unknown))}")
    setup = Setup.of(arguments.model, arguments.vectors, arguments.profile_chars)
    print("Percentages, but for the mean and the largest block, in characters. Plain BM25 is in brackets.\n")
    print(f"| set | questions | {' | '.join(COLUMNS)} |\n{'|---' * (len(COLUMNS) + 2)}|")
    for name in arguments.sets or SETS:
        for row, (ours, plain) in sorted(measure(name, arguments.folder, setup).items()):
            cells = [f"{ours.cell(each)} ({plain.cell(each)})" if ours.values[each] else "-" for each in COLUMNS]
            print(f"| {row} | {len(ours.values['found'])} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
