import numpy as np
import pytest

from gateway.core.records import Embedding, Memory, Turn, TurnCard, View
from gateway.recall.keywords.index import Index
from gateway.recall.meaning.index import Sought, VectorIndex, pack
from gateway.recall.meaning.passages import Kind, passages_of
from gateway.recall.meaning.space import unit
from gateway.recall.query import searches
from gateway.recall.query.query import Query
from gateway.recall.retrieval import retrieve
from gateway.recall.text.terms import memory_terms, turn_terms

PERSONAL, IMPERSONAL = "Is satay safe for me?", "Describe satay."
ALLERGY = "I am allergic to peanuts."
FILLER = "The weather has been grey all week and the trains were late again. " * 6


class Store:
    def __init__(self):
        self.index, self.vectors, self.turns = Index(), VectorIndex(384), {}
        self.sought, other = unit(np.random.default_rng(3).normal(size=(2, 384)).astype(np.float32))
        self._across = unit(other - (other @ self.sought) * self.sought)

    def memory(self, id, content, **fields):
        memory = Memory(id=id, time=1, content=content, **fields)
        self.index.put_memories([(memory, memory_terms(memory))])

    def turn(self, id, words):
        self.turns[id] = turn = Turn(id=id, time=1, words=words, reply="Understood, I will keep that in mind.")
        self.index.put_turns([(TurnCard(id, 1, (id,), ""), turn_terms(turn))])

    def embed(self, id, cosine):
        """Give the row's first passage a vector at that cosine from every request, and return its kind."""
        passage = passages_of(self.index, id)[0]
        vector = cosine * self.sought + (1 - cosine**2) ** 0.5 * self._across
        row = Embedding(id=id, time=1, source=id, space="", passages=((passage.kind, passage.digest),))
        self.vectors.put([(row, pack(vector[np.newaxis]))])
        return passage.kind

    def ask(self, text=PERSONAL, **options):
        query = Query(text=text, now=2, view=View(), sought=Sought(self.sought, self.vectors), **options)
        return retrieve(self.index, query, searches.read(query), lambda ids: self.turns)


@pytest.fixture
def store():
    return Store()


def test_a_request_about_oneself_needs_less_and_a_near_miss_says_how_much(store):
    store.memory("m", ALLERGY)
    store.embed("m", 0.26)
    assert [item.reason for item in store.ask().items] == ["close in meaning (0.26)"]
    missed = store.ask(IMPERSONAL)
    assert not missed.items
    assert missed.passed_over[0].reason == "could be chance: close in meaning (0.26), where 0.28 is needed"


@pytest.mark.parametrize(("elsewhere", "found"), [({}, 0), ({"scope": "workspace", "workspace": "shop"}, 1)])
def test_more_memories_in_view_raise_the_gate(store, elsewhere, found):
    store.memory("m", ALLERGY)
    store.embed("m", 0.22)
    for number in range(300):
        store.memory(f"m{number}", f"Crate {number} holds coats", **elsewhere)
    assert len(store.ask().items) == found


def test_an_ordinary_message_needs_more_than_a_statement(store):
    store.turn("t1", "Which oil is best for frying peanuts?")
    store.turn("t2", ALLERGY)
    assert (store.embed("t1", 0.3), store.embed("t2", 0.3)) == (Kind.MESSAGE, Kind.STATEMENT)
    assert [item.record.id for item in store.ask().items] == ["t2"]


def test_a_statement_is_quoted_from_inside_a_long_message_unless_it_stands_already(store):
    store.turn("t", f"{FILLER}{ALLERGY} {FILLER}")
    store.embed("t", 0.3)
    assert ALLERGY in store.ask(chars=600).items[0].text
    assert not store.ask(skip={passages_of(store.index, "t")[0].standing.id}).items


def test_a_vector_of_words_that_have_changed_finds_nothing(store):
    store.turn("t", ALLERGY)
    store.embed("t", 0.9)
    store.turn("t", "I am allergic to penicillin.")
    assert not store.ask().items


def test_a_rule_needs_more_than_a_fact_and_its_miss_hides_no_hit(store):
    store.turn("rule", "Never push to main.")
    store.turn("fact", ALLERGY)
    store.embed("rule", 0.335)
    store.embed("fact", 0.327)
    result = store.ask(IMPERSONAL)
    assert [item.record.id for item in result.items] == ["fact"]
    assert result.passed_over[0].reason.endswith("where 0.34 is needed")
