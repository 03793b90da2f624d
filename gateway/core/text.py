"""Unicode normalisation that takes linear time."""

import unicodedata

import regex

_MARK = r"[[\p{M}ﾞﾟ]--\u034f]"
_PILE = regex.compile(rf"{_MARK}{{30}}(?={_MARK})", regex.V1)


def nfkc(text: str) -> str:
    """Normalise to NFKC. Sorting combining marks is quadratic, so overlong runs of them are broken up first."""
    return text if text.isascii() else unicodedata.normalize("NFKC", _PILE.sub("\\g<0>\u034f", text))
