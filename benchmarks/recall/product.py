"""The gateway, by default with default settings: a fresh store, filled by an import and asked as a request asks."""

import json
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.recall.data import Answer, Corpus
from benchmarks.recall.vectors import CachedEmbedder
from gateway.core.home import Home
from gateway.core.policy_file import PolicyFile
from gateway.core.records import Turn, View
from gateway.core.settings import Settings, SettingsFile
from gateway.embedders.choice import open_model
from gateway.formats.intake import Intake
from gateway.formats.messages import import_messages
from gateway.memory.injection import AlreadyShown, build_injection
from gateway.memory.meaning.backlog import ROWS_AT_ONCE, Backlog
from gateway.memory.meaning.model import Model
from gateway.memory.meaning.spaces import keep_only, open_space
from gateway.memory.services import Services
from gateway.recall.render import RELATED
from gateway.store.engines import Sqlite
from gateway.store.store import Store


@dataclass(frozen=True)
class Setup:
    settings: Settings
    model: Model | None

    @classmethod
    def of(cls, model: str | None, vectors: str, profile_chars: int | None) -> "Setup":
        recall = {} if profile_chars is None else {"profile_chars": profile_chars}
        settings = Settings.model_validate({"recall": recall, "embeddings": {"model": model or ""}})
        if not model:
            return cls(settings, None)
        embedder = open_model(Path.cwd(), {}, settings, download=True).embedder
        return cls(settings, Model(model, CachedEmbedder(embedder, vectors)))


@contextmanager
def imported(corpus: Corpus, setup: Setup) -> Iterator[Callable[[str], Answer]]:
    settings, now, notes = setup.settings, time.time(), list[str]()
    with tempfile.TemporaryDirectory() as folder:
        home = Home(Path(folder))
        services = Services(home, SettingsFile(home.config), PolicyFile(home.policy), Store(Sqlite(home.database)))
        owner = services.owners.get()
        import_messages(Intake(owner), (json.dumps(message).encode() for message in corpus.messages))
        if setup.model:
            _embed(services, setup.model)
        seek = services.finder.seeker(owner, settings, notes, patient=True)

        def ask(text: str) -> Answer:
            with owner.reading() as reader:
                result = build_injection(owner, reader, text, View(), AlreadyShown(), settings, now, seek=seek)
            if notes:
                raise SystemExit(notes[0])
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


def _embed(services: Services, model: Model) -> None:
    """Do as `embeddings build` does."""
    services.finder.open_model = lambda settings, download: model
    space = open_space(owner := services.owners.get(), model, time.time())
    ids = (backlog := Backlog(services, owner, model, space)).everything()
    for start in range(0, len(ids), ROWS_AT_ONCE):
        backlog.embed(ids[start : start + ROWS_AT_ONCE])
    keep_only(owner, space)
