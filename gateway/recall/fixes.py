"""Finds the turn that met an error before, for a tool loop that meets it again."""

from collections.abc import Sequence

from gateway.recall.excerpt import conclusion, excerpt
from gateway.recall.exchanges import Exchanges
from gateway.recall.hits import Item, Quote
from gateway.recall.query.query import Query
from gateway.recall.text import cues

TURNS_READ = 8
LEAST_REPLY = 30  # characters; a shorter reply explains nothing
REQUEST_CHARS = 120


def earlier_fix(exchanges: Exchanges, query: Query, errors: Sequence[str]) -> Item | None:
    """`errors` are the keyed hashes of the error lines in the new tool results."""
    index = exchanges.index
    met = {card for error in errors for card in index.turns_with_error.get(error, {}).values()}
    if any(card.id in query.shown for card in met):  # the model has been told already
        return None
    usable = (card for card in met if card.id not in query.skip and exchanges.visible.may_quote(card))
    cards = sorted(usable, key=lambda card: (-card.time, card.id))[:TURNS_READ]
    exchanges.load([card.id for card in cards])
    turns = [turn for card in cards if (turn := exchanges.turn(card.id)) and len(turn.reply) >= LEAST_REPLY]
    # The newest that tells of a cause or a cure, since a later turn may only have run into it again.
    turn = max(turns, key=lambda each: (cues.has("repaired", cues.plain(each.reply[-2000:])), each.time), default=None)
    if turn is None:
        return None
    asked = [Quote(turn, "words", excerpt(turn.words, (), REQUEST_CHARS), "context")] if turn.words else []
    fix = Quote(turn, "reply", conclusion(turn.reply, query.chars // 3))
    return Item(turn, "reply", 0, (), "met the same error", (*asked, fix))
