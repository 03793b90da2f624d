"""opencode's SQLite database, of sessions, their messages and each message's parts."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from gateway.core.jsonio import encode
from gateway.core.reading import json_of
from gateway.formats.history.transcript import ROLES, Block, Entry, Label, Shape, Transcript, texts
from gateway.formats.intake import Intake

SQLITE = b"SQLite format 3\0"


class _Session(Shape):
    id: str
    directory: str = ""
    parent_id: str = ""
    revert: str = "{}"


class _Revert(Shape):
    message_id: str = ""


class _Message(Shape):
    role: Label
    summary: Any = None  # true of a compaction's reply


class _Part(Block):
    synthetic: bool = False
    ignored: bool = False


def require_its_tables(path: Path) -> None:
    with _opened(path) as database:
        tables = {row["name"] for row in database.execute("SELECT name FROM sqlite_master")}
    if not tables >= {"session", "message", "part"}:
        raise ValueError("it is an SQLite database, but not opencode's")


def read(intake: Intake, path: Path) -> Iterator[Transcript]:
    with _opened(path) as database:
        rows = database.execute("SELECT * FROM session ORDER BY rowid").fetchall()
        for session in intake.checked(_Session, ((f"{path.name} session", dict(row)) for row in rows)):
            if not session.parent_id:  # else it is a subagent's
                entries, folder = list(_entries(intake, database, session)), session.directory
                yield Transcript(id=session.id, entries=entries, folder=folder, agent="opencode", client="opencode")


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    """Open it without making or changing a file. A plain read-only connection writes the write-ahead log's index."""
    path = path.resolve()
    option = "readonly_shm" if Path(f"{path}-wal").exists() else "immutable"
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro&{option}=1", uri=True)) as database:
            database.row_factory = sqlite3.Row
            yield database
    except sqlite3.Error as error:
        raise ValueError(f"its SQLite database cannot be read ({error})") from None


def _entries(intake: Intake, database: sqlite3.Connection, session: _Session) -> Iterator[Entry]:
    undone_from = _Revert.model_validate(json_of(encode(session.revert))).message_id
    sql = "SELECT id, time_created, data FROM message WHERE session_id = ? ORDER BY time_created, id"
    for id, time, data in database.execute(sql, (session.id,)).fetchall():
        if id == undone_from:
            return
        place = f"message {id}"
        for message in intake.checked(_Message, intake.read_lines([encode(data)], f"{place} ")):
            if message.role in ROLES and message.summary is not True:
                rows = database.execute("SELECT data FROM part WHERE message_id = ? ORDER BY id", (id,))
                values = intake.read_lines((encode(row["data"]) for row in rows), f"{place} ")
                parts = intake.checked(_Part, values, required=("text",))
                # A fork gives its copies new ids, and keeps their times.
                shown = texts(part for part in parts if not (part.synthetic or part.ignored))
                yield Entry(ROLES[message.role], shown, time, str(time))
