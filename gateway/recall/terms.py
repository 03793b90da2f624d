"""The terms that are stored with each row, so that the index loads without analysing text again.

A blob is one message after another. Each is a header, its terms' 32-bit hashes, and a count for each.
"""

import struct
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from enum import IntFlag
from itertools import chain
from typing import NamedTuple

import numpy as np

from gateway.ground.records import Memory, Turn
from gateway.recall import cues
from gateway.recall.content import content_words
from gateway.recall.rarity import rarities
from gateway.recall.words import chunk_keys, chunks, key_of, tokens

TERMS_VERSION = 2

MOST_COUNTED = 15  # repeats of a term; a posting has four bits for them

_HEADER = struct.Struct("<IIIB")  # distinct terms, length in terms, hash of the text, traits
_ROLE_NAMES = frozenset({"", "user", "human", "assistant", "ai", "bot", "model", "用户", "助手"})


class Trait(IntFlag):
    BY_PERSON = 1
    ASKS = 2
    ABOUT_SELF = 4
    REPLY = 8
    MEMORY = 16
    NAMED_SPEAKER = 32


class Message(NamedTuple):
    """One searchable text: a memory, or one side of a turn."""

    length: int
    digest: int
    traits: int
    keys: bytes
    counts: bytes


def turn_terms(turn: Turn) -> bytes:
    speaker, replier = _name_keys(turn.speaker), _name_keys(turn.reply_speaker)
    reply_traits = Trait.REPLY | Trait.BY_PERSON if replier else Trait.REPLY
    return _pack(turn.words, Trait.BY_PERSON, speaker=speaker) + _pack(
        turn.reply, reply_traits, speaker=replier
    )


def memory_terms(memory: Memory) -> bytes:
    labels = "\n".join([*memory.tags, *memory.entities, *memory.aliases])
    return _pack(memory.content, Trait.MEMORY | Trait.BY_PERSON, labels=labels)


def content_terms(text: str) -> dict[str, float]:
    """A text's stemmed content terms, with their general rarity."""
    return {word.term: word.rarity for word in content_words(text)}


def warm_up() -> None:
    """Loads what a first English request needs."""
    rarities("en")


def speaker_key(term: str) -> int:
    return key_of(f"speaker {term}")


def digest_of(text: str) -> int:
    """Tells equal texts without keeping them. It is 0 for a blank one."""
    return key_of(text.strip())


def unpack(blob: bytes) -> Iterator[Message]:
    at = 0
    while at < len(blob):
        distinct, length, digest, traits = _HEADER.unpack_from(blob, at)
        keys_at = at + _HEADER.size
        counts_at = keys_at + 4 * distinct
        at = counts_at + distinct
        yield Message(length, digest, traits, blob[keys_at:counts_at], blob[counts_at:at])


def _name_keys(name: str) -> list[int]:
    if name.lower() in _ROLE_NAMES:
        return []
    return [speaker_key(token.term) for token in tokens(name[:100])]


def _pack(text: str, traits: Trait, *, speaker: Sequence[int] = (), labels: str = "") -> bytes:
    counts: Counter[int] = Counter()
    for pieces in chunks(text):
        counts.update(chain.from_iterable(map(chunk_keys, pieces)))
    length = counts.total()  # without labels: more aliases must not make a memory harder to find
    for pieces in chunks(labels):
        counts.update(chain.from_iterable(map(chunk_keys, pieces)))
    if speaker:
        counts.update(speaker)
        traits |= Trait.NAMED_SPEAKER
    if cues.asks(text):
        traits |= Trait.ASKS
    if Trait.BY_PERSON in traits and cues.tells_of_self(text):
        traits |= Trait.ABOUT_SELF
    keys = np.asarray(array("I", counts), "<u4")
    tallies = np.minimum(array("I", counts.values()), MOST_COUNTED).astype(np.uint8)
    return _HEADER.pack(len(counts), length, digest_of(text), traits) + keys.tobytes() + tallies.tobytes()
