"""The checks of `doctor`. Each yields findings, which are the lines of its report."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Finding:
    level: Literal["ok", "warning", "problem"]
    subject: str
    found: str
    fix: str = ""
