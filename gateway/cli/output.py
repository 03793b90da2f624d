"""Printing. Stored text stays text: it cannot move the cursor, change colours or be read as markup."""

import dataclasses
import json
from collections.abc import Iterable, Sequence
from typing import Any

import typer

from gateway.core.records import Memory, Turn
from gateway.core.text import CONTROL, printable


def say(*lines: str) -> None:
    print(*map(printable, lines), sep="\n", flush=True)


def agrees(question: str) -> bool:
    try:
        return typer.confirm(printable(question), err=True)
    except typer.Abort:
        return False


def print_json(value: Any) -> None:
    text = json.dumps(value, ensure_ascii=False, indent=2, default=dataclasses.asdict)
    print(CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[str]], *, empty: str) -> None:
    """Print a table. The first column is never wrapped, so that an id can be copied."""
    from rich.console import Console  # here, since loading rich doubles the time of `--help`
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False, header_style="bold")
    for number, column in enumerate(columns):
        table.add_column(column, no_wrap=number == 0, overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    if table.rows:
        console = Console()
        (console if console.is_terminal else Console(width=200)).print(table)
    else:
        say(empty)


def tally(counts: dict[str, int]) -> str:
    return ", ".join(f"{name.replace('_', ' ')} ({count:,})" for name, count in counts.items())


def preview(text: str, chars: int = 90) -> str:
    """Return the start of a text, on one line."""
    line = " ".join(text.split())
    return line if len(line) <= chars else f"{line[:chars]}…"


def place_of(record: Memory | Turn) -> str:
    """Return a memory's scope, or where a turn was said."""
    workspace = f"workspace {record.workspace}" if record.workspace else "no workspace"
    if isinstance(record, Memory):
        return f"workspace {record.workspace or '(none)'}" if record.scope == "workspace" else record.scope
    return f"{workspace}, session {record.sessions[0]}" if record.sessions else workspace
