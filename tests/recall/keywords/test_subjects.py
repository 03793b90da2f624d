"""What is kept about a subject never hides what the index has gained or lost since."""

import random

from gateway.core.records import Turn
from gateway.recall.keywords import latest

QUESTION = "When does the Larkspur backup run?"


def test_each_later_change_is_found_by_the_next_request(library):
    def quoted():
        [first, *_] = library.pick(QUESTION, skip=skipped).items
        return [quote.text for quote in first.quotes if quote.role == "amendment"]

    skipped = set()  # so that the later ones can come only as amendments
    library.turn("The Larkspur backup runs on Monday.", days_ago=50)
    assert quoted() == []
    library.turn("I have a red kayak now.", days_ago=40)
    assert quoted() == []

    memory = library.memory(saved := "The Larkspur backup runs on Thursday.", days_ago=30)
    skipped.add(memory)
    assert quoted() == [saved]
    library.index.remove(memory)
    assert quoted() == []

    turn = library.turn(said := "Actually, we moved the Larkspur backup to Friday.", days_ago=20)
    skipped.add(turn)
    assert quoted() == [said]
    library.index.remove(turn)
    assert quoted() == []


def test_a_change_is_found_however_much_was_added_after_it(library, monkeypatch):
    monkeypatch.setattr(latest, "MOST_POSTINGS", 12)
    library.turn("The Larkspur backup runs on Monday.", days_ago=50)
    skipped, days_ago = set(), 40
    for day, others in (("Friday", 0), ("Sunday", 5)):
        library.pick(QUESTION, skip=skipped)
        skipped.add(
            library.turn(said := f"We moved the Larkspur backup to {day}.", days_ago=(days_ago := days_ago - 1))
        )
        for number in range(others):
            library.turn(f"Water plant {number}.", days_ago=days_ago)
        assert library.quoted(QUESTION, skip=skipped)[-1] == said


def test_a_change_is_found_among_many_that_were_added_at_once(library, monkeypatch):
    monkeypatch.setattr(latest, "MOST_POSTINGS", 100)
    library.turn("The Larkspur backup runs on Monday.", days_ago=50)
    library.pick(QUESTION)
    texts = [said := "We moved the Larkspur backup to Friday.", " ".join(map(str, range(latest.MOST_POSTINGS)))]
    library.put_turns([Turn(id=f"new{at}", time=library.now, words=text) for at, text in enumerate(texts)])
    assert library.quoted(QUESTION, skip={"new0"})[-1] == said


def test_weaker_guesses_after_a_change_do_not_push_it_out(library):
    library.turn("The Larkspur backup runs on Monday.", days_ago=50)
    later = [
        said := "We moved the Larkspur backup to Friday, with compression.",
        "Switched the compression of the holiday photos to lossless",
        "Changed the lossless audio player",
    ]
    skipped = {library.turn(words, days_ago=40 - at) for at, words in enumerate(later)}
    assert library.quoted(QUESTION, skip=skipped)[1:] == [said, later[-1]]


def test_an_index_that_was_asked_all_along_answers_as_a_new_one_does(library, new_library):
    rng, things = random.Random(3), ["Larkspur backup", "Larkspur report", "payroll backup", "kayak lesson"]
    forms = ["The {} runs on {}.", "We moved the {} to {}.", "Is the {} on {}?", "make the {} {}"]
    amended = 0
    for days_ago in range(90, 30, -1):
        words = rng.choice(forms).format(rng.choice(things), rng.choice(["Monday", "Friday", "the 12th"]))
        library.turn(words, rng.choice(["OK.", "The backup is set.", "A long reply. " * 90]), days_ago=days_ago)
        (fresh := new_library()).put_turns(list(library.turns.values()))
        picked = library.pick(QUESTION)
        assert picked == fresh.pick(QUESTION)
        amended += any("amended by" in item.reason for item in picked.items)
    assert amended > 30
