"""The named things in a memory, and the one hop between memories that share one."""

from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np

from gateway.core.records import Memory
from gateway.recall.keywords.index import Index
from gateway.recall.keywords.visibility import VisibilityFilter
from gateway.recall.text.content import Word, content_words
from gateway.recall.text.terms import Trait
from gateway.recall.text.words import Form

MOST_ENTITIES = 6
MOST_SHARERS = 4  # a name that more memories share is a theme, and links nothing in particular
NAME_RARITY = 2.0  # a capitalised word that is commoner, such as "Monday" or "User", is no name
OPENING_NAME_RARITY = 3.0  # any word is capitalised at the start of a sentence
READ = 600  # characters of a memory in which names are looked for


def is_named(memory: Memory, words: Sequence[Word]) -> bool:
    """Whether the words spell out one of the entities or aliases that it was given."""
    if not (memory.entities or memory.aliases):
        return False
    terms = {word.term for word in words}
    names = ({word.term for word in content_words(name)} for name in (*memory.entities, *memory.aliases))
    return any(name and name <= terms for name in names)


def linked(index: Index, visible: VisibilityFilter, memory: Memory) -> Iterator[tuple[str, Memory]]:
    """Yield each entity of a memory with each other memory that names it, the newest first."""
    for name, words in list(_entities(memory).items())[:MOST_ENTITIES]:
        holders = index.holders(words).by_term()
        in_memories = (each[index.columns.traits[each] & Trait.MEMORY.value != 0] for each in holders)
        slots = reduce(np.intersect1d, in_memories)
        if len(slots) > 10 * MOST_SHARERS:
            continue
        others = [slot for slot in slots.tolist() if slot != index.slot_of[memory.id] and visible.allows(slot)]
        if len(others) <= MOST_SHARERS:
            others.sort(key=lambda slot: (-index.columns.time[slot], index.columns.tiebreak[slot]))
            yield from ((name, other) for slot in others if isinstance(other := index.records[slot], Memory))


def _entities(memory: Memory) -> dict[str, list[Word]]:
    entities = {name: words for name in memory.entities if (words := content_words(name))}
    text = memory.content[:READ]
    for word in content_words(text):
        if word.form is Form.IDENTIFIER or (word.form is Form.WORD and _is_name(word, text)):
            entities.setdefault(word.typed, [word])
    return entities


def _is_name(word: Word, text: str) -> bool:
    before = text.partition(word.typed)[0].rstrip()
    opens_sentence = not before or before[-1] in ".!?:"
    return word.typed[0].isupper() and word.rarity >= (OPENING_NAME_RARITY if opens_sentence else NAME_RARITY)
