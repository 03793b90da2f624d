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
from gateway.recall.render import RELATED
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
            quotes = [quote for item in result.picked.items for quote in item.quotes]
            found = {(each.record, each.side) for each in quotes if isinstance(each.record, Turn) and each.side}
            # What stands is counted only where it is the whole message.
            found |= {(turn, "words") for turn in owner.turns(result.profile).values() if turn.words in result.block}
            messages = frozenset((turn.sessions[-1], turn.text(side).strip()) for turn, side in found)
            return Answer(messages, result.block, f"\n{RELATED}\n" in result.block)

        try:
            yield ask
        finally:
            owner.store.close()
