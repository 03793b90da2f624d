"""An ONNX model that runs in this process. Importing this needs the `semantic` extra."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import EntryNotFoundError
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation

from gateway.core.errors import EmbedderUnavailable

MOST_TOKENS = 128
WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")  # the first that it has is used


class LocalEmbedder:
    """A sentence-transformers model with mean pooling. `model` is a folder, or else a name on the Hugging Face Hub."""

    def __init__(self, model: str | Path, *, download: bool) -> None:
        tokenizer = Tokenizer.from_file(_file(model, ["tokenizer.json"], download))
        tokenizer.padding, tokenizer.truncation = None, Truncation(MOST_TOKENS)
        self._tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # more would spin between requests, and gain little on one sentence
        weights = _file(model, WEIGHTS, download)
        self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        # One at a time: a quantised model's answer for a text depends on the others in its batch.
        return np.array([self._embed_one(text) for text in texts], np.float32)

    def close(self) -> None:
        del self._session

    def _embed_one(self, text: str) -> NDArray[np.float32]:
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        by_token: NDArray[np.float32] = self._session.run(None, {name: given[name] for name in self._inputs})[0]
        mean: NDArray[np.float32] = by_token.reshape(-1, by_token.shape[-1]).mean(axis=0)
        return mean


def _file(model: str | Path, names: Sequence[str], download: bool) -> str:
    """Return the path of the first of these files that the model has."""
    if path := next(filter(None, (_path(model, name, download) for name in names)), None):
        return path
    if isinstance(model, Path):
        raise EmbedderUnavailable(f"found no {' or '.join(names)} in {model}")
    if download:
        raise EmbedderUnavailable(f"the hub gave no {' or '.join(names)} of {model}; check the name and the network")
    raise EmbedderUnavailable(f"{model} has not been fetched; run `memory-gateway embeddings build`")


def _path(model: str | Path, name: str, download: bool) -> str | None:
    if isinstance(model, Path):
        return str(model / name) if (model / name).is_file() else None
    if not download:  # not `local_files_only`, with which the library still calls the hub about itself
        return path if isinstance(path := try_to_load_from_cache(model, name), str) else None
    with suppress(EntryNotFoundError):
        return str(hf_hub_download(model, name))
    return None
