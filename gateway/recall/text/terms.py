"""The terms that are stored with each row, so that the index loads without analysing text again.

A blob is a line with the row's marks, and then one message after another. Each is a header, its terms' 32-bit hashes,
and a tally for each.
"""

import struct
import zlib
from array import array
from collections import Counter
from collections.abc import Sequence
from enum import IntFlag
from importlib.metadata import version
from itertools import chain
from typing import NamedTuple

import numpy as np

from gateway.core.pacing import paced
from gateway.core.records import Memory, Turn
from gateway.recall.text import cues, intents
from gateway.recall.text.content import content_words
from gateway.recall.text.marks import Marks, marks_of
from gateway.recall.text.rarity import rarities
from gateway.recall.text.words import SLICE, chunk_keys, chunks, key_of, tokens

# Stored terms are made again when this code's number, the cues, the classifier or the stemmer's release differ.
TERMS_VERSION = zlib.crc32(f"8 {cues.CHECKSUM} {intents.CHECKSUM} {version('PyStemmer')}".encode())

# A tally's four bits: how often the term occurs, up to seven, and whether the writer used it of themself.
COUNT = 0b0111
STATED = 0b1000

_PIECES_AT_ONCE = 400  # no other thread runs while they are counted, and a request changes threads often
_HEADER = struct.Struct("<IIIB")  # distinct terms, length in terms, hash of the text, traits
_ROLE_NAMES = frozenset({"", "user", "human", "assistant", "ai", "bot", "model", "用户", "助手"})


class Trait(IntFlag):
    BY_PERSON = 1
    ASKS = 2
    REPLY = 4
    MEMORY = 8
    NAMED_SPEAKER = 16


class Message(NamedTuple):
    """One searchable text: a memory, or one side of a turn."""

    length: int
    digest: int
    traits: int
    keys: bytes
    tallies: bytes


def turn_terms(turn: Turn) -> bytes:
    speaker, replier = _name_keys(turn.speaker), _name_keys(turn.reply_speaker)
    reply_traits = Trait.REPLY | Trait.BY_PERSON if replier else Trait.REPLY
    sides = _pack(turn.words, Trait.BY_PERSON, speaker=speaker) + _pack(turn.reply, reply_traits, speaker=replier)
    return marks_of(turn).pack() + b"\n" + sides


def memory_terms(memory: Memory) -> bytes:
    labels = "\n".join([*memory.tags, *memory.entities, *memory.aliases])
    return b"\n" + _pack(memory.content, Trait.MEMORY | Trait.BY_PERSON, labels=labels)


def content_terms(text: str) -> dict[str, float]:
    """A text's stemmed content terms, with their general rarity."""
    return {word.term: word.rarity for word in content_words(text)}


def warm_up() -> None:
    """Loads what a first English request needs."""
    rarities("en")


def speaker_key(term: str) -> int:
    return key_of(f"speaker {term}")


def digest_of(text: str) -> int:
    """Hash a text, to tell equal ones without keeping them. A blank one gives 0."""
    text, digest = text.strip(), 0
    for start in range(0, len(text), SLICE):
        digest = zlib.crc32(text[start : start + SLICE].encode(errors="replace"), digest)
    return digest


def unpack(blob: bytes) -> tuple[Marks, list[Message]]:
    marks = blob[: blob.index(b"\n")]
    messages, at = [], len(marks) + 1
    while at < len(blob):
        distinct, length, digest, traits = _HEADER.unpack_from(blob, at)
        keys_at = at + _HEADER.size
        tallies_at = keys_at + 4 * distinct
        at = tallies_at + distinct
        messages.append(Message(length, digest, traits, blob[keys_at:tallies_at], blob[tallies_at:at]))
    return Marks.unpack(marks) if marks else Marks(), messages


def _name_keys(name: str) -> list[int]:
    if name.lower() in _ROLE_NAMES:
        return []
    return [speaker_key(token.term) for token in tokens(name[:100])]


def _pack(text: str, traits: Trait, *, speaker: Sequence[int] = (), labels: str = "") -> bytes:
    counts = _count_keys(text)
    length = counts.total()  # without labels: more aliases must not make a memory harder to find
    if labels:
        counts.update(_count_keys(labels))
    if speaker:
        counts.update(speaker)
        traits |= Trait.NAMED_SPEAKER
    if Trait.MEMORY not in traits and cues.asks(text):
        traits |= Trait.ASKS
    tallies = np.minimum(array("I", counts.values()), COUNT).astype(np.uint8)
    if Trait.MEMORY in traits:
        tallies |= STATED
    elif Trait.BY_PERSON in traits and (stated := _count_keys(" ".join(cues.self_statements(text)))):
        tallies[np.fromiter(map(stated.__contains__, counts), np.bool_, len(counts))] |= STATED
    keys = np.asarray(array("I", counts), "<u4")
    return _HEADER.pack(len(counts), length, digest_of(text), traits) + keys.tobytes() + tallies.tobytes()


def _count_keys(text: str) -> Counter[int]:
    counts: Counter[int] = Counter()
    batches = (
        pieces[at : at + _PIECES_AT_ONCE] for pieces in chunks(text) for at in range(0, len(pieces), _PIECES_AT_ONCE)
    )
    for batch in paced(batches):
        counts.update(chain.from_iterable(map(chunk_keys, batch)))
    return counts
