"""What is left to do when a command has ended, such as bringing the files in line with what it changed."""

from collections.abc import Callable

steps: list[Callable[[], None]] = []


def finish() -> None:
    while steps:
        steps.pop()()
