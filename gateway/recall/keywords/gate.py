"""Decides whether a match is more than chance.

Rarity and the size of the store are both powers of ten. Ten times the text holds ten times as many
accidental matches, so it takes about one more point of evidence.
"""

import math
import re

import numpy as np

from gateway.core.records import Memory, TurnCard
from gateway.recall.keywords.discussions import discussion_after, is_disputed
from gateway.recall.keywords.entities import is_named
from gateway.recall.keywords.index import Index
from gateway.recall.keywords.postings import Floats
from gateway.recall.keywords.rank import Ranking
from gateway.recall.keywords.visibility import VisibilityFilter
from gateway.recall.query.query import Query
from gateway.recall.text.content import Word
from gateway.recall.text.cues import Stance
from gateway.recall.text.marks import Mark
from gateway.recall.text.rarity import UNKNOWN
from gateway.recall.text.terms import Trait
from gateway.recall.text.words import Form

RAREST_WORD = 1.5
FURTHER_WORDS = 0.55  # words on one subject come together, so each further one proves less
MISSING_WORDS = 0.15
MOST_MISSING = 9  # a chatty request is not held to every word
LENGTH = 1.2  # for each tenfold in the message's length
LONG_MESSAGE = 30  # terms; past this, the matched words may have nothing to do with each other
SCATTER = 0.7

RECALLING = 4.5  # the person asks about their own past
STATED = 1.0  # the rarest matched word is in a memory, or in something the person said of themself
STATED_AND_PERSONAL = 0.8
IDENTIFIER = 2.5
GIVEN_NAME = 2.0  # an entity or alias that a memory was written with
STANDING = 1.0
DECISION = 2.5
OWN_CONVERSATION = 2.0  # a turn that a compaction took out of the history
MAYBE_PASTED = 1.5

TELLING_WORD = 1.2  # rarity
TWO_WORDS = 3.0  # such words, in a short statement of the person's
SHORT_REPLY = 100  # terms; a statement that got more was a task
LONE_WORD = 0.7  # in any other message, for a request that anyone might make
IN_PASSING = 2.0  # a lone word in a reply of more than a sentence or two

STORE = 1.2  # for each tenfold in the store's size
ALLOWANCE = 0.8
SMALLEST_STORE = 1.5  # tenfolds; a smaller store counts as this large
LARGE_STORE = 5  # tenfolds; in a larger one, nearly every task has been touched on before
PAST_LARGE = 2.5  # for each tenfold beyond that
LEAST_SHARE = 0.15  # of the rarity that was asked for
LEAST_RARITY = 1.3  # of the matched words together
LEAST_WHEN_RECALLING = 0.7

_TOLD_BRIEFLY = (Mark.TELLS | Mark.FOLLOWS).value  # only a short message follows on


def margins(index: Index, query: Query, visible: VisibilityFilter, ranking: Ranking) -> Floats:
    """Return by how much each message's evidence exceeds chance. Below zero, it is not recalled."""
    search, rarities, matches = ranking.search, ranking.rarities, ranking.matches
    recalling = ranking.recalling
    shared = matches * rarities
    matched, rarest = shared.sum(axis=1), shared.max(axis=1, initial=0)
    tenfolds = np.log10(np.maximum(index.columns.length[ranking.slots], 1))

    evidence = RAREST_WORD * rarest + FURTHER_WORDS * (matched - rarest) - LENGTH * tenfolds
    evidence -= SCATTER * np.minimum(shared, 1).sum(axis=1) * np.maximum(0, tenfolds - math.log10(LONG_MESSAGE))
    evidence -= MISSING_WORDS * np.minimum(MOST_MISSING, rarities.sum() - matched)
    evidence += RECALLING if recalling else -MAYBE_PASTED * search.beside_paste
    stated = (ranking.states * rarities).max(axis=1, initial=0) == rarest
    evidence += stated * (STATED + STATED_AND_PERSONAL * (search.stance is Stance.PERSONAL))
    evidence += _naming(index, ranking) + _role(index, ranking, query)
    # Memories, the person's words and the assistant's are counted apart, so long replies do not drown a fact.
    size = np.maximum(SMALLEST_STORE, np.log10(1 + visible.corpus_size(ranking.slots)))
    if not recalling:
        evidence += _for_a_task(index, ranking) - PAST_LARGE * np.maximum(0, size - LARGE_STORE)
    margin: Floats = evidence + ALLOWANCE - STORE * size

    least = max(LEAST_WHEN_RECALLING if recalling else LEAST_RARITY, LEAST_SHARE * min(MOST_MISSING, rarities.sum()))
    margin = np.minimum(margin, np.where(matched < least, matched - least, np.inf))
    if search.borrowed:  # the turn before may say whose birthday, but it was answered already
        margin[~matches[:, [word not in search.borrowed for word in ranking.words]].any(axis=1)] = -1
    if not search.beside_paste:
        is_exact = ranking.holds[:, [_is_code(word) for word in ranking.words]].any(axis=1)
        margin[is_exact] = np.maximum(margin[is_exact], 0)
    if recalling:
        margin[ranking.in_period] = 0
    return margin


