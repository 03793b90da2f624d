"""Gives freed memory back to the system."""

import ctypes
from contextlib import suppress


def trim_heap() -> None:
    """glibc keeps the holes that a large job leaves, some 30 MB after a million messages. Others lack this call."""
    with suppress(AttributeError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)
