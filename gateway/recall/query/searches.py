"""Reads a request: what it asks for, in the person's own sentences and not in what they pasted."""

import re
from dataclasses import dataclass, replace

from gateway.recall.query.dates import Period, find_period
from gateway.recall.query.query import Query
from gateway.recall.text import cues
from gateway.recall.text.content import Word, content_words
from gateway.recall.text.cues import Stance
from gateway.recall.text.english import REQUEST_WORDS, word_set
from gateway.recall.text.words import stem

SHORT = 600  # characters; a request up to this long is read as a whole
EDGE = 3000  # characters read at each end of a longer one
EDGE_SENTENCES = 2
MOST_SEARCHES = 6
MOST_WORDS = 40
FOLLOW_UP_WORDS = 2
BORROWED_WORDS = 4
BORROWED = 0.7  # what is left of a borrowed word's rarity
VAGUE = 1.5
LIGHT = 0.6  # what is left of the rarity of a word that is not the subject, such as "suggest" or a date

_REQUEST_TERMS = frozenset(map(stem, REQUEST_WORDS)) | word_set("推荐 建议 介绍 解释 继续 例子 最近 写 这天 那天")

_CODE_MARK = re.compile(r"[=;{}\[\]<>|]|\w\(|^\s*(?:#|//|\*|\"\"\"|```)|^(?:\t|    )")


@dataclass(frozen=True, kw_only=True)
class Search:
    """One thing to search for."""

    words: tuple[Word, ...]
    stance: Stance
    period: Period | None = None
    borrowed: frozenset[Word] = frozenset()  # those of the words that come from the turn before
    is_vague: bool = False  # it has next to no subject
    is_question: bool = False
    of_assistant: bool = False  # it asks what the assistant said
    beside_paste: bool = False  # it may be part of a paste, and not the person's at all


def read(query: Query) -> list[Search]:
    text = query.text.strip()
    if len(text) > 2 * EDGE:
        text = f"{text[:EDGE]}\n{text[-EDGE:]}"
    if len(text) <= SHORT:
        searches = [_follow_up(_search(text, query), text, query)]
    elif query.explicit:
        searches = [_search(text, query)]
    else:
        searches = [replace(_search(sentence, query), beside_paste=True) for sentence in _own_sentences(text)]
    return [search for search in searches if search.words]


def gist(text: str) -> str:
    """Return what a request's vector is made from: all of a short one, and else the person's own sentences."""
    if len(text := text.strip()) <= SHORT:
        return text
    return " ".join(sorted(_own_sentences(f"{text[:EDGE]}\n{text[-EDGE:]}"), key=lambda each: not cues.asks(each))[:2])


def _terms_of(text: str) -> set[str]:
    return {word.term for word in content_words(text)}


def _terms_in_cue(cue: str, plain: str) -> set[str]:
    return _terms_of(" ".join(cues.find_all(cue, plain)))


def _own_sentences(text: str) -> list[str]:
    """Pick the person's own sentences from around a paste: those at its ends, and questions about the past."""
    sentences = cues.sentences(text)
    edges = [sentences[-1][-SHORT:], sentences[0][:SHORT]]
    inner = [*sentences[-EDGE_SENTENCES:-1], *sentences[1:EDGE_SENTENCES]]
    questions = [sentence for sentence in sentences if sentence.endswith(("?", "？"))][-20:]
    own = edges + [sentence[:SHORT] for sentence in inner if not _CODE_MARK.search(sentence)]
    own += [q for q in questions if len(q) < SHORT and cues.stance_of(cues.plain(q)) is Stance.RECALLING]
    return list(dict.fromkeys(own))[:MOST_SEARCHES]


def _search(text: str, query: Query) -> Search:
    plain = cues.plain(text)
    stance = max(map(cues.stance_of, cues.sentences(plain)), default=Stance.IMPERSONAL)
    period = find_period(text, query.now, query.utc_offset)
    is_question = cues.asks(text) or cues.has("fact_question", plain[:12])
    if stance is Stance.PERSONAL and is_question and period and not period.is_current:
        stance = Stance.RECALLING
    light = _REQUEST_TERMS | _terms_of(period.typed) if period else _REQUEST_TERMS
    no_subject = _terms_in_cue("greeting", plain) | (set() if period else _terms_in_cue("resume", plain))
    words = [word for word in content_words(text) if word.term not in no_subject]
    if stance is Stance.RECALLING:
        framing = _terms_in_cue("framing", plain)
        words = [word for word in words if word.term not in framing] or words
    subject = sum(word.rarity for word in words if word.term not in light)
    if not (subject or query.explicit or stance is Stance.RECALLING):
        words = []  # "great, continue"
    words = [word._replace(rarity=word.rarity * LIGHT) if word.term in light else word for word in words]
    if period and period.is_current and stance is not Stance.RECALLING and not query.explicit:
        period = None  # "I need this today" does not ask what was said today
    return Search(
        words=tuple(words if len(words) <= MOST_WORDS else _rarest(words, MOST_WORDS)),
        stance=stance,
        period=period,
        is_vague=subject < VAGUE,
        is_question=is_question,
        of_assistant=cues.has("to_assistant", plain),
    )


def _follow_up(search: Search, text: str, query: Query) -> Search:
    """A short question such as "and her birthday?" borrows its subject from the turn before."""
    is_short_question = search.is_question and 0 < len(search.words) <= FOLLOW_UP_WORDS
    if not (query.previous and is_short_question and cues.has("leans_back", cues.plain(text))):
        return search
    before = _search(query.previous[-SHORT:], query)
    own = {word.term for word in search.words}
    fresh = _rarest([word for word in before.words if word.term not in own], BORROWED_WORDS)
    borrowed = [word._replace(rarity=word.rarity * BORROWED) for word in fresh]
    stance = max(search.stance, before.stance)
    return replace(search, words=(*search.words, *borrowed), borrowed=frozenset(borrowed), stance=stance)


def _rarest(words: list[Word], count: int) -> list[Word]:
    return sorted(words, key=lambda word: -word.rarity)[:count]
