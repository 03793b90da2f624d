"""Finds how a discussion ended, from the marks of its turns alone."""

from itertools import islice

from gateway.core.records import TurnCard
from gateway.recall.keywords.index import Index
from gateway.recall.text.marks import Mark

MOST_TURNS = 8
AFTERWARDS = 1  # turns past a likely choice, in which the real one may still come
PROPOSAL_TERMS = 8  # a shorter reply to a statement proposes nothing that could be settled


def discussion_after(index: Index, card: TurnCard) -> list[TurnCard]:
    """Return the turns that lead from this one to the one that settles it, or to the last that may. Empty if none."""
    marks, slot = index.marks_of(card), index.slot_of[card.id]
    has_options = Mark.OFFERS in marks
    proposes = has_options or not index.is_statement(slot) or index.columns.length[slot + 1] >= PROPOSAL_TERMS
    if Mark.NAMES_CHOICE in marks or not proposes:
        return []
    was_weighed = has_options or Mark.BRIEF not in marks
    turns: list[TurnCard] = []
    likely_end = 0
    for later in islice(index.threads.walk(card, 1), MOST_TURNS):
        turns.append(later)
        marks = index.marks_of(later)
        if Mark.SETTLES in marks and (has_options or Mark.FOLLOWS in marks):
            return turns
        if Mark.BRIEF in marks:
            if not was_weighed or (likely_end and len(turns) > likely_end + AFTERWARDS):
                break
            if may_choose(marks):
                likely_end = len(turns)
            continue
        # While options are open, a full question still belongs to them, unless its reply lays out new ones.
        belongs = Mark.FOLLOWS in marks or (has_options and Mark.OFFERS not in marks)
        if likely_end or not belongs or (Mark.OFFERS in marks and not was_weighed):
            break
        has_options, was_weighed = has_options or Mark.OFFERS in marks, True
    return turns[:likely_end]


def may_choose(marks: Mark) -> bool:
    """A choice needs no cue: after replies that weigh things up, a few words get a brief reply."""
    return (Mark.BRIEF | Mark.FOLLOWS | Mark.TELLS) in marks and Mark.STANDS not in marks


def is_disputed(index: Index, card: TurnCard) -> bool:
    following = index.threads.neighbour(card, 1)
    return following is not None and Mark.DISSENTS in index.marks_of(following)
