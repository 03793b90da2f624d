"""Which texts of a row get a vector: what people said. An assistant's reply is found through its question."""

from enum import IntEnum
from typing import NamedTuple

from gateway.core.records import Memory, Side
from gateway.recall.keywords.index import Index, Standing
from gateway.recall.text.marks import Mark
from gateway.recall.text.terms import Trait, digest_of

LEAST_TERMS = 2  # "yes" means nothing by itself
REMARK_TERMS = 30  # a Chinese character counts as two


class Kind(IntEnum):
    MEMORY = 0
    STATEMENT = 1  # a standing one
    REMARK = 2  # a short message that tells something
    MESSAGE = 3


class Passage(NamedTuple):
    kind: Kind
    digest: int  # of its text
    slot: int
    side: Side | None
    standing: Standing | None = None


def passages_of(index: Index, id: str) -> list[Passage]:
    """Return those of a memory or turn. One that is withdrawn, private or taken back has none."""
    first, columns = index.slot_of.get(id, 0), index.columns
    if (record := index.records[first]) is None:
        return []
    if isinstance(record, Memory):
        return [Passage(Kind.MEMORY, columns.digest.item(first), first, None)]
    if not index.is_live(record):
        return []
    found = [
        Passage(Kind.STATEMENT, digest_of(each.statement.text), first, "words", each)
        for each in index.standing_in(record)
    ]
    sides: tuple[tuple[int, Side], ...] = ((first, "words"), (first + 1, "reply"))
    for slot, side in sides:
        digest, terms = columns.digest.item(slot), columns.length.item(slot)
        if index.has(slot, Trait.BY_PERSON) and terms >= LEAST_TERMS and all(digest != each.digest for each in found):
            tells = terms <= REMARK_TERMS and index.is_statement(slot) and Mark.TELLS in index.marks_of(record)
            found.append(Passage(Kind.REMARK if tells else Kind.MESSAGE, digest, slot, side))
    return found
