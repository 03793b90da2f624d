"""Digests that are worked out once for a text, since every request brings its whole history again."""

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

MOST_KEPT = 20_000
MOST_TEXTS = 16  # an entry grows with their number, which the client chooses


def remembered(digest: Callable[..., T]) -> Callable[..., T]:
    """For a function of texts. It knows them by their hashes, so that no text outlives its request."""
    known: dict[tuple[int, ...], T] = {}

    def look_up(*texts: str) -> T:
        if len(texts) > MOST_TEXTS:
            return digest(*texts)
        # Python hashes a string's bytes, and "ab" has the same ones as "\u6261".
        key = (*map(hash, texts), *map(len, texts))
        if (found := known.get(key)) is None:
            if len(known) >= MOST_KEPT:
                known.clear()
            found = known[key] = digest(*texts)
        return found

    return look_up
