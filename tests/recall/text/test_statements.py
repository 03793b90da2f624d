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
