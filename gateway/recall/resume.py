"""Where the person left off: a conversation's first request, and its last exchange."""

from collections.abc import Sequence
from heapq import nlargest
from typing import Literal

from gateway.core.records import TurnCard
from gateway.recall.excerpt import conclusion, excerpt
from gateway.recall.exchanges import Exchanges
from gateway.recall.hits import Hit, Item, Quote
from gateway.recall.query.query import Query
from gateway.recall.text import cues
from gateway.recall.text.content import content_words, rarity_of
from gateway.recall.text.intents import LIKELY, SURE, intents_of
from gateway.recall.text.marks import Mark

LONGEST_REQUEST = 200  # characters; a longer one brings its own task
LONGEST_HINT = 80  # of one that has no cue
OTHER_WORDS = 4  # content words beside a "go on"
NAMING = 2.0  # the rarity that a request must share with a conversation to name it
CONVERSATIONS_TRIED = 20


def asks_to_resume(words: str, hits: Sequence[Hit], *, is_first: bool, in_workspace: bool) -> bool:
    if len(words) > LONGEST_REQUEST:
        return False
    plain = cues.plain(words).strip()
    if cues.has("resume", plain):
        return True
    if not is_first:
        return False
    goes_on = cues.has("go_on", plain) and len(content_words(cues.remove("go_on", plain))) <= OTHER_WORDS
    has_subject = any(rarity_of(hit.words) >= 2 * NAMING for hit in hits)
    needed = SURE if rarity_of(content_words(words)) >= NAMING else LIKELY
    seems_to = not has_subject and len(words) <= LONGEST_HINT and intents_of(words).resume > needed
    return goes_on or seems_to or (in_workspace and cues.has("hello", plain))


def left_off(exchanges: Exchanges, query: Query, hits: Sequence[Hit]) -> list[Item]:
    """Return an item for the conversation that the hits name, or else the latest and one that ran beside it."""
    index = exchanges.index
    named = (hit.record for hit in hits[:1] if rarity_of(hit.words) >= NAMING)
    ends = [[card, *index.threads.walk(card, 1)][-1] for card in named if isinstance(card, TurnCard)]
    if not ends or _is_own(ends[0], query):
        others = (card for card in index.threads.last_turns() if not _is_own(card, query))
        ends = nlargest(
            CONVERSATIONS_TRIED, filter(query.view.sees_turn, others), key=lambda card: (card.time, card.id)
        )
    conversations = filter(None, (_work_in(exchanges, end) for end in ends))
    if (latest := next(conversations, None)) is None:
        return []
    items = _item(exchanges, latest, "the conversation to resume", query.chars // 2)
    if (other := next(conversations, None)) and other[-1].time > latest[0].time:
        items += _item(exchanges, other[-1:], "ran at the same time as the conversation to resume", query.chars // 6)
    return items


def first_request(exchanges: Exchanges, query: Query) -> list[Item]:
    """Return the request that this conversation began with, which a compaction may have lost."""
    own = [card for card in exchanges.index.threads.last_turns() if _is_own(card, query)]
    work = _work_in(exchanges, own[0]) if own else []
    if not work or work[0].id in query.skip:
        return []
    return _item(exchanges, work[:1], "this conversation's first request", query.chars // 3, last="words")


def _is_own(card: TurnCard, query: Query) -> bool:
    return bool(query.conversation) and card.conversation == query.conversation


def _work_in(exchanges: Exchanges, end: TurnCard) -> list[TurnCard]:
    """Return a conversation's turns in order, without its greetings and its own "where were we?"."""
    cards = [end, *exchanges.index.threads.walk(end, -1)][::-1]
    visible = filter(exchanges.visible.may_quote, cards)
    return [card for card in visible if Mark.RESUMES not in exchanges.index.marks_of(card)]


def _item(
    exchanges: Exchanges, cards: list[TurnCard], reason: str, chars: int, last: Literal["words", "reply"] = "reply"
) -> list[Item]:
    # A last "thanks" or "tomorrow" says nothing of the work, so the turn before it comes too.
    ends_bare = exchanges.index.columns.length[exchanges.index.slot_of[cards[-1].id] + 1] < 20
    chosen = dict.fromkeys([cards[0], *cards[-2 if ends_bare else -1 :]])
    turns = [turn for card in chosen if (turn := exchanges.turn(card.id))]
    if not turns:
        return []
    quotes = []
    for turn in turns:
        is_opening = turn is turns[0] and len(cards) > 2
        room = chars if last == "words" else chars // 4
        quotes.append(Quote(turn, "words", excerpt(turn.words, (), room if turn is turns[0] else room // 2), "context"))
        if last == "reply" and not is_opening:
            quotes.append(
                Quote(turn, "reply", conclusion(turn.reply, chars // 2 if turn is turns[-1] else room // 2), "answer")
            )
    quotes = [quote for quote in quotes if quote.text]
    return (
        [Item(turns[0], quotes[0].side, 0, (), reason, tuple(quotes))]
        if quotes and quotes[0].record is turns[0]
        else []
    )
