"""Recognises an error in a tool's output when it comes again, with other paths, numbers and prefixes."""

import re

from gateway.recall.text import cues

READ_CHARS = 4000  # at each end of the output
MOST_LINES = 4
LAST_WORDS = 6  # wrappers add to the start of a message, and leave its end alone
LEAST_WORDS = 3

_VARYING = re.compile(
    r"[\w.~-]*[/\\](?=[\w.-])|\x1b\[[\d;]*m|\b0x[0-9a-f]+|\b(?=[a-f]*\d)[0-9a-f]{7,}\b|\b\d[\d.:]*\w?\b"
)
_WORD = re.compile(r"[^\W\d][\w.-]*\w")
_SOURCE_CODE = re.compile(
    r"^\s*(?:\d+[:|\t→]|[+#*-]|//|raise |throw |except|catch|class |def |if |return |import |from )|[{;(,]\s*$"
)


def error_signatures(output: str) -> list[str]:
    """Return what identifies each error line. The lines themselves are not ours to keep, so hash these."""
    text = output if len(output) <= 2 * READ_CHARS else f"{output[:READ_CHARS]}\n{output[-READ_CHARS:]}"
    signatures = []
    for line in cues.plain(text).splitlines():
        if (
            len(line) > 500
            or _SOURCE_CODE.search(line)
            or not cues.has("error", line)
            or cues.has("bare_failure", line)
        ):
            continue
        if len(words := _WORD.findall(_VARYING.sub(" ", line))) >= LEAST_WORDS:
            signatures.append(" ".join(words[-LAST_WORDS:]))
    return list(dict.fromkeys(signatures))[:MOST_LINES]
