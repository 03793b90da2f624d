"""What a plain task recalls, once the archive holds much else."""

import random

from gateway.core.records import Turn


def crowd(library, turns):
    rng = random.Random(1)
    texts = (" ".join(str(rng.randrange(10**6)) for _ in range(40)) for _ in range(turns))
    library.put_turns([Turn(id=f"other{at}", time=at, words=text, reply=text) for at, text in enumerate(texts)])


def test_two_words_of_a_short_statement_recall_it(library):
    crowd(library, 500)
    told = library.turn("the science fair is on 12 March", "Noted.")
    assert library.ids("make a flyer that invites judges to the science fair") == [told]
    assert library.ids("make a flyer that invites judges to the book fair") == []


def test_one_word_in_a_long_reply_does_not_recall_a_decision(library):
    crowd(library, 10)
    options = (
        "There are two options. Oak is warm, but it stains and needs oil. Laminate is cheaper and needs no care at all."
    )
    asked = library.turn("Which worktop should we buy?", f"{options} Both last for years.", sessions=("s",))
    library.turn("the second one", "Laminate it is.", sessions=("s",))
    assert library.ids("get grass stains out of shorts") == []
    assert library.ids("write a note on cleaning the worktop") == [asked]
