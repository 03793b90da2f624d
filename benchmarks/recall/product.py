"""The gateway with default settings: a fresh store, filled by an import and asked as a request asks."""

import json
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.recall.data import Answer, Corpus
from gateway.core.records import Turn, View
from gateway.core.settings import Settings
from gateway.formats.intake import Intake
from gateway.formats.messages import import_messages
from gateway.memory.injection import AlreadyShown, build_injection
from gateway.memory.owner_memory import OwnerMemory
from gateway.store.engines import Sqlite
from gateway.store.store import Store


@contextmanager
def imported(corpus: Corpus) -> Iterator[Callable[[str], Answer]]:
    settings, now = Settings(), time.time()
    with tempfile.TemporaryDirectory() as folder:
        owner = OwnerMemory(Store(Sqlite(Path(folder, "memory.db"))))
        import_messages(Intake(owner), (json.dumps(message).encode() for message in corpus.messages))

        def ask(text: str) -> Answer:
            with owner.reading() as reader:
                result = build_injection(owner, reader, text, View(), AlreadyShown(), settings, now)
            found = (
                (item.record.sessions[-1], item.record.text(item.side).strip())
                for item in result.picked.items
                if isinstance(item.record, Turn) and item.side
            )
            return Answer(frozenset(found), len(result.block))

        try:
            yield ask
        finally:
            owner.store.close()
