"""Guesses what a short message does, where no cue gives it away.

It is a linear classifier over words and character n-grams. `python -m training` makes its weights.
"""

import io
import re
import zlib
from functools import cache
from importlib.resources import files
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gateway.recall.text import cues

LONGEST = 240  # characters; it was trained on nothing longer
REPLY_TOKENS = 16
# Ordinary requests are far commoner in use than among the examples, so a guess with no cue behind it must be sure.
UNLIKELY, LIKELY, SURE, CERTAIN = 0.3, 0.5, 0.7, 0.85

_WEIGHTS = (files(__package__) / "intents.npz").read_bytes()
CHECKSUM = zlib.crc32(_WEIGHTS)
_TOKEN = re.compile(r"[\u4e00-\u9fff]|\d[\d.,:/]*|[^\W\d\u4e00-\u9fff]+|[?？!！,，.。:：\"“]")


class Intents(NamedTuple):
    """The probability of each. All are 0 for a message that is too long to judge."""

    rule: float = 0  # also a complaint from which one follows
    self: float = 0  # a lasting fact about the person
    remember: float = 0
    retract: float = 0  # takes back the turn before
    off_record: float = 0
    resume: float = 0
    correct: float = 0  # the turn before
    change: float = 0  # something that held until now
    choose: float = 0
    other: float = 0

    @property
    def lasting(self) -> float:
        return self.rule + self.self + self.remember


def intents_of(words: str, reply: str = "") -> Intents:
    return _classify(words, reply[:LONGEST]) if 0 < len(words) <= LONGEST else Intents()


def features(words: str, reply: str) -> set[str]:
    """Return the message's words, pairs of words and runs of four letters, and the words that open the reply."""
    said, answered = _tokens(words), _tokens(reply)[:REPLY_TOKENS]
    found = {*said, *map(" ".join, pairwise(["^", *said, "$"]))}
    found |= {f"~{padded[at : at + 4]}" for word in said for padded in [f"<{word}>"] for at in range(len(padded) - 3)}
    return found | {f">{each}" for each in (*answered, *map(" ".join, pairwise(["^", *answered])))}


def _tokens(text: str) -> list[str]:
    return ["0" if token[0].isdigit() else token for token in _TOKEN.findall(cues.plain(text))]


def _classify(words: str, reply: str) -> Intents:
    row_of, weights, bias = _model()
    found = features(words, reply)
    rows = sorted(row_of[feature] for feature in found if feature in row_of)
    scores = weights[rows].sum(axis=0) / len(found) ** 0.5 + bias
    odds = np.exp(scores - scores.max())
    return Intents(*(odds / odds.sum()).tolist())


@cache
def _model() -> tuple[dict[str, int], NDArray[np.float32], NDArray[np.float32]]:
    stored = np.load(io.BytesIO(_WEIGHTS))
    names = stored["features"].tobytes().decode().split("\n")
    return {name: row for row, name in enumerate(names)}, stored["weights"].astype(np.float32), stored["bias"]
