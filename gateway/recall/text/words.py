"""Splits text into terms, the same way for what is stored and for what is asked.

A term depends on its own letters alone, never on a guess at the language, so both always agree.
"""

import string
import threading
import unicodedata
import zlib
from collections.abc import Iterator
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

import regex
import Stemmer

from gateway.recall.text.english import BASE_FORMS, NAMES_LIKE_STOP_WORDS, STOP_WORDS

SLICE = 20_000  # characters per call into C, so that a huge text never holds up other threads
LONGEST_CHUNK = 400
LONGEST_WORD = 64

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}]--{_UNSPACED}]"
_SIGNED_NAME = r"(?<![A-Za-z])[A-Za-z](?:\+\+|#)(?![A-Za-z+#])"  # C++, C#, g++
_TOKEN = regex.compile(rf"({_UNSPACED}+)|{_SIGNED_NAME}|{_LETTER}+(?:(?:[-./\\:@']|_+|::){_LETTER}+)*", regex.V1)
_PART = regex.compile(r"\p{Lu}{2,}+s(?!\p{Ll})|\p{Lu}+(?!\p{Ll})|\p{Lu}?[\p{Ll}\p{Lo}\p{Lm}\p{M}]+|\p{N}+")
_VERSION = regex.compile(r"[vV]?(\d+(?:\.\d+)+)")
_CLITIC = regex.compile(r"(?i)'(?:s|m|d|re|ve|ll)$|^(?:[cdjlmnst]|qu)'")
_ACCENT = regex.compile(r"[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0640]")
_PILED_MARKS = regex.compile(r"[\p{M}ﾞﾟ]{8,}")  # no language has these, and normalising them is quadratic
_PATH_MARK = regex.compile(r"[/\\:@]+")
_PUNCTUATION = string.punctuation.replace("+", "").replace("#", "")
_STEMMER_OF_SCRIPT = {"CYRILLIC": "russian", "ARABIC": "arabic", "GREEK": "greek", "DEVANAGARI": "hindi"}


class Form(StrEnum):
    WORD = "word"
    PART = "part"  # of an identifier
    IDENTIFIER = "identifier"
    RUN = "run"  # of a script that puts no spaces between words


class Token(NamedTuple):
    term: str
    typed: str
    form: Form


class _Stemmers(threading.local):
    """A stemmer keeps state, so each thread has its own."""

    def __init__(self) -> None:
        self.get = lru_cache(maxsize=None)(lambda language: Stemmer.Stemmer(language, 0))


_stemmers = _Stemmers()


def key_of(term: str) -> int:
    return zlib.crc32(term.encode(errors="replace"))


def script_of(word: str) -> str:
    return "LATIN" if word.isascii() else unicodedata.name(word[0], "LATIN").split()[0]


def fold(word: str) -> str:
    """Remove case and accents."""
    if word.isascii():
        return word.lower()
    bare = _ACCENT.sub("", unicodedata.normalize("NFD", word.casefold()))
    return unicodedata.normalize("NFC", _PILED_MARKS.sub("", bare))


def stem(word: str) -> str:
    word = word.lower()
    language = _STEMMER_OF_SCRIPT.get(script_of(word))
    if language:  # these stemmers read the marks that folding removes
        return fold(_stemmers.get(language).stemWord(word))
    word = fold(word)
    return str(_stemmers.get("english").stemWord(BASE_FORMS.get(word, word)))


def chunks(text: str) -> Iterator[list[str]]:
    """Split at white space, a slice of the text at a time."""
    start = 0
    while start < len(text):
        end = start + SLICE
        if end < len(text):
            end = max(text.rfind(" ", end - LONGEST_CHUNK, end), text.rfind("\n", end - LONGEST_CHUNK, end))
            end = end if end > start else start + SLICE
        yield text[start:end].split()
        start = end


def tokens(chunk: str) -> Iterator[Token]:
    """The terms of some text, without English stop words."""
    if not chunk.isascii():
        chunk = unicodedata.normalize("NFKC", _PILED_MARKS.sub("", chunk)).replace("’", "'")
    for match in _TOKEN.finditer(chunk):
        typed = match[0]
        if match[1]:
            yield Token(typed, typed, Form.RUN)
        elif typed[-1] in "+#":
            yield Token(typed.lower(), typed, Form.WORD)
        elif len(typed) <= LONGEST_CHUNK:
            yield from _spaced_tokens(typed)


def _spaced_tokens(typed: str) -> Iterator[Token]:
    if "'" in typed:
        if typed.lower().endswith("n't"):
            return
        typed = _CLITIC.sub("", typed).replace("'", "")
    if typed.isalpha() and (typed[1:].islower() or typed.isupper()):
        yield from _word(typed, typed, Form.WORD)
    elif version := _VERSION.fullmatch(typed):
        yield Token(version[1], typed, Form.IDENTIFIER if typed.count(".") > 1 else Form.WORD)
    else:
        yield from _compound_tokens(typed)


def _compound_tokens(typed: str) -> Iterator[Token]:
    """Yield the parts and the parts joined, so that `user_name`, `userName` and "user name" all meet."""
    parts = _PART.findall(typed)
    if sum(map(str.isdigit, parts)) > 1 and typed.isalnum():
        yield Token(fold(typed), typed, Form.IDENTIFIER)  # a hash or a code, whose parts mean nothing
        return
    is_prose = len(parts) == 1 or all(word.isdigit() or word[1:].islower() for word in typed.split("-"))
    is_prose = is_prose and typed.replace("-", "").isalnum()
    for part in parts:
        yield from _word(part, typed, Form.WORD if is_prose else Form.PART)
    for name in dict.fromkeys([typed, *_PATH_MARK.split(typed)]):
        if len(name_parts := _PART.findall(name)) > 1:
            form = Form.PART if is_prose else Form.IDENTIFIER
            version = _VERSION.fullmatch(name)
            yield Token(version[1] if version else stem("".join(name_parts)), typed, form)


def _word(word: str, typed: str, form: Form) -> Iterator[Token]:
    if form is Form.WORD and (word in NAMES_LIKE_STOP_WORDS or (len(word) == 1 and "B" <= word <= "Z" and word != "I")):
        yield Token(word, typed, form)  # with its case, which alone tells Will from "will" and R from "r"
    elif (len(word) > 1 or word.isdigit()) and len(word) <= LONGEST_WORD and word.lower() not in STOP_WORDS:
        yield Token(stem(word), typed, form)


def pairs(run: str) -> list[str]:
    return [run[at : at + 2] for at in range(len(run) - 1)]


def _keys(chunk: str) -> tuple[int, ...]:
    if chunk.isascii() and chunk.isalpha() and chunk[1:].islower():  # most are plain words
        return tuple(key_of(token.term) for token in _word(chunk, chunk, Form.WORD))
    terms: list[str] = []
    for term, _, form in tokens(chunk):
        # Characters and their pairs find any word, wherever a dictionary would have cut.
        terms += [*term, *pairs(term)] if form is Form.RUN else [term]
    return tuple(map(key_of, terms))


class _KeyCache(dict[str, tuple[int, ...]]):
    """Most chunks are common words, and looking one up is fifty times as fast as analysing it."""

    def __missing__(self, chunk: str) -> tuple[int, ...]:
        bare = chunk.strip(_PUNCTUATION)
        keys = _keys(chunk) if bare == chunk else self[bare]
        if len(chunk) <= 24:
            if len(self) >= 150_000:
                self.clear()
            self[chunk] = keys
        return keys


chunk_keys = _KeyCache().__getitem__
