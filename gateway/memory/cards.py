"""A row's card: its terms and the few facts that searching needs, so the index loads without the text."""

import sys
from dataclasses import astuple
from functools import lru_cache
from typing import Any

from gateway.core import jsonio
from gateway.core.records import Memory, Provenance, Turn, TurnCard
from gateway.recall.text.terms import TERMS_VERSION, memory_terms, turn_terms
from gateway.store.rows import Writer
from gateway.store.tables import MEMORIES, TURNS


def put_memory(tx: Writer, memory: Memory, terms: bytes | None = None) -> None:
    """Store a memory with its card. Pass `terms` to keep the analysis out of the transaction."""
    tx.put(MEMORIES, memory, card=memory_card(memory, terms))


def put_turn(tx: Writer, turn: Turn, *, terms: bytes | None = None, lookup: str | None = None) -> None:
    """Store a turn with its card. Pass `terms` to keep the analysis out of the transaction."""
    terms = turn_terms(turn) if terms is None else terms
    tx.put(TURNS, turn, lookup=lookup, card=_turn_card(turn, TERMS_VERSION, terms))


def update_memory(tx: Writer, memory: Memory) -> None:
    """Store a change to a memory that leaves its text and labels, and so its terms, as they are."""
    tx.put(MEMORIES, memory, card=tx.card(MEMORIES, memory.id))


def update_turn(tx: Writer, turn: Turn) -> None:
    """Store a change to a turn that leaves its text, and so its terms, as they are."""
    facts, _, terms = tx.card(TURNS, turn.id).partition(b"\n")
    tx.put(TURNS, turn, card=_turn_card(turn, jsonio.loads(facts)[0], terms))


def memory_card(memory: Memory, terms: bytes | None = None) -> bytes:
    return b"%d\n%b" % (TERMS_VERSION, memory_terms(memory) if terms is None else terms)


def turn_card(turn: Turn) -> bytes:
    return _turn_card(turn, TERMS_VERSION, turn_terms(turn))


def is_outdated(card: bytes) -> bool:
    """Whether another release made the terms on a memory's or a turn's card."""
    version = card[1 : card.index(b",")] if card.startswith(b"[") else card[: card.index(b"\n")]
    return int(version) != TERMS_VERSION


def terms_of_memory(memory: Memory, card: bytes) -> bytes:
    return memory_terms(memory) if is_outdated(card) else card.partition(b"\n")[2]


def read_turn_card(card: bytes) -> tuple[TurnCard, bytes | None]:
    """Split a card into its facts and its terms. The terms are None if another release made them."""
    facts, _, terms = card.partition(b"\n")
    version, id, time, sessions, workspace, unread, silenced, *links = jsonio.loads(facts)
    sessions, workspace = tuple(map(sys.intern, sessions)), sys.intern(workspace)
    conversation, parent, shown, (author, said_in, *rest) = links or ("", "", (), ("", sessions, workspace))
    links = [sys.intern(conversation), parent, tuple(map(sys.intern, shown)), _shared(author, tuple(said_in), *rest)]
    turn = TurnCard(id, time, sessions, workspace, unread, silenced, *links)
    return turn, terms if version == TERMS_VERSION else None


def _turn_card(turn: Turn, version: int, terms: bytes) -> bytes:
    facts = (turn.id, turn.time, turn.sessions, turn.workspace, turn.unread, bool(turn.silenced_by))
    links = (turn.conversation, turn.parent, turn.shown, astuple(turn.provenance))
    return jsonio.dumps((version, *facts, *links)) + b"\n" + terms


@lru_cache(maxsize=1024)
def _shared(*fields: Any) -> Provenance:
    """Return one object for the many turns that have the same provenance."""
    return Provenance(*fields)
