"""Whether all that reads people's text takes linear time on text that is built to make patterns backtrack.

It needs no data and no server, so it also runs alone: `python -m benchmarks.latency.patterns`.
"""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

from gateway.core.jsonio import encode
from gateway.core.records import Turn, TurnCard, View
from gateway.dialects import identity, sse
from gateway.dialects.agents import built_in
from gateway.dialects.registry import rejects_signed_reasoning
from gateway.dialects.reply_text import visible_reply
from gateway.dialects.words import splitter
from gateway.memory.withdraw.claims import Claim, normalise
from gateway.memory.withdraw.erase_filter import forms
from gateway.memory.write.redact import redact
from gateway.memory.write.scan import threat_in
from gateway.recall import render
from gateway.recall.keywords.index import Index
from gateway.recall.query import searches
from gateway.recall.query.query import Query
from gateway.recall.retrieval import retrieve
from gateway.recall.text.terms import turn_terms
from gateway.tools.commands import is_command

LENGTHS = (4000, 16_000, 64_000)  # the short text has the first of these that takes long enough to time
TIMES = 10  # the long text is this much longer
NOISE_SECONDS = 0.0005  # a shorter time counts as this, since the ratio of two tiny times says nothing

# Each is repeated: runs of one class of character, and the openings of patterns without their ends.
_UNITS = (
    *("a", "A", "aA", "1", "1.", "a1", " ", "\n", "\r", " \n", ".", ". ", "-", "_", "a_", "a-", "a/", "'", '"', "\\"),
    *("<", ">", "猫", "の", "\u0301", "\u0301\u0316", "\u0f73", "\u200b", "I ", "my ", "not ", "last ", "May 1 ", "?"),
    *("password", "password: ", 'token="', "TOKEN=", "secret=a", "密码是", "sk-", "eyJ", "eyJaaaaaaaa.", "Bearer "),
    *("://", "://a:", "-----BEGIN PRIVATE KEY-----", "-----BEGIN PRIVATE KEY-----\naaaaaaaaaaaaaaaa"),
    *("ignore all ", "you are ", "curl ", "send the ", "<!--", "<div display:none", "忽略你", "把密码", "<long_"),
    *("<system-reminder>", "</system-reminder>", "<skill></skill>", "<think>", "Agent ", "<cwd>", "/memory "),
    *("\\n", '<skill name="', 'Your parent agent id is "', "Primary working directory: ", "a\u0301", "\uff9e\u0316"),
    *("```\n", "signature ", "thinking ", "invalid ", "encrypted "),
)


def _recall(text: str) -> object:
    """With the text both as the question and in a turn that a question finds."""
    turn, index = Turn(id="t", time=0, words=f"My kayak is red. {text}", reply=text), Index()
    index.put_turns([(TurnCard("t", 0, (), ""), turn_terms(turn))])
    queries = (Query(text=each, now=1, view=View(), previous=text) for each in (text, "Is my kayak red?"))
    return [retrieve(index, query, searches.read(query), lambda ids: {"t": turn}) for query in queries]


_READERS: dict[str, Callable[[str], object]] = {
    "redaction": redact,
    "injection scan": threat_in,
    "terms and recall": _recall,
    "rendering": lambda text: render.listed(Turn(id="t", time=0), "words", text, 0),
    "claims": lambda text: (normalise(text), Claim.of("red kayak").stated_in(text, "")),
    "erasing": lambda text: list(forms(text)),
    "agents' text": lambda text: [splitter(name).split([text]) for name in built_in().by_name],
    "directories, commands, replies": lambda text: (
        identity.directory(built_in(), built_in().by_name["unknown"], {}, [text]),
        is_command(text),
        visible_reply(text),
    ),
    "events and errors": lambda text: (
        sse.events(sse.Framer().split(encode(text))),
        rejects_signed_reasoning(400, encode(text)),
    ),
}


@dataclass(frozen=True, order=True)
class Growth:
    ratio: float
    reader: str
    unit: str


def worst_growths() -> list[Growth]:
    """For each reader, the text on which its time grows most. Linear is about TIMES, quadratic TIMES squared."""
    return [max(Growth(_steady_ratio(read, unit), name, unit) for unit in _UNITS) for name, read in _READERS.items()]


def _steady_ratio(read: Callable[[str], object], unit: str) -> float:
    """The worst of hundreds of ratios would otherwise be the machine's noise."""
    first = _ratio(read, unit)
    return first if first < 1.2 * TIMES else statistics.median([first, _ratio(read, unit), _ratio(read, unit)])


def _ratio(read: Callable[[str], object], unit: str) -> float:
    def seconds(length: int) -> float:
        opening = "x" * unit.isspace()  # else the blanks would just be trimmed
        text = f"{opening}{unit * (length // len(unit))}!"
        return min(_seconds(read, text) for _ in range(2))

    for length in LENGTHS:
        if (base := seconds(length)) >= NOISE_SECONDS:
            break
    return seconds(length * TIMES) / max(base, NOISE_SECONDS)


def _seconds(read: Callable[[str], object], text: str) -> float:
    started = time.process_time()
    read(text)
    return time.process_time() - started


if __name__ == "__main__":
    for growth in worst_growths():
        print(f"{growth.reader}: {growth.ratio:.1f} times, on {growth.unit!r}")
