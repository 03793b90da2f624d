"""How rare a word is in its language at large.

A store's own counts cannot say that: in a store of one memory, every word is as common as any other.
"""

import gzip
import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import msgspec
import regex

from gateway.recall.text.english import word_set
from gateway.recall.text.words import fold, stem

UNKNOWN = 3.6  # the lists end at one word in a million, which is 4; a word missing from them is no surer

# A few function words tell apart the languages that share a script. The first of each script is its default.
_MARKERS = {
    "LATIN": {
        "en": "the is are was what how my i you of and to in it do did a for this that with me on can an",
        "de": "der die das und ist ich nicht ein eine einen mein meine wie was wo mit mir für bitte danke",
        "es": "el la los las que qué es de un una mi cómo cuál dónde por para con y en se del gracias",
        "fr": "le la les est de des un une mon ma mes je que quel quelle et pour avec du ce où comment merci",
        "pt": "o os que é de um uma meu minha como qual onde para com não eu em da por você",
        "it": "il lo la gli che è di un una mio mia come qual dove per con non sono della questo",
        "nl": "de het een ik niet mijn hoe wat waar met van voor en is dit je",
        "sv": "och är jag inte ett en min mitt hur vad var för att det på",
        "pl": "jest nie się jak co mój moja mam na że czy gdzie jaki w z",
        "tr": "bir ve bu ne nedir nasıl benim için ile mi mı ben nerede",
        "id": "yang dan saya apa ini itu di dengan untuk tidak bagaimana siapa",
        "vi": "tôi là của và không gì có một này cho được",
    },
    "CYRILLIC": {"ru": "и что как это мой моя я не где", "uk": "і що як це мій моя я не де є"},
    "ARABIC": {"ar": "في من ما هو هل على", "fa": "است را که از من این چه"},
    "GREEK": {"el": ""},
    "HEBREW": {"he": ""},
    "DEVANAGARI": {"hi": ""},
    "BENGALI": {"bn": ""},
    "TAMIL": {"ta": ""},
}
_MARKER_SETS = {
    script: {language: word_set(words) for language, words in languages.items()}
    for script, languages in _MARKERS.items()
}
_KANA = regex.compile(r"[\p{Hiragana}\p{Katakana}]")
_HANGUL = regex.compile(r"\p{Hangul}")
_HAN = regex.compile(r"\p{Han}")
_UNSPACED_LANGUAGES = ("zh", "ja", "ko")
_LONGEST_ENTRY = 6


@cache
def rarities(language: str) -> dict[str, float]:
    """Return each term's rarity: 1 for one word in a thousand, 2 for one in ten thousand, and so on."""
    term_of = fold if language in _UNSPACED_LANGUAGES else stem
    frequencies: defaultdict[str, float] = defaultdict(float)
    for centibels, words in enumerate(word_list(language)):
        for word in words:
            frequencies[term_of(word)] += 10 ** (-centibels / 100)
    return {term: min(UNKNOWN, max(0.0, -math.log10(share) - 2)) for term, share in frequencies.items()}


def word_list(language: str) -> list[list[str]]:
    """Read wordfreq's lists of words, one for each centibel, without its slow import."""
    package = find_spec("wordfreq")
    assert package and package.origin
    packed = (Path(package.origin).parent / "data" / f"small_{language}.msgpack.gz").read_bytes()
    return list(msgspec.msgpack.decode(gzip.decompress(packed))[1:])  # after its header


def language_of(script: str, words: Sequence[str]) -> str | None:
    """The likeliest language of the lower-case `words`, among those written in `script`."""
    markers = _MARKER_SETS.get(script)
    return max(markers, key=lambda language: len(markers[language].intersection(words))) if markers else None


def unspaced_language_of(run: str, text: str) -> str | None:
    if _HANGUL.search(run):
        return "ko"
    if _KANA.search(run) or _HAN.search(run):
        return "ja" if _KANA.search(text) else "zh"
    return None


def cut(run: str, language: str) -> list[str]:
    """The likeliest way to read an unspaced run as dictionary words."""
    known = rarities(language)
    cost, start_of = [0.0], [0]
    for end in range(1, len(run) + 1):
        options = [(cost[end - 1] + known.get(run[end - 1], 6) + 2, end - 1)]
        for start in range(max(0, end - _LONGEST_ENTRY), end - 1):
            if (rarity := known.get(run[start:end])) is not None:
                options.append((cost[start] + rarity + 2, start))
        least, start = min(options)
        cost.append(least)
        start_of.append(start)
    words, end = [], len(run)
    while end:
        words.append(run[start_of[end] : end])
        end = start_of[end]
    return words[::-1]
