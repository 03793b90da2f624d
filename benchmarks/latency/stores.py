"""Fills the stores that the gateway is measured on."""

import itertools
import json
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.recall.data import Message
from gateway.core.home import Home
from gateway.core.pacing import batches
from gateway.core.policy_file import PolicyFile
from gateway.core.records import DEFAULT_OWNER
from gateway.core.settings import SettingsFile, WriteSettings
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.services import Services
from gateway.memory.write import writes
from gateway.memory.write.changes import Author, Change, Draft
from gateway.store.engines import Postgres, Sqlite
from gateway.store.rows import Reader
from gateway.store.store import Store
from gateway.store.tables import MEMORIES, TURNS, Table
from gateway.wiring import attach_derived_files


@dataclass(frozen=True)
class Archive:
    home: Path
    database_url: str = ""

    @property
    def environ(self) -> dict[str, str]:
        return {"MEMORY_GATEWAY_HOME": str(self.home), "MEMORY_GATEWAY_DATABASE_URL": self.database_url}

    def open(self) -> closing[Store]:
        return closing(Store(Postgres(self.database_url) if self.database_url else Sqlite(Home(self.home).database)))

    @contextmanager
    def reading(self) -> Iterator[Reader]:
        with self.open() as store, store.reading(DEFAULT_OWNER) as reader:
            yield reader

    def turn_count(self) -> int:
        with self.reading() as reader:
            return reader.count(TURNS)


def write_messages(path: Path, messages: Sequence[Message], count: int) -> Path:
    """Repeats them as needed, each time under new session names."""
    repeated = (
        {**each, "session": f"{path.stem}-{lap}-{each['session']}"}
        for lap in itertools.count()
        for each in messages
        if each["text"].strip()
    )
    with path.open("w") as file:
        file.writelines(json.dumps(each) + "\n" for each in itertools.islice(repeated, count))
    return path


def run_import(archive: Archive, path: Path) -> float:
    """The seconds that the real command takes, with its start."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "gateway", "import", str(path)]
    subprocess.run(command, env=archive.environ, check=True, capture_output=True)
    return time.perf_counter() - started


def add_memories(archive: Archive, messages: Sequence[Message], count: int) -> None:
    """Sentences in which people speak of themselves, through the write path."""
    sentences = (sentence for each in messages if each["role"] == "user" for sentence in each["text"].split(". "))
    unused = iter(dict.fromkeys(each for each in sentences if each.startswith(("I ", "I'", "My ")) and len(each) < 300))
    with archive.open() as store:
        owner = OwnerMemory(store)
        while batch := list(itertools.islice(unused, count - len(owner.memories()))):
            attempts = [[Change(action="write", draft=Draft(content=sentence))] for sentence in batch]
            writes.apply_each(owner, attempts, Author(origin="benchmark"), WriteSettings())
        if len(owner.memories()) < count:
            raise SystemExit(f"The data holds too few sentences for {count} memories.")
    settle(archive)


def settle(archive: Archive) -> None:
    """Writes the mirror and the editable files, which a server would otherwise catch up on while it is timed."""
    home = Home(archive.home)
    with archive.open() as store:
        services = Services(home, SettingsFile(home.config), PolicyFile(home.policy), store)
        attach_derived_files(services)
        services.update_derived_files(services.owners.get())


def copy(source: Archive, target: Archive) -> None:
    """It reuses the rows' cards, so it is much quicker than an import."""
    tables: list[Table[Any]] = [TURNS, MEMORIES]
    with source.reading() as reader, target.open() as store:
        for table in tables:
            for rows in batches(reader.changed(table, 0), lambda row: len(row[1])):
                with store.writing(DEFAULT_OWNER) as tx:
                    for record, card in rows:
                        tx.put(table, record, card=card)
