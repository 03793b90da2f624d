"""Unicode normalisation that takes linear time."""

import unicodedata

import regex

_MARK = r"[[\p{M}ﾞﾟ]--\u034f]"
_PILE = regex.compile(rf"{_MARK}{{30}}(?={_MARK})", regex.V1)


def nfkc(text: str) -> str:
    """Sorting a run of combining marks is quadratic, so a joiner breaks up runs longer than any language has."""
    return text if text.isascii() else unicodedata.normalize("NFKC", _PILE.sub("\\g<0>\u034f", text))
