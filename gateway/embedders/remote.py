"""A provider's `/embeddings`, in OpenAI's format."""

import asyncio
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import CancelledError

import numpy as np
from multidict import CIMultiDict
from numpy.typing import NDArray
from pydantic import BaseModel, FiniteFloat

from gateway.core import jsonio
from gateway.core.errors import EmbedderUnavailable
from gateway.dialects.registry import CHAT
from gateway.upstream.answers import buffered
from gateway.upstream.choice import Upstream
from gateway.upstream.client import Client, UpstreamError

ANSWER_SECONDS = 60


class _Entry(BaseModel):
    index: int = 0  # Gemini's leaves out a zero
    embedding: list[FiniteFloat]


class _Answer(BaseModel):
    data: list[_Entry]


class RemoteEmbedder:
    """It has an event loop of its own, so that a command and a server's thread alike keep their connection."""

    def __init__(self, upstream: Upstream, model: str, environ: Mapping[str, str]) -> None:
        self._name, self._model = upstream.name, model
        self._url = upstream.url("/embeddings", had_v1=True, api=CHAT)
        key = environ.get(upstream.settings.api_key_env or "", "").strip()
        self._headers = CIMultiDict([("Content-Type", "application/json"), *([CHAT.key_header(key)] if key else [])])
        self._closing, self._is_open = asyncio.Event(), threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._stay_open(environ)), daemon=True)
        self._thread.start()
        self._is_open.wait()

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        try:
            return asyncio.run_coroutine_threadsafe(self._ask(texts), self._client.loop).result(ANSWER_SECONDS + 1)
        except TimeoutError:
            raise EmbedderUnavailable(f"{self._name} gave no embeddings within {ANSWER_SECONDS} s") from None
        except (UpstreamError, CancelledError) as error:
            raise EmbedderUnavailable(str(error) or "the call was cancelled") from None

    def close(self) -> None:
        """End the calls under way too."""
        self._client.loop.call_soon_threadsafe(self._closing.set)
        self._thread.join()

    async def _stay_open(self, environ: Mapping[str, str]) -> None:
        self._client = Client(environ)
        self._is_open.set()
        await self._closing.wait()
        await self._client.close()

    async def _ask(self, texts: Sequence[str]) -> NDArray[np.float32]:
        body = jsonio.dumps({"model": self._model, "input": list(texts)})
        async with asyncio.timeout(ANSWER_SECONDS):
            answer = await buffered(await self._client.send("POST", self._url, self._headers, body, decompress=True))
        if answer.status != 200:  # its body may quote the text
            raise EmbedderUnavailable(f"{self._name} answered {answer.status} when asked to embed with {self._model}")
        try:
            entries = sorted(_Answer.model_validate_json(answer.body).data, key=lambda entry: entry.index)
        except ValueError:
            entries = []
        sizes = {len(entry.embedding) for entry in entries}
        if len(entries) != len(texts) or len(sizes) != 1 or 0 in sizes:
            raise EmbedderUnavailable(f"{self._name} did not answer with one vector for each text")
        return np.array([entry.embedding for entry in entries], np.float32)
