"""Times one workload on several targets, which take turns so that all meet the same machine."""

import itertools
import random
from collections.abc import Sequence
from dataclasses import dataclass

import aiohttp
import numpy as np

from benchmarks.latency.stand_ins import reply_words
from benchmarks.latency.workloads import Answer, Target, Workload, ask

WARM_UP = 10


@dataclass(frozen=True)
class Timing:
    p50: float
    p99: float
    recall_share: float  # of the requests, those that recalled something

    def over(self, direct: "Timing") -> "Timing":
        """What it adds to the median direct call."""
        return Timing(self.p50 - direct.p50, self.p99 - direct.p50, self.recall_share)


async def take_turns(
    http: aiohttp.ClientSession, targets: Sequence[Target], workload: Workload, questions: Sequence[str], rounds: int
) -> dict[str, Timing]:
    """Stops the run if a reply is wrong, or if a request with memory on did not add a turn."""
    archives = {target.name: target.archive for target in targets if target.archive}
    turns_before = {name: archive.turn_count() for name, archive in archives.items()}
    answers: dict[str, list[Answer]] = {target.name: [] for target in targets}
    expected, order = "".join(reply_words(workload.reply_length)), random.Random(1)
    for question in itertools.islice(itertools.cycle(questions), WARM_UP + rounds):
        body = workload.body(question)
        # Shuffled, because a server that works on after its answer slows whichever comes next.
        for target in order.sample(targets, len(targets)):
            answers[target.name].append(answer := await ask(http, target, body))
            if answer.text != expected:
                raise SystemExit(f"{target.name} gave another reply: {answer.text[:200]!r}")
    for name, archive in archives.items():
        if (added := archive.turn_count() - turns_before[name]) != WARM_UP + rounds:
            raise SystemExit(f"{name} archived {added} turns for {WARM_UP + rounds} requests.")
    return {name: _timing(each[WARM_UP:]) for name, each in answers.items()}


def _timing(answers: Sequence[Answer]) -> Timing:
    p50, p99 = np.percentile([answer.milliseconds for answer in answers], [50, 99])
    return Timing(p50, p99, sum(answer.recalled > 0 for answer in answers) / len(answers))
