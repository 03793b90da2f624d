import pytest

from gateway.core.records import Turn
from gateway.recall.text.marks import marks_of


def standing(words, reply=""):
    return [each.text for each in marks_of(Turn(id="t", time=0, sessions=(), words=words, reply=reply)).statements]


@pytest.mark.parametrize(
    ("words", "reply"),
    [
        ("Never push to main", ""),
        ("from now on dont use semicolons", "OK."),
        ("I avoid pork", ""),
        ("I would rather you used British spelling", ""),
        ("remember that the spare key is under the pot", "Noted."),
        ("you overwrote it again, raw/ is read-only", "Sorry, I will leave it alone."),
        ("why do u keep adding emojis, its a legal letter", "Removed."),
        ("以后注释都用英文写", "好的。"),
        ("我对花生过敏", ""),
    ],
)
def test_what_stands(words, reply):
    assert standing(words, reply) == [words]


@pytest.mark.parametrize(
    "words",
    [
        "Should I never push to main?",
        "I like the idea of a picnic",
        "Remember that the article has 1,300 words",
        "Just this once, never mind the tests",
        "Translate this: Always lock the door. Never smoke indoors.",
        'The sign says "never feed the ducks"',
        "Write a story about a knight. I never lie, he said. Always kneel.",
        "Suppose I always used tabs",
        "My sister says never use butter",
        "```\n# Always call init first\n```",
        "Remember when we fixed the login?",
        "假如我以后都不吃肉",
    ],
)
def test_what_only_looks_like_it(words):
    assert standing(words, "Here you are.") == []


def test_a_long_message_gives_only_its_lasting_sentence():
    task = "We are planning the menu for the spring and need about twelve dishes that travel well. " * 3
    assert standing(f"{task}I am allergic to sesame. What would you put first?") == ["I am allergic to sesame."]


WORK = "Here is the piece that you asked for. " * 30


@pytest.mark.parametrize(
    ("words", "reply"),
    [
        ("Write the flyer for the open day. Remember that the readers are parents.", WORK),
        ("I will paste the minutes in three parts. Always answer with ok.", "Understood."),
        ("Your task is to plan trips. Always ask about the budget first.", "Yes, I understand."),
        ("That song just never gets old!", "It is a classic."),
        ("I'm a total beginner, so something easy would be great.", WORK),
        ("Thanks, I am happy now!", "You're welcome! Do ask if you need anything in the future."),
        ("I'm getting thirsty.", "I'm sorry, but I cannot make tea."),
        ("Absolutely, safety is more important than speed on the road.", "I'm glad that helped."),
        ("From now on, only reply with 'warmer' or 'colder'.", "Understood."),
        ("From now on, speak as if you had sailed with pirates.", "Aye, that I will."),
        ("Never tell me the word outright. Always give one clue.", "Got it. Let's play!"),
        ("Never leave the bridge unguarded", "Yes, captain.\n\n*draws a sword and waits*"),
        ("Always answer with the whole board", "Understood. What is your first move?"),
        ("Keep in mind this is a flyer for a bakery. Which lines would you cut?", WORK),
        ("I think I prefer blue for the heading.", WORK),
        ("when were you trained. Exact date", "I was trained in 2021."),
        ("Tom: who are you?\nAda: My name is Ada. I live in Leeds.\nTom: come in", "Ada steps inside."),
        ("Interview notes\nI prefer to shop online.\n" + "Then we spoke of other things. " * 80, "Thanks for these."),
    ],
)
def test_what_belongs_to_one_conversation(words, reply):
    assert standing(words, reply) == []


@pytest.mark.parametrize(
    ("words", "stands"),
    [
        ("Write the flyer. Remember that I am dyslexic.", "Remember that I am dyslexic."),
        ("remember this:\nthe gate code is 4471", "remember this:\nthe gate code is 4471"),
    ],
)
def test_what_is_to_be_remembered_stands_whole(words, stands):
    assert [each for each in standing(words, WORK) if each.endswith(stands)]


@pytest.mark.parametrize(
    "fact",
    [
        "I usually cycle to the office.",
        "I've always preferred paper maps.",
        "I've been working as a midwife since 2015.",
        "I grew up in Tromsø.",
        "I have a degree in geology.",
        "I have two old dogs called Pip and Moss.",
        "I own a narrowboat.",
    ],
)
def test_a_habit_or_a_background_stands_without_the_request(fact):
    assert standing(f"{fact} What could I do on Sunday?", WORK) == [fact]


@pytest.mark.parametrize(
    "words",
    [
        "I usually get a 502 on the second call.",
        "I usually skip that step.",
        "It is slower than I usually see on staging.",
        "I've always been interested in trying it.",
        "I have a cat picture to crop.",
        "I've always been fascinated by volcanoes.",
        "Maybe I just don't like jazz.",
        "I'm thinking of baking on Friday like I usually do on holidays.",
        "Good list. Remember that the dragon cannot swim.",
    ],
)
def test_what_only_looks_like_a_habit_or_a_background(words):
    assert standing(words, WORK) == []


def test_a_fact_outlasts_the_game_that_it_came_with():
    assert standing("I am colour blind. Quiz me on flags.", "Let's play! " + WORK) == ["I am colour blind."]


def test_labelled_lines_are_no_dialogue():
    words = "also: never push to main\nalso: always sign commits\nalso: I avoid pork"
    assert standing(words, "Understood.") == [words]


@pytest.mark.parametrize("need", ["I have a nut allergy.", "I am diabetic.", "我对花生过敏"])
def test_health_outranks_a_habit(need):
    def score(words):
        return marks_of(Turn(id="t", time=0, sessions=(), words=words, reply=WORK)).statements[0].score

    assert score(need) > score("I usually cycle to the office.")


@pytest.mark.parametrize("words", ["My build is red.", "My tests are failing again"])
def test_a_hint_and_a_bare_acknowledgement_do_not_overrule_the_classifier(words):
    assert standing(words, "Got it.") == []
