"""python -m training [--check]

Fits the weights of gateway/recall/text/intents.py to the model-written examples in examples/. Each file holds one
intent; a line is a message, a tab, and the start of its reply. `--check` holds back a fifth, and writes nothing.
"""

import argparse
import zlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gateway.recall.text import intents

Floats = NDArray[np.float32]

LEAST_EXAMPLES = 2  # that have a feature, for it to get weights
STEPS = 150
STEP_SIZE = 0.25
DECAY = 1.2e-5


class Example(NamedTuple):
    words: str
    reply: str
    intent: int


class Model(NamedTuple):
    row_of: dict[str, int]
    weights: Floats  # the last row is the bias


class Design:
    """The examples as a sparse matrix, with a column for each known feature and one for the bias."""

    def __init__(self, examples: Sequence[Example], row_of: dict[str, int]) -> None:
        cells = []
        for number, example in enumerate(examples):
            found = intents.features(example.words, example.reply)
            cells += [(number, row_of[each], len(found) ** -0.5) for each in sorted(found) if each in row_of]
            cells.append((number, len(row_of), 1))
        self.examples, self.features, self.values = map(np.array, zip(*cells, strict=True))

    def probabilities(self, weights: Floats) -> Floats:
        scores = np.stack([np.bincount(self.examples, column[self.features] * self.values) for column in weights.T], 1)
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True), np.float32)

    def gradient(self, errors: Floats) -> Floats:
        sums = [np.bincount(self.features, column[self.examples] * self.values) for column in errors.T]
        return np.asarray(np.stack(sums, 1) / len(errors), np.float32)


def read_examples() -> list[Example]:
    examples = []
    for number, name in enumerate(intents.Intents._fields):
        for line in (Path(__file__).parent / "examples" / f"{name}.tsv").read_text("utf-8").splitlines():
            words, _, reply = line.partition("\t")
            examples.append(Example(words, reply, number))
    return examples


def fit(examples: list[Example]) -> Model:
    """Fit a multinomial logistic regression with Adam."""
    counts = Counter(feature for each in examples for feature in intents.features(each.words, each.reply))
    row_of = {name: row for row, name in enumerate(sorted(n for n in counts if counts[n] >= LEAST_EXAMPLES))}
    examples = examples + [each._replace(reply="") for each in examples]  # a request is judged before it has a reply
    design, targets = Design(examples, row_of), np.eye(len(intents.Intents._fields), dtype=np.float32)
    targets = targets[[each.intent for each in examples]]
    weights, mean, square = np.zeros((3, len(row_of) + 1, targets.shape[1]), np.float32)
    for step in range(1, STEPS + 1):
        gradient = design.gradient(design.probabilities(weights) - targets) + DECAY * weights
        mean, square = 0.9 * mean + 0.1 * gradient, 0.99 * square + 0.01 * gradient**2
        weights -= STEP_SIZE * mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.99**step)) + 1e-8)
    return Model(row_of, weights)


def check(examples: list[Example]) -> None:
    held_back = [each for each in examples if zlib.crc32(each.words.encode()) % 5 == 0]
    model = fit([each for each in examples if zlib.crc32(each.words.encode()) % 5])
    guessed = Design(held_back, model.row_of).probabilities(model.weights) >= 0.5
    print(f"{len(held_back)} examples held back, at a probability of 0.5\n")
    print("| intent | precision | recall |\n|---|---|---|")
    for number, name in enumerate(intents.Intents._fields):
        is_it, guess = np.array([each.intent == number for each in held_back]), guessed[:, number]
        print(f"| {name} | {is_it[guess].mean():.0%} | {guess[is_it].mean():.0%} |")


def save(model: Model) -> None:
    np.savez_compressed(
        Path(intents.__file__).with_suffix(".npz"),
        features=np.frombuffer("\n".join(model.row_of).encode(), np.uint8),
        weights=model.weights[:-1].round(1).astype(np.float16),  # rounded, it packs to a third
        bias=model.weights[-1],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--check", action="store_true")
    if parser.parse_args().check:
        check(read_examples())
    else:
        save(fit(read_examples()))
