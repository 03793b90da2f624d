"""What is kept about a subject never hides what the index has gained or lost since."""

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
