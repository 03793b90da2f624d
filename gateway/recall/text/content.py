"""A text's content words, each with its rarity and the index keys that find it."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

import regex

from gateway.recall.text.english import word_set
from gateway.recall.text.rarity import UNKNOWN, cut, language_of, rarities, unspaced_language_of
from gateway.recall.text.words import Form, Token, chunks, key_of, pairs, script_of, tokens

FUNCTION_WORD = 1.0  # in a language with no stop list here, anything commoner is taken for one
PART_SHARE = 0.5  # the parts of `getUserName` say less than the same words would in a sentence
SHORT_NAME = 2.2
UNLISTED_PIECE = 1.4

_NAMES = word_set("Ben Dan Del Di Mia Min Per Van")  # small words of some language, which they must not suggest
_CHINESE_STOP_WORDS = word_set("""
    的 了 是 在 我 你 您 他 她 它 们 吗 呢 吧 啊 呀 哦 嗯 么 和 与 或 也 都 就 还 又 很 太 不
    没 有 这 那 哪 个 些 把 被 给 对 从 到 为 过 着 得 地 要 会 能 想 请 帮 一 之 而 但 让 来
    去 上 下 里 中 好 再 谁 几 啥 用 做 说 时 我们 你们 他们 她们 咱们 自己 什么 怎么 怎样 怎么样
    如何 为什么 哪里 哪儿 哪个 哪些 多少 这个 那个 这些 那些 这样 那样 这么 那么 一个 一些 一下 可以 应该
    需要 没有 不是 是不是 是否 有没有 还是 或者 但是 因为 所以 如果 已经 曾经 曾 之前 时候 关于 请问 谢谢
    你好 好的 就是 还有 现在 一次 记得
    們 嗎 麼 與 還 沒 這 個 給 對 從 為 過 著 會 請 幫 讓 來 裡 誰 幾 說 時 什 甚
""")
_CHINESE_QUANTITY = regex.compile(r"[一两几这那哪每][个部本种件条张位份首道篇段家只款项]|很多|许多|有些|有点")
_OPENS_QUESTION = regex.compile(
    r"\b(?:Will|May) (?=(?:I|you|he|she|it|we|they|the|this|that|there|my|our|an?|do|be)\b)"
)
_HIRAGANA_ENDING = regex.compile(r"\p{Hiragana}{1,2}")


class Word(NamedTuple):
    term: str
    typed: str
    rarity: float
    keys: tuple[int, ...]  # a message holds the word when it holds all of these
    form: Form


def rarity_of(words: Iterable[Word]) -> float:
    return sum(word.rarity for word in words)


def content_words(text: str) -> list[Word]:
    """Return the words that carry meaning, in order of appearance, each once."""
    found: dict[str, Word] = {}
    for pieces in chunks(text):
        context = " ".join(pieces)
        if _OPENS_QUESTION.search(context):  # "Will it rain?" is about nobody called Will
            pieces = _OPENS_QUESTION.sub("", context).split()
        lowered = [bare.lower() for piece in context.split() if (bare := piece.strip("¿¡?!.,")) not in _NAMES]
        languages: dict[str, str | None] = {}
        for token in (token for piece in dict.fromkeys(pieces) for token in _tokens(piece)):
            if token.form is Form.RUN:
                words = tuple(_run_words(token.term, unspaced_language_of(token.term, context[:200])))
            else:
                script = script_of(token.term)
                if script not in languages:
                    languages[script] = language_of(script, lowered)
                words = _spaced_word(token, languages[script])
            for word in words:
                found.setdefault(word.term, word)
    return list(found.values())


def _tokens(chunk: str) -> tuple[Token, ...]:
    return _short_tokens(chunk) if len(chunk) <= 24 else tuple(tokens(chunk))


@lru_cache(maxsize=4096)
def _short_tokens(chunk: str) -> tuple[Token, ...]:
    return tuple(tokens(chunk))


@lru_cache(maxsize=4096)
def _spaced_word(token: Token, language: str | None) -> tuple[Word, ...]:
    term, typed, form = token
    if term != term.lower() or term[-1] in "+#":  # a name that the lists would take for a common word
        rarity = SHORT_NAME
    elif term.isdigit():
        rarity = min(UNKNOWN, 0.5 * len(term))  # the lists do not tell one number from another
    elif language is None:
        rarity = min(2.0, len(term) / 3)  # with no list, length is the best guess
    else:
        rarity = rarities(language).get(term, UNKNOWN)
        if language != "en":
            if rarity < FUNCTION_WORD:
                return ()
            if term.isascii():  # English turns up in every language, and the guess may be wrong
                rarity = min(rarity, rarities("en").get(term, UNKNOWN))
    rarity = max(rarity, 0.3) * (PART_SHARE if form is Form.PART else 1)
    return (Word(term, typed, rarity, (key_of(term),), form),)


def _run_words(run: str, language: str | None) -> Iterator[Word]:
    if language is None:  # no dictionary: overlapping pieces stand in for words
        for piece in (run[at : at + 4] for at in range(0, max(1, len(run) - 2), 2)):
            yield _run_word(piece, UNLISTED_PIECE)
        return
    for word in cut(run, language):
        rarity = rarities(language).get(word, UNKNOWN - 1)
        if language == "zh":
            is_content = word not in _CHINESE_STOP_WORDS and not _CHINESE_QUANTITY.fullmatch(word)
        else:
            is_content = rarity >= FUNCTION_WORD and not _HIRAGANA_ENDING.fullmatch(word)
        if is_content:
            yield _run_word(word, max(rarity, 0.3))


def _run_word(word: str, rarity: float) -> Word:
    return Word(word, word, rarity, tuple(map(key_of, pairs(word) or [word])), Form.RUN)
