"""Chooses the standing statements that open a conversation."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from collections.abc import Set as AbstractSet
from dataclasses import replace
from functools import lru_cache
from heapq import merge
from itertools import chain, islice
from typing import NamedTuple

from gateway.core.records import TurnCard, View
from gateway.recall.amendments import amendments
from gateway.recall.excerpt import excerpt
from gateway.recall.exchanges import Exchanges
from gateway.recall.hits import Quote
from gateway.recall.keywords.index import Index, Standing
from gateway.recall.query.searches import Search
from gateway.recall.text.content import Word, content_words
from gateway.recall.text.marks import Mark
from gateway.recall.text.terms import digest_of

LINE_CHARS = 22  # that a line takes besides its quotes
AMENDMENT_CHARS = 200
RELATED = 1.3  # the rarity that a statement must share with the request to go first
MOST_RELATED = 12
MOST_TRIED = 80
BARE_REPLY_TERMS = 14


class StandingLine(NamedTuple):
    standing: Standing
    quotes: tuple[Quote, ...]  # the statement, and what amended it

    @property
    def chars(self) -> int:
        return sum(LINE_CHARS + len(quote.text) for quote in self.quotes)


def visible_statements(index: Index, view: View) -> Iterator[Standing]:
    """Yield those that the view sees: rules before preferences, sure ones before likely ones, the newest first."""
    anywhere = replace(view, all_turns=True)
    lists = (each for key, each in index.standing.items() if key is None or view.sees_workspace(key))
    for standing in merge(*lists, key=Standing.priority):
        if (anywhere if standing.statement.everywhere else view).sees_turn(standing.card) and index.is_live(
            standing.card
        ):
            yield standing


def choose_statements(
    exchanges: Exchanges, view: View, searches: Sequence[Search], skip: AbstractSet[str], chars: int
) -> list[StandingLine]:
    """Fill `chars` with statements, those related to the request first. `skip` holds ids of turns and statements."""
    if chars <= LINE_CHARS:
        return []
    index, lines = exchanges.index, list[StandingLine]()
    said: set[str] = set()
    words = [word for search in searches for word in search.words]
    for standing in chain(_related(exchanges, words), islice(visible_statements(index, view), MOST_TRIED)):
        card, statement = standing
        text = " ".join(statement.text.casefold().split())
        if card.id in skip or standing.id in skip:
            said.add(text)
        if text in said or len(statement.text) + LINE_CHARS > chars or statement.is_risky:
            continue
        said.add(text)
        quote = Quote(card, "words", statement.text)
        line = StandingLine(standing, (quote, *shortened(amendments(exchanges, [quote]))))
        if line.chars <= chars:  # a statement never goes without what amended it
            lines.append(line)
            chars -= line.chars
    # An amendment that stands by itself too is said once, after what it amends.
    quoted = [(quote.record.id, quote.text) for line in lines for quote in line.quotes[1:]]
    lines = [line for line in lines if not _is_among(line.standing, quoted)]
    return sorted(lines, key=lambda line: (line.standing.card.time, line.standing.statement.start))


def shortened(quotes: Iterable[Quote]) -> list[Quote]:
    """Keep only the person's side of amendments, and not much of it."""
    return [each._replace(text=excerpt(each.text, (), AMENDMENT_CHARS)) for each in quotes if each.side != "reply"]


def said_whole(index: Index, lines: Iterable[StandingLine]) -> set[str]:
    """Return the ids of the turns that hold little more than these lines quote."""
    slots = {quote.record.id: (index.slot_of[quote.record.id], quote.text) for line in lines for quote in line.quotes}
    columns = index.columns
    return {
        id
        for id, (slot, text) in slots.items()
        if columns.digest[slot] == digest_of(text) and columns.length[slot + 1] <= BARE_REPLY_TERMS
    }


def find(index: Index, id: str) -> Standing | None:
    card = index.records[index.slot_of.get(id.partition(".")[0], 0)]
    return (
        next((each for each in index.standing_in(card) if each.id == id), None) if isinstance(card, TurnCard) else None
    )


def chars_of(index: Index, ids: Iterable[str]) -> int:
    """Return the room that the statements among these ids have taken."""
    return sum(LINE_CHARS + len(each.statement.text) for id in ids if "." in id and (each := find(index, id)))


def _is_among(standing: Standing, quoted: Iterable[tuple[str, str]]) -> bool:
    return any(id == standing.card.id and standing.statement.text in text for id, text in quoted)


def _related(exchanges: Exchanges, words: Sequence[Word]) -> list[Standing]:
    index = exchanges.index
    found = exchanges.visible.filter(index.holders(words))
    found = found.only(index.columns.marks.take(found.slots) & Mark.STANDS.value != 0)
    found = found.only(found.slots & 1 == 0)  # the person's side
    shared: defaultdict[int, float] = defaultdict(float)
    for word, slots in zip(words, found.by_term(), strict=True):
        for slot in slots.tolist():
            shared[slot] += word.rarity
    best = sorted(shared, key=lambda slot: (-shared[slot], -index.columns.time.item(slot)))[: 2 * MOST_RELATED]
    cards = map(index.records.card, best)
    wanted = {word.term: word.rarity for word in words}
    scores = {
        standing: sum(wanted.get(term, 0) for term in _terms(standing.statement.text))
        for card in filter(exchanges.visible.may_quote, cards)
        for standing in index.standing_in(card)
    }
    related = [standing for standing, score in scores.items() if score >= RELATED]
    return sorted(related, key=lambda standing: (-scores[standing], standing.priority()))[:MOST_RELATED]


@lru_cache(maxsize=1024)
def _terms(statement: str) -> list[str]:
    return [word.term for word in content_words(statement)]
