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
