"""Text for people: normalised in linear time, kept as text in a terminal or in Markdown, and counted."""

import re
import unicodedata

import regex

_MARK = r"[[\p{M}ﾞﾟ]--\u034f]"
_PILE = regex.compile(rf"{_MARK}{{30}}(?={_MARK})", regex.V1)
CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_PICTURE_OR_TAG = re.compile(r"(?<!\\)(\\*+)(!\[|<)")

_TO_WIDE = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}
_TO_NARROW = {wide: narrow for narrow, wide in _TO_WIDE.items()}


def literal_pattern(literal: str) -> re.Pattern[str]:
    """Match the text in any letter case, with any blanks, and with full-width characters in place of ASCII ones."""
    words = literal.translate(_TO_NARROW).split()
    spelled = ("".join(f"[{re.escape(each)}{re.escape(each.translate(_TO_WIDE))}]" for each in word) for word in words)
    return re.compile(r"\s+".join(spelled), re.IGNORECASE)


def nfkc(text: str) -> str:
    """Normalise to NFKC. Sorting combining marks is quadratic, so overlong runs of them are broken up first."""
    return text if text.isascii() else unicodedata.normalize("NFKC", _PILE.sub("\\g<0>\u034f", text))


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey."""
    return CONTROL.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def inert_markdown(text: str) -> str:
    """Escape pictures and HTML, which a viewer would fetch or run, and what a terminal would obey."""
    return _PICTURE_OR_TAG.sub(lambda found: f"{found[1] * 2}{found[2][:-1]}\\{found[2][-1]}", printable(text))


def counted(number: int, noun: str, plural: str = "") -> str:
    """Return "1 turn" or "2 turns"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
