"""Keeps a model's answers, since the stores repeat their texts and a second run needs them all again."""

import sqlite3
from collections.abc import Sequence

import numpy as np

from gateway.memory.meaning.model import Embedder
from gateway.recall.meaning.space import PROBES, Vectors


class CachedEmbedder:
    def __init__(self, embedder: Embedder, path: str) -> None:
        self._embedder = embedder
        self._db = sqlite3.connect(path, timeout=60, isolation_level=None)
        self._db.execute("PRAGMA synchronous = OFF")
        self._db.execute("CREATE TABLE IF NOT EXISTS vectors (text TEXT PRIMARY KEY, vector BLOB)")
        kept, fresh = self.embed(PROBES[:1]), embedder.embed(PROBES[:1])
        if kept.shape != fresh.shape or not np.allclose(kept, fresh, atol=0.01):
            raise SystemExit(f"{path} holds another model's vectors.")

    def embed(self, texts: Sequence[str]) -> Vectors:
        return np.array([np.frombuffer(self._bytes_of(text), np.float32) for text in texts])

    def close(self) -> None:
        self._db.close()

    def _bytes_of(self, text: str) -> bytes:
        if kept := self._db.execute("SELECT vector FROM vectors WHERE text = ?", (text,)).fetchone():
            return kept[0]
        made = self._embedder.embed([text]).tobytes()
        self._db.execute("INSERT OR IGNORE INTO vectors VALUES (?, ?)", (text, made))
        return made
