"""Finds how a discussion ended, from the marks of its turns alone."""

from itertools import islice

from gateway.core.records import TurnCard
from gateway.recall.keywords.index import Index
from gateway.recall.text.marks import Mark

MOST_TURNS = 8
PROPOSAL_TERMS = 8  # a shorter reply to a statement proposes nothing that could be settled


def discussion_after(index: Index, card: TurnCard) -> list[TurnCard]:
    """Return the turns that lead from this one to the one that settles it. Empty if none does."""
    marks, slot = index.marks_of(card), index.slot_of[card.id]
    has_options = Mark.OFFERS in marks
    proposes = has_options or not index.is_statement(slot) or index.columns.length[slot + 1] >= PROPOSAL_TERMS
    if Mark.NAMES_CHOICE in marks or not proposes:
        return []
    turns = []
    for later in islice(index.threads.walk(card, 1), MOST_TURNS):
        turns.append(later)
        marks = index.marks_of(later)
        if Mark.SETTLES in marks and (has_options or Mark.FOLLOWS in marks):
            return turns
        # A choice needs no cue: after replies that weigh things up, a few words get a brief reply.
        if Mark.BRIEF in marks:
            was_weighing = has_options or Mark.BRIEF not in index.marks_of([card, *turns][-2])
            if was_weighing and Mark.FOLLOWS in marks and Mark.TELLS in marks and Mark.STANDS not in marks:
                return turns
            if not has_options:
                break
        # While options are open, a full question still belongs to them, unless its reply lays out new ones.
        if Mark.FOLLOWS not in marks and (not has_options or Mark.OFFERS in marks):
            break
        has_options |= Mark.OFFERS in marks
    return []


def is_disputed(index: Index, card: TurnCard) -> bool:
    following = index.threads.neighbour(card, 1)
    return following is not None and Mark.DISSENTS in index.marks_of(following)
