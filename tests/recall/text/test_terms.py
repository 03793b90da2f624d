import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from gateway.core.records import Turn
from gateway.recall.text.terms import content_terms, turn_terms


def blob(text):
    return turn_terms(Turn(id="t", time=0, words=text))


@pytest.mark.parametrize(
    ("stored", "asked"),
    [
        ("getUserName returns null for guests", "Why does get_user_name fail?"),
        ("The user_name column is case-sensitive", "Rename userName"),
        ("Rate limiting lives in src/auth/login.py", "Open login.py"),
        ("ERR_CONN_RESET means the VPN dropped", "Seeing ERR_CONN_RESET again"),
        ("We are pinned to v2.3.1", "Upgrade from 2.3.1"),
        ("Backups go to db7.corp.example", "Is db7.corp.example reachable?"),
        ("私の猫の名前はタマです", "猫の名前は何ですか"),
        ("배포는 금요일마다 합니다", "배포 언제 하나요?"),
        ("Пароль от роутера лежит в сейфе", "Где найти пароли роутеров?"),
        ("أنا أسكن في القاهرة", "كيف الطقس بالقاهرة؟"),
        ("I work from the Café Zürich", "Is cafe zurich open?"),
        ("ＰｏｓｔｇｒｅＳＱＬ is our database", "Tune postgresql"),
        ("我们用Redis做缓存", "redis挂了"),
        ("我对花生过敏", "花生酱能吃吗？"),
        ("我對花生過敏", "這個有花生嗎？"),
        ("ฉันแพ้ถั่วลิสง", "ถั่วลิสงกินได้ไหม"),
        ("Meine Katze heißt Minka", "Wie heißt meine Katze?"),
        ("I bought two bicycles", "Which bicycle did I buy?"),
    ],
)
def test_another_spelling_or_script_finds_it(library, stored, asked):
    library.memory("The office closes at six")
    wanted = library.memory(stored)
    assert library.ids(asked) == [wanted]


@pytest.mark.parametrize(
    ("stored", "asked"),
    [
        ("Ich habe eine Katze und sie ist nicht groß", "Ich habe eine Frage und sie ist nicht einfach"),
        ("Tengo una casa en la playa para el verano", "Escribe una función para ordenar la lista"),
        ("Я не люблю, когда это так", "Что это и когда так бывает?"),
        ("我的女儿是六岁了", "这个函数是怎么了？"),
        ("我們的這個貓沒有問過", "為什麼這個函數沒有結果？"),
        ("私は東京に住んでいます", "これは何をしていますか"),
        ("We are pinned to v2.3.1", "What changed in 1.3.2?"),
    ],
)
def test_common_words_of_any_language_find_nothing(library, stored, asked):
    library.memory(stored)
    assert library.ids(asked) == []


def test_content_terms_are_stemmed_and_rated():
    terms = content_terms("The cats are eating cilantro")
    assert terms.keys() == content_terms("cat ate CILANTRO").keys()
    assert terms["cilantro"] > terms["cat"] > 0


def test_chinese_content_terms_are_words():
    assert list(content_terms("我对花生过敏")) == ["花生", "过敏"]


def test_a_blob_holds_no_word_in_clear():
    assert b"pepper" not in blob("my cat is called pepper").lower()


def test_a_blob_is_the_same_in_another_process():
    code = (
        "from gateway.recall.text.terms import *; from gateway.core.records import Turn;"
        "print(turn_terms(Turn(id='t', time=0, words='I keep bees and hens')).hex())"
    )
    env = os.environ | {"PYTHONHASHSEED": "7"}
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=env, check=True)
    assert printed.stdout.strip() == blob("I keep bees and hens").hex()


def test_threads_agree():
    texts = [" ".join(f"running{'x' * n}ations{k}ing" for k in range(50)) for n in range(40)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(blob, texts)) == [blob(text) for text in texts]


@pytest.mark.parametrize(
    "noise",
    [
        "\ud83d \0",
        "a" * 200_000,
        "a-" * 50_000,
        "A" * 390,
        "字" * 20_000,
        "\u0301" * 9000,
        "' " * 9000,
        "9" * 5000,
        "²①٣",
    ],
    ids=range(9),
)
def test_odd_text_does_not_hide_the_words_beside_it(library, noise):
    plain = library.turn("I play the cello")
    noisy = library.turn(f"{noise}\nMy cat is called Pepper")
    assert library.ids("Pepper", explicit=True) == [noisy]
    assert plain in library.ids(f"{noise}\nWhere is my cello?")


@pytest.mark.parametrize(
    ("name", "other"), [("C++", "C#"), ("R", "C"), ("Will", "Dan"), ("Dan", "Ben"), ("May", "Will")]
)
def test_short_names_and_names_with_signs_are_found(library, name, other):
    wanted = library.memory(f"The notes on {name} are kept upstairs")
    library.memory(f"The notes on {other} will be kept downstairs, or may be")
    assert library.ids(name, explicit=True) == [wanted]
