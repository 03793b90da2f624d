"""Makes each checkout's stores with its own commands, and keeps them for the next run."""

import json
import re
import shutil
import sqlite3
from base64 import b32encode
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from hashlib import blake2b
from pathlib import Path

from benchmarks.growth.checkout import Checkout
from benchmarks.latency.stores import write_messages
from benchmarks.recall.data import Message

MOST_IMPORTED = 40_000  # messages. A larger store repeats their rows, which is many times as quick.
_NAME = re.compile(rb'(?<=")(t_|messages-)([^"]+)')  # a turn's id, or the name of an imported session


class Stores:
    def __init__(self, folder: Path, checkout: Checkout, messages: Sequence[Message]) -> None:
        self._folder, self._checkout, self._messages = folder / checkout.name, checkout, messages

    def home(self, messages: int, memories: int = 0) -> Path:
        """Return a kept home, with its mirror and its editable files up to date."""
        home = self._folder / f"{messages}-messages-{memories}-memories"
        if not home.exists():
            shutil.rmtree(draft := self._folder / "draft", ignore_errors=True)
            seed = self.home(MOST_IMPORTED) if messages > MOST_IMPORTED else None
            draft.mkdir(parents=True)
            if seed:
                shutil.copy(seed / "memory.db", draft)
                _repeat_turns(draft / "memory.db", messages // MOST_IMPORTED)
            elif messages:
                self._import(draft, write_messages(self._folder / "messages.jsonl", self._messages, messages))
            if memories:
                self._import(draft, _write_memories(self._folder / "memories.json", self._messages, memories))
            self._checkout.run(draft, "remember", "The office is in Lisbon.")  # any write brings the files up to date
            draft.rename(home)
        return home

    def _import(self, home: Path, path: Path) -> None:
        self._checkout.run(home, "import", path)
        path.unlink()


def _write_memories(path: Path, messages: Sequence[Message], count: int) -> Path:
    """Write a bundle of sentences from the messages."""
    sentences = (sentence for each in messages for sentence in each["text"].split(". "))
    plain = {each.lower(): each for each in sentences if re.fullmatch(r"[A-Z][\w ,']{30,200}", each)}
    if len(plain) < count:
        raise SystemExit(f"The data holds too few sentences for {count} memories.")
    records = [{"scope": "global", "content": each, "tags": []} for each in list(plain.values())[:count]]
    path.write_text(json.dumps({"version": 1, "records": records}))
    return path


def _repeat_turns(database: Path, times: int) -> None:
    """Add the turns again under new ids and session names, in transactions of the size that the import made."""
    with closing(sqlite3.connect(database)) as db, db:
        rows = db.execute("SELECT owner, id, seq, time, lookup, card, body FROM turns ORDER BY rowid").fetchall()
        [last_seq] = db.execute("SELECT seq FROM owners").fetchone()
        for lap in range(1, times):
            renamed = partial(_NAME.sub, partial(_new_name, lap))
            for owner, id, seq, time, lookup, card, body in rows:
                facts, _, terms = card.partition(b"\n")
                place = (owner, renamed(f'"{id}'.encode())[1:].decode(), seq + lap * last_seq, time)
                values = (*place, f"{lap}{lookup}", renamed(facts) + b"\n" + terms, renamed(body))
                db.execute("INSERT INTO turns VALUES (?, ?, ?, ?, ?, ?, ?)", values)
        db.execute("UPDATE owners SET seq = seq * ?", (times,))


def _new_name(lap: int, found: re.Match[bytes]) -> bytes:
    kind, name = found.groups()
    if kind == b"t_":
        return kind + b32encode(blake2b(b"%d %b" % (lap, name)).digest()[:10])[:12].lower()
    return b"%b%d-%b" % (kind, lap, name)
