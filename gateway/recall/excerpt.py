"""Cuts from a long text the passage that holds most of the matched words."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from gateway.recall.text import cues
from gateway.recall.text.content import Word
from gateway.recall.text.english import OTHER_FORMS
from gateway.recall.text.words import Form, fold

MOST_SIGHTINGS = 8  # of one word
FOLDED = 100_000  # characters searched again without accents, which is slow
CONCLUDING_CHARS = 3000  # at the end of a reply
LEAD_IN = 0.3  # of the room, at most, before the first match

_SENTENCE_START = re.compile(r"[.!?]\s+|[。！？\n]\s*")


def excerpt(text: str, words: Sequence[Word], room: int) -> str:
    """At most `room` characters, with "…" where the text goes on."""
    text = text.strip()
    if len(text) <= room:
        return text
    if room < 3:
        return text[:room]
    room -= 2
    lead_in = int(room * LEAD_IN)
    first = _densest(_sightings(text, words), room - lead_in - 20)
    start = _opening(text, max(0, min(first - lead_in, len(text) - room)), first)
    end = start + room
    if end < len(text) and (space := text.rfind(" ", end - min(30, room // 4), end + 1)) > first:
        end = space
    return "…" * (start > 0) + text[start:end].strip() + "…" * (end < len(text))


def conclusion(reply: str, room: int) -> str:
    """Shorten a reply to its first sentence and where it comes down: its recommendation, or else its end."""
    reply = reply.strip()
    if len(reply) <= room or room < 60:
        return excerpt(reply, (), room)
    offset = max(0, len(reply) - CONCLUDING_CHARS)
    spans = [(offset + start, offset + end) for start, end in cues.sentence_spans(reply[offset:])]
    while len(spans) > 1 and cues.has("sign_off", cues.plain(reply[slice(*spans[-1])]).strip()):
        spans.pop()
    end = spans[-1][1]
    advice = [start for start, stop in spans if cues.has("concludes", cues.plain(reply[start:stop]))]
    fitting = (start for start, _ in spans if end - start <= room * 3 // 4)
    start = advice[-1] if advice else next(fitting, spans[-1][0])
    tail = excerpt(reply[start:end], (), room * 3 // 4 if start else room)
    head = excerpt(reply[:start], (), room - len(tail) - 1) if start else ""
    return f"{head} {tail}".strip()


def _opening(text: str, earliest: int, latest: int) -> int:
    """The first start of a sentence in the range, or else of a word."""
    if earliest == 0:
        return 0
    if sentence := _SENTENCE_START.search(text, earliest, latest):
        return sentence.end()
    return max(earliest, text.find(" ", earliest, latest) + 1)


def _densest(sightings: list[tuple[int, Word]], width: int) -> int:
    """Where the stretch with the most rarity starts."""
    best, best_at = 0.0, 0
    for number, (start, _) in enumerate(sightings):
        inside = {}
        for at, word in sightings[number:]:
            if at > start + max(0, width):
                break
            inside[word.term] = word.rarity
        if (rarity := sum(inside.values())) > best + 1e-9:
            best, best_at = rarity, start
    return best_at


def _sightings(text: str, words: Sequence[Word]) -> list[tuple[int, Word]]:
    # Searching for spellings is far quicker than analysing the text again. "İ" alone grows in lower case.
    lowered, folded = text.replace("İ", "i").lower(), None
    found = []
    for word in words:
        places = _places(lowered, word)
        if not places and not text.isascii():
            folded = folded or "".join(map(_plain_character, lowered[:FOLDED]))
            places = _places(folded, word)
        found += [(at, word) for at in places]
    return sorted(found, key=lambda sighting: sighting[0])


def _spellings(word: Word) -> list[str]:
    """Beginnings to look for, the likeliest first. "city" and "cities" both stem to "citi"."""
    root = word.term[:-1] if len(word.term) > 3 and word.term[-1] in "ie" else word.term
    typed = word.typed.lower()
    spellings = [typed, root] if word.form is Form.IDENTIFIER else [root, typed]
    return list(dict.fromkeys([*spellings, *OTHER_FORMS.get(word.term, ())]))


def _places(text: str, word: Word) -> list[int]:
    for spelling in _spellings(word):
        places: list[int] = []
        at = text.find(spelling)
        for _ in range(20 * MOST_SIGHTINGS):
            if at < 0 or len(places) == MOST_SIGHTINGS:
                break
            if word.form is not Form.WORD or at == 0 or not "a" <= text[at - 1] <= "z":
                places.append(at)
            at = text.find(spelling, at + len(spelling))
        if places:
            return places
    return []


@lru_cache(maxsize=4096)
def _plain_character(character: str) -> str:
    """Remove a character's accents, giving exactly one character so that positions hold."""
    return (fold(unicodedata.normalize("NFKC", character)) or character)[0]
