"""A row's card: its terms and the few facts that searching needs, so the index loads without the text."""

import sys

from gateway.core import jsonio
from gateway.core.records import Memory, Turn, TurnCard
from gateway.recall.text.terms import TERMS_VERSION, memory_terms, turn_terms
from gateway.store.rows import Writer
from gateway.store.tables import MEMORIES, TURNS


def put_memory(tx: Writer, memory: Memory) -> None:
    tx.put(MEMORIES, memory, card=b"%d\n%b" % (TERMS_VERSION, memory_terms(memory)))


def put_turn(tx: Writer, turn: Turn, *, terms: bytes | None = None, lookup: str | None = None) -> None:
    """Store a turn with its card. Pass `terms` to keep the analysis of a long text out of the transaction."""
    facts = (turn.id, turn.time, turn.sessions, turn.workspace, turn.unread, bool(turn.silenced_by))
    card = jsonio.dumps((TERMS_VERSION, *facts)) + b"\n" + (turn_terms(turn) if terms is None else terms)
    tx.put(TURNS, turn, lookup=lookup, card=card)


def terms_of_memory(memory: Memory, card: bytes) -> bytes:
    version, _, terms = card.partition(b"\n")
    return terms if int(version) == TERMS_VERSION else memory_terms(memory)


def read_turn_card(card: bytes) -> tuple[TurnCard, bytes | None]:
    """Split a card into its facts and its terms. The terms are None if another release made them."""
    facts, _, terms = card.partition(b"\n")
    version, id, time, sessions, workspace, unread, silenced = jsonio.loads(facts)
    turn = TurnCard(id, time, tuple(map(sys.intern, sessions)), sys.intern(workspace), unread, silenced)
    return turn, terms if version == TERMS_VERSION else None
