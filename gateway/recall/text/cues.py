"""Looks for cues: the small words that give away what a sentence does. They are data, in `languages/`.

"How do I reverse a list?" and "Which list did I reverse?" have the same keywords. Only one wants a memory.
"""

import re
import tomllib
import zlib
from collections.abc import Iterator
from enum import IntEnum
from functools import cache
from importlib.resources import files

_SOURCES = [path.read_text("utf-8") for path in sorted((files(__package__) / "languages").iterdir(), key=str)]
_LANGUAGES = [tomllib.loads(source) for source in _SOURCES]
CHECKSUM = zlib.crc32("".join(_SOURCES).encode())  # what was derived under other cues is worked out again

CONTRASTS: list[list[str]] = [group for language in _LANGUAGES for group in language.get("contrasts", ())]
SUBJECTS: list[str] = [words for language in _LANGUAGES for words in language.get("subjects", ())]

_SPELLINGS = {typed: usual for language in _LANGUAGES for typed, usual in language.get("spellings", {}).items()}
_SPELLING = re.compile(rf"(?<![a-z])(?<![a-z]')(?:{'|'.join(map(re.escape, _SPELLINGS))})(?!'?[a-z])")
_SENTENCE_END = re.compile(r"(?<=[.!?؟])(?<!\b[A-Z][a-z]\.)(?<!\b[A-Z]\.)\s+|(?<=[。！？])|\n")


class Stance(IntEnum):
    IMPERSONAL = 0  # a task, or a question that anyone might ask
    PERSONAL = 1  # speaks of the person or their things
    RECALLING = 2  # asks for something that only their history can tell


def plain(text: str) -> str:
    """Normalise a text for the cues: lower case, and one spelling of "don't", "dont" and "do not"."""
    return _SPELLING.sub(lambda word: _SPELLINGS[word[0]], text.lower().replace("’", "'"))


def find(cue: str, text: str) -> re.Match[str] | None:
    """Return a match of the named cue in a `plain` text, in any language."""
    for only_if, pattern in _patterns(cue):
        if only_if.search(text) and (match := pattern.search(text)):
            return match
    return None


def has(cue: str, text: str) -> bool:
    return find(cue, text) is not None


def find_all(cue: str, text: str) -> Iterator[str]:
    return (match[0] for _, pattern in _patterns(cue) for match in pattern.finditer(text))


def remove(cue: str, text: str) -> str:
    for _, pattern in _patterns(cue):
        text = pattern.sub(" ", text)
    return text


def asks(text: str) -> bool:
    """Whether there is a question mark near its end."""
    end = text[-200:]
    return "?" in end or "？" in end or "؟" in end


def sentence_spans(text: str) -> Iterator[tuple[int, int]]:
    start = 0
    for gap_start, gap_end in (*(gap.span() for gap in _SENTENCE_END.finditer(text)), (len(text), len(text))):
        if text[start:gap_start].strip():
            yield start, gap_start
        start = gap_end


def sentences(text: str) -> list[str]:
    return [text[start:end] for start, end in sentence_spans(text)]


def self_statements(text: str) -> list[str]:
    """Return the sentences in which the writer tells of themself, near the start of a text."""
    return [each for each in sentences(text[:2000]) if not asks(each) and has("self", plain(each))]


def stance_of(sentence: str) -> Stance:
    if has("looks_back", sentence) or has("to_assistant", sentence):
        return Stance.RECALLING
    if has("own_fact", sentence) and has("fact_question", sentence) and not has("advice", sentence):
        return Stance.RECALLING
    return Stance.PERSONAL if has("self", sentence) else Stance.IMPERSONAL


@cache
def _patterns(cue: str) -> list[tuple[re.Pattern[str], re.Pattern[str]]]:
    """Compile a cue for each language that has it, with the test of whether to try that language."""
    compiled = []
    for language in (each for each in _LANGUAGES if cue in each["cues"]):
        source = "|".join(language["cues"][cue])
        for name, macro in language.get("macros", {}).items():
            source = source.replace(f"<{name}>", macro)
        if language["whole_words"]:  # `\b` sees no edge between a Latin letter and a Chinese character
            source = rf"(?<![a-z0-9])(?:{source})(?:(?![a-z0-9])|(?<![a-z0-9]))"
        compiled.append((re.compile(language["only_if"]), re.compile(source)))
    assert compiled, f"no language has the cue {cue}"
    return compiled
