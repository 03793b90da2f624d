"""An embedding model as the gateway asks it: with no secret in the text, and with a way to tell which one answered."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from gateway.core.errors import EmbedderUnavailable
from gateway.core.records import Locality
from gateway.memory.write.redact import redact
from gateway.recall.meaning.space import PROBES, Vectors

MOST_BYTES = 500  # of a text. No token is shorter than a byte, so it fits the 512 that small models take.
_REDACTED_CHARS = 4000  # so that a secret which the cut runs through is still recognised


class Embedder(Protocol):
    def embed(self, texts: Sequence[str]) -> Vectors: ...

    def close(self) -> None: ...


class Answer(NamedTuple):
    landmark: Vectors  # see `Space`
    vectors: Vectors


class Model:
    def __init__(self, name: str, embedder: Embedder, locality: Locality = "") -> None:
        """`locality` is "" for one that runs in this process."""
        self.name, self.embedder, self.locality = name, embedder, locality
        # An upstream may change its model between two calls, so it is asked for the landmark in each.
        self._landmark = None if locality else embedder.embed(PROBES[:1])[0]

    def ask(self, texts: Sequence[str]) -> Answer:
        texts = [_outgoing(text) for text in texts]
        try:
            if self._landmark is not None:
                return Answer(self._landmark, self.embedder.embed(texts))
            vectors = self.embedder.embed([PROBES[0], *texts])
        except EmbedderUnavailable:
            raise
        except Exception as error:  # its message may quote the text
            raise EmbedderUnavailable(f"{self.name} failed with {type(error).__name__}") from None
        return Answer(vectors[0], vectors[1:])


def _outgoing(text: str) -> str:
    start = redact(text.strip()[:_REDACTED_CHARS]).encode(errors="replace")[:MOST_BYTES]
    return start.decode(errors="ignore")
