"""Asks the embedding model for one fixed sentence, and counts what lacks a vector. It downloads nothing."""

from collections.abc import Iterator

from gateway.cli.doctor import Finding
from gateway.core.errors import EmbedderUnavailable
from gateway.memory.meaning.backlog import Backlog
from gateway.memory.meaning.spaces import find_space
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.services import Services

_BUILD = "Run `memory-gateway embeddings build`."


def check_embeddings(services: Services, owner: OwnerMemory | None) -> Iterator[Finding]:
    """`owner` is None where there is no store yet."""
    settings = services.settings.current()
    if not (name := settings.embeddings.model):
        return
    try:
        model = services.finder.model(settings)
        landmark = model.ask([]).landmark
        space = owner and find_space(owner, name, landmark)
        lacking = len(Backlog(services, owner, model, space).everything()) if owner and space else None
    except EmbedderUnavailable as error:
        fix = "Until that is mended, requests are searched by keyword only. See [embeddings] in the settings."
        yield Finding("problem", "embeddings", str(error), fix)
        return
    if lacking is None:
        yield Finding("warning", "embeddings", f"{name} answers, but nothing has been embedded with it", _BUILD)
    elif lacking:
        yield Finding("warning", "embeddings", f"{name}; memories and turns without a vector: {lacking:,}", _BUILD)
    else:
        yield Finding("ok", "embeddings", f"{name} answers, and nothing lacks a vector")
