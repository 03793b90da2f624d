import random
from dataclasses import replace

import numpy as np

from gateway.core.records import Turn
from gateway.recall.keywords import postings, slots
from gateway.recall.text.terms import Message, digest_of
from gateway.recall.text.words import key_of

WORDS = [
    "cello",
    "garden",
    "tulip",
    "kayak",
    "ledger",
    "violet",
    "harbour",
    "pepper",
    "walnut",
    "comet",
    "花生",
]
QUESTIONS = [f"Which {first} did I {second}?" for first in WORDS[:4] for second in WORDS[4:]]


def random_turns(rng, count):
    def text():
        return " ".join(rng.choices(WORDS, k=rng.randint(0, 5))) + rng.choice(["", "?"])

    return [
        Turn(id=f"t{n}", time=rng.randrange(20), sessions=(rng.choice("abc"),), words=text(), reply=text())
        for n in range(count)
    ]


def test_results_do_not_depend_on_how_the_rows_arrived(new_library, monkeypatch):
    monkeypatch.setattr(postings, "LARGEST_MERGE", 200)
    rng = random.Random(1)
    turns = random_turns(rng, 150)
    bulk, gradual = new_library(), new_library()
    bulk.put_turns(turns)
    for turn, other in zip(rng.sample(turns, len(turns)), random_turns(rng, 150), strict=True):
        gradual.put_turns([replace(other, id=turn.id), replace(other, id="passing")])
        gradual.put_turns([replace(other, id=turn.id), turn])
        gradual.index.remove("passing")
    expected = [bulk.pick(question) for question in QUESTIONS]
    assert all(picked.items for picked in expected)
    assert [gradual.pick(question) for question in QUESTIONS] == expected


def test_the_same_id_replaces(library):
    library.memory("I play the cello", id="m")
    library.memory("I play the oboe", id="m")
    assert library.texts("cello") == []
    assert library.texts("oboe") == ["I play the oboe"]


def test_a_removed_row_is_not_found(library):
    turn = library.turn("I play the cello")
    library.index.remove(turn)
    library.index.remove("unknown")
    assert library.ids("cello", explicit=True) == []
    assert library.index.turns_sharing("cello", 0.5) == []


def test_an_empty_index_finds_nothing(library):
    assert library.ids("What did I say about my cello yesterday?") == []
    assert library.index.turns_sharing("cello", 0.5) == []


def test_turns_sharing_counts_both_sides_once(library):
    both_sides = library.turn("What is my cat called?", "Pepper.")
    repeated = library.turn("A cat", "A cat")
    library.memory("My cat is called Pepper")
    assert library.index.turns_sharing("My cat is called Pepper", 1) == [both_sides]
    assert library.index.turns_sharing("My cat is called Pepper", 0.6) == [both_sides]
    assert library.index.turns_sharing("My cat is called Pepper", 0.2) == [both_sides, repeated]
    assert library.index.turns_sharing("it is", 0.2) == []


def test_postings_are_found_across_runs_and_groups():
    rng, found, holders = random.Random(2), postings.Postings(), {key: [] for key in (0, 7, 2**31, 2**32 - 1)}
    start, partitions = 2, np.ones(20_000, np.int32)
    for size in (9000, 5, 1, 5000, 300):
        messages = []
        for slot in range(start, start + size):
            tallies = {key: rng.randrange(1, 16) for key in rng.sample(list(holders), rng.randrange(3))}
            messages.append(Message(1, 1, 0, np.array(list(tallies), "<u4").tobytes(), bytes(tallies.values())))
            for key, tally in tallies.items():
                holders[key].append((slot, tally))
        found.add(postings.Run.of(messages), start, partitions)
        start += size
        for newest in (None, 3, 2000):
            got = found.find([*holders, 8], newest)
            pairs = list(zip(got.slots.tolist(), got.tallies.tolist(), strict=True))
            assert [pairs[span] for span in got.spans] == [*(each[-(newest or 0) :] for each in holders.values()), []]


def test_ids_with_one_hash_are_told_apart_however_they_were_added(library, monkeypatch):
    monkeypatch.setattr(slots, "MANY", 2)
    assert key_of("plumless") == key_of("buckeroo")
    rng, said = random.Random(4), {}
    for _ in range(60):
        new = {id: rng.choice(WORDS) for id in rng.sample(["plumless", "buckeroo", "t1", "t2"], rng.randint(1, 3))}
        library.put_turns([Turn(id=id, time=1, words=word) for id, word in new.items()])
        said |= new
        library.index.remove(gone := rng.choice(list(said)))
        del said[gone]
        assert (sorted(library.index.slot_of), gone in library.index.slot_of) == (sorted(said), False)
        assert all(library.index.columns.digest[library.index.slot_of[id]] == digest_of(said[id]) for id in said)
