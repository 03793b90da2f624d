from datetime import UTC, datetime

import pytest

from gateway.core.lifetimes import DAY
from gateway.core.records import Memory, Turn, TurnCard, View
from gateway.recall.keywords.index import Index
from gateway.recall.query import searches
from gateway.recall.query.query import Query
from gateway.recall.retrieval import retrieve
from gateway.recall.text.terms import memory_terms, turn_terms


def card(turn):
    links = {"conversation": turn.conversation, "parent": turn.parent, "provenance": turn.provenance}
    return TurnCard(turn.id, turn.time, turn.sessions, turn.workspace, **links)


class Library:
    """An index with its turns beside it, as the store would keep them."""

    now = datetime(2025, 3, 12, 15, tzinfo=UTC).timestamp()  # a Wednesday

    def __init__(self):
        self.index = Index()
        self.turns = {}
        self.loads = []
        self.count = 0

    def turn(self, words, reply="", *, days_ago=100, **fields):
        self.count += 1
        defaults = {"id": f"t{self.count}", "sessions": (f"s{self.count}",)}
        turn = Turn(time=self.now - days_ago * DAY + self.count, words=words, reply=reply, **defaults | fields)
        self.put_turns([turn])
        return turn.id

    def put_turns(self, turns):
        self.turns |= {turn.id: turn for turn in turns}
        self.index.put_turns((card(t), turn_terms(t)) for t in turns)

    def memory(self, content, *, days_ago=100, **fields):
        self.count += 1
        memory = Memory(time=self.now - days_ago * DAY, content=content, **{"id": f"m{self.count}"} | fields)
        self.index.put_memories([(memory, memory_terms(memory))])
        return memory.id

    def pick(self, text, **fields):
        query = Query(text=text, **{"now": self.now, "view": View()} | fields)
        return retrieve(self.index, query, searches.read(query), self._load)

    def ids(self, text, **fields):
        return [item.record.id for item in self.pick(text, **fields).items]

    def texts(self, text, **fields):
        return [item.text for item in self.pick(text, **fields).items]

    def quoted(self, text, **fields):
        return [quote.text for item in self.pick(text, **fields).items for quote in item.quotes]

    def _load(self, ids):
        self.loads.append(ids)
        return {id: self.turns[id] for id in ids if id in self.turns}


@pytest.fixture
def new_library():
    return Library


@pytest.fixture
def library():
    return Library()
