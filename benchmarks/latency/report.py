"""Prints the figures as Markdown, and each target with its result."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field


def print_table(title: str, heads: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = [heads, ["---"] * len(heads), *rows]
    print(f"\n{title}\n", *(f"| {' | '.join(cells)} |" for cells in lines), sep="\n", flush=True)


@dataclass
class Verdicts:
    rows: list[tuple[str, str, str, str]] = field(default_factory=list)

    def at_most(self, what: str, value: float, limit: float) -> None:
        self._add(what, value, f"at most {number(limit)}", value <= limit)

    def at_least(self, what: str, value: float, limit: float) -> None:
        self._add(what, value, f"at least {number(limit)}", value >= limit)

    def print(self) -> None:
        print_table("Targets", ("", "measured", "target", ""), self.rows)

    def _add(self, what: str, value: float, target: str, is_met: bool) -> None:
        self.rows.append((what, number(value), target, "met" if is_met else "**missed**"))


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
