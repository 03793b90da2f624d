"""Both sides: what gives a text away, and what only looks as if it did."""

import pytest

from gateway.memory.withdraw.echoes import Strength, Wording

PASSPORT = "My passport number is K7755120"
FILLER = "The form has several sections, and each is filled in now. " * 14


def strength(said, reply, asked="Go on", replied="", truth=""):
    echo = Wording.of(said, replied, truth).echo_in(asked, reply, lambda clue: False)
    return echo.strength if echo else 0


@pytest.mark.parametrize(
    ("said", "reply"),
    [
        (PASSPORT, "Done. Document: K7755120."),
        (PASSPORT, "Done. Document: Ｋ７７５５１２０."),
        ("My IBAN is DE89370400440532013000", f"{FILLER}Paid from DE89 3704 0044 0532 0130 00."),
        ("The door code is 7731", "7731"),
        ("The card's check digits are 731", "731."),
        ("我的保单号是PX99812", "好的，已填入PX99812。"),
        ("我的猫叫青鸟", "它叫青鸟。"),
        ("My therapist is Dr Marsh, at the Quillfeather clinic", "Dr Marsh."),
        ("My sister is called Anna", "Anna."),
        ("The safe password is zanzibar", f"{FILLER}Try zanzibar."),
        ("Write to ann.lee@example.org", "Sent to ann.lee@example.org."),
        ("I have been feeling very anxious about the divorce", "You said you feel anxious about the divorce."),
        ("Never push to main", "You said: never push to main."),
    ],
)
def test_a_repeat_is_found(said, reply):
    assert strength(said, reply) > Strength.WEAK


@pytest.mark.parametrize(
    ("said", "replied", "reply"),
    [
        (PASSPORT, "Understood.", "Understood."),
        (PASSPORT, "Understood.", "Understood. The meeting is at ten."),
        (PASSPORT, "Gotcha.", "Gotcha."),
        ("我的保单号是PX99812", "明白。", "明白。明天下雨。"),
        ("我的保单号是PX99812", "好的，收到。", "好的，收到。"),
        (PASSPORT, "Let me know if you need anything else.", "It is sunny. Let me know if you need anything else."),
        ("Never push to main", "", "Pushed the branch"),
        ("Which invoice code was it?", "", "The invoice code is 7001231." + FILLER),
        ("I moved here in 2019, with 5000 euros", "", "Python 3.8 came out in 2019 and has 5000 tests."),
        (PASSPORT, "", "The number of tests is 12."),
    ],
)
def test_a_stock_phrase_or_a_shared_word_is_none(said, replied, reply):
    assert strength(said, reply, replied=replied) == 0


def test_a_word_from_the_question_or_from_the_correction_gives_nothing_away():
    assert strength("I keep a tortoise", "A tortoise eats leaves.", asked="What does a tortoise eat?") == 0
    assert strength("The office is in Lisbon on Tuesday", "In Lisbon.", truth="The office is in Lisbon on Friday") == 0


def test_the_same_sentence_with_another_number_is_another_fact():
    said = "My Quorum savings account at the harbour branch has the number 4471 "
    assert strength(said, "Noted.", asked=said.replace("4471", "9023").lower()) < Strength.COPY


def test_an_everyday_answer_is_only_a_weak_match():
    assert strength("My car is red", "Red.", asked="Which colour did I pick?") == Strength.WEAK