def _role(index: Index, ranking: Ranking, query: Query) -> Floats:
    """Weigh what each turn did: the few that settle something for good need less evidence."""
    bonus = np.zeros(len(ranking.slots), np.float32)
    for row, slot in enumerate(ranking.slots.tolist()):
        if isinstance(card := index.records[slot], TurnCard):
            marks, by_person = index.marks_of(card), slot == index.slot_of[card.id]
            stands = Mark.STANDS in marks and bool(ranking.states[row].any())
            decides = (
                Mark.NAMES_CHOICE in marks
                or (Mark.SETTLES | Mark.BRIEF) in marks
                or bool(discussion_after(index, card))
            )
            corrected = by_person and is_disputed(index, card)
            changes = Mark.CHANGES in marks and Mark.BRIEF in marks
            is_own = bool(query.conversation) and card.conversation == query.conversation
            bonus[row] = max(
                STANDING * (stands or changes), DECISION * (decides or corrected), OWN_CONVERSATION * is_own
            )
            bonus[row] -= MAYBE_PASTED * (Mark.QUOTES in marks and not ranking.recalling)
    return bonus


def _for_a_task(index: Index, ranking: Ranking) -> Floats:
    """Weigh turns for a task, which names a fact's subject in a word or two and shares nothing else with it."""
    columns, slots = index.columns, ranking.slots
    marks, traits = columns.marks[slots], columns.traits[slots]
    by_person, is_turn = traits & Trait.BY_PERSON.value != 0, traits & Trait.MEMORY.value == 0
    is_told = by_person & (marks & _TOLD_BRIEFLY == _TOLD_BRIEFLY) & (columns.length[slots | 1] <= SHORT_REPLY)
    in_passing = ~by_person & (marks & Mark.BRIEF.value == 0)
    has_two = (ranking.matches & (ranking.rarities >= TELLING_WORD)).sum(axis=1) >= 2
    lone_word = LONE_WORD * (ranking.search.stance is Stance.IMPERSONAL) + IN_PASSING * in_passing
    weights: Floats = np.where(has_two, TWO_WORDS * is_told, -lone_word * (is_turn & ~is_told))
    return weights


def _naming(index: Index, ranking: Ranking) -> Floats:
    identifiers = [_is_code(word) for word in ranking.words]
    bonus = np.where(ranking.matches[:, identifiers].any(axis=1), IDENTIFIER, 0).astype(np.float32)
    for row, slot in enumerate(ranking.slots.tolist()):
        record = index.records[slot]
        if isinstance(record, Memory) and is_named(record, ranking.words_at(row)):
            bonus[row] += GIVEN_NAME
    return bonus


def _is_code(word: Word) -> bool:
    """Whether it is like `get_user`, `login.py` or E18, and not "H2O" or "TypeScript", which anyone writes."""
    typed = word.typed
    is_brand_like = typed.isalpha() and typed[0].isupper() and len(re.findall("[A-Z][a-z]", typed)) < 3
    is_error_code = re.fullmatch(r"[A-Z]+-?\d{2,}", typed) is not None
    is_rare = word.form is Form.IDENTIFIER and word.rarity >= UNKNOWN
    return is_rare and (is_error_code or (len(typed) > 5 and not is_brand_like))
