"""Decides whether a match is more than chance.

Rarity and the size of the store are both powers of ten. Ten times the text holds ten times as many
accidental matches, so it takes one more point of evidence.
"""

import math

from gateway.ground.records import Memory
from gateway.recall.cues import Stance
from gateway.recall.entities import is_named
from gateway.recall.index import Index
from gateway.recall.rank import Match, Ranking
from gateway.recall.sight import Sight
from gateway.recall.terms import Trait
from gateway.recall.words import Form

RAREST_WORD = 1.5
FURTHER_WORDS = 0.55  # words on one subject come together, so each further one proves less
MISSING_WORDS = 0.18
MOST_MISSING = 12  # a chatty request is not held to every word
LENGTH = 1.2  # for each tenfold in the message's length
LONG_MESSAGE = 30  # terms; past this, the matched words may have nothing to do with each other
SCATTER = 0.4

ALLOWANCE = 0.5
PERSONAL = 0.3
RECALLING = 4.0
ABOUT_SELF = 0.5
MEMORY = 0.5
IN_PERIOD = 3.0
NAMED = 2.0  # an identifier, or an entity or alias that a memory was given
MAYBE_PASTED = 1.5

SMALLEST_STORE = 2.0
LEAST_RARITY = 1.3  # of the matched words together, unless the person asks about their own past
LEAST_RECALLING = 0.7


def margin(index: Index, sight: Sight, ranking: Ranking, match: Match) -> float:
    """By how much the evidence exceeds what chance would give. Below zero, the match is not recalled."""
    ask = ranking.ask
    recalling = ask.stance is Stance.RECALLING or (ranking.names_speaker and ask.is_question)
    if recalling and match.in_period and ask.is_vague:
        return IN_PERIOD
    rarities = [word.rarity for word in match.words]
    shortfall = sum(rarities) - (LEAST_RECALLING if recalling else LEAST_RARITY)
    if shortfall < 0 or ask.borrowed.issuperset(match.words):
        return min(shortfall, -0.1)

    missing = min(MOST_MISSING, sum(word.rarity for word in ranking.words) - sum(rarities))
    evidence = ALLOWANCE + _shared(rarities, index.columns.length.item(match.slot)) - MISSING_WORDS * missing
    if recalling:
        evidence += RECALLING + IN_PERIOD * match.in_period
    else:
        evidence += PERSONAL * (ask.stance is Stance.PERSONAL) - MAYBE_PASTED * ask.beside_paste
    record = index.records[match.slot]
    named = any(word.form is Form.IDENTIFIER for word in match.words)
    if isinstance(record, Memory):
        evidence += MEMORY
        named = named or is_named(record, match.words)
    elif index.columns.traits.item(match.slot) & Trait.ABOUT_SELF.value:
        evidence += ABOUT_SELF
    # Memories, the person's words and the assistant's are counted apart: long replies do not drown a fact.
    chance = max(SMALLEST_STORE, math.log10(1 + sight.terms[sight.source(match.slot)]))
    return evidence + NAMED * named - chance


def _shared(rarities: list[float], length: float) -> float:
    rarest = max(rarities)
    scatter = SCATTER * sum(min(1, each) for each in rarities) * math.log10(max(1, length / LONG_MESSAGE))
    further = FURTHER_WORDS * (sum(rarities) - rarest)
    return RAREST_WORD * rarest + further - scatter - LENGTH * math.log10(max(1, length))
