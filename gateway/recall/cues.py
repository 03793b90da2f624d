"""What the small words of a text give away: whether it asks, and whether it is about the person or the past."""

import re

_SELF = re.compile(r"\b(?:i|my|we|our)\b|我", re.I)


def asks(text: str) -> bool:
    end = text[-200:]
    return "?" in end or "？" in end


def tells_of_self(text: str) -> bool:
    return bool(_SELF.search(text, 0, 2000))
