"""The gateway with default settings: a fresh store, filled by an import and asked as a request asks."""

import json
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.recall.data import Answer, Corpus
from gateway.ground.records import Turn, View
from gateway.ground.settings import Settings
from gateway.memory.recalling import Known, due
from gateway.memory.space import Space
from gateway.store.engines import Sqlite
from gateway.store.store import Store
from gateway.transfer.intake import Intake
from gateway.transfer.messages import import_messages


@contextmanager
def imported(corpus: Corpus) -> Iterator[Callable[[str], Answer]]:
    settings, now = Settings(), time.time()
    with tempfile.TemporaryDirectory() as folder:
        space = Space(Store(Sqlite(Path(folder, "memory.db"))))
        import_messages(Intake(space), (json.dumps(message).encode() for message in corpus.messages))

        def ask(text: str) -> Answer:
            with space.reading() as reader:
                result = due(space, reader, text, View(), Known(), settings, now)
            found = (
                (item.record.sessions[-1], item.record.text(item.side).strip())
                for item in result.picked.items
                if isinstance(item.record, Turn) and item.side
            )
            return Answer(frozenset(found), len(result.block))

        try:
            yield ask
        finally:
            space.store.close()
