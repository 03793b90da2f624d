"""With the real model, where the `semantic` extra is installed and the model has been fetched."""

import pytest

from gateway.core.errors import EmbedderUnavailable

MODEL = "Xenova/all-MiniLM-L6-v2"
pytestmark = pytest.mark.slow


@pytest.fixture
def local():
    pytest.importorskip("onnxruntime", reason="the `semantic` extra is not installed")
    from gateway.embedders import local

    return local


def test_a_real_model_finds_a_paraphrase(local, cli, home):
    try:
        local.LocalEmbedder(MODEL, download=False)
    except EmbedderUnavailable as error:
        pytest.skip(str(error))
    for fact in ("My dog is called Biscuit", "We deploy on Fridays", "x" * 3000):
        cli("remember", fact)
    (home / "config.toml").write_text(f'[embeddings]\nmodel = "{MODEL}"')
    cli("embeddings", "build")
    assert [each["text"] for each in cli("search", "pet's name", "--json").json()] == ["My dog is called Biscuit"]


def test_a_folder_without_a_model_is_named(local, cli, home):
    (home / "model").mkdir(parents=True)
    (home / "config.toml").write_text('[embeddings]\nmodel = "model"')
    assert f"found no tokenizer.json in {home / 'model'}" in cli("embeddings", "build", ok=False).err
    (home / "model" / "tokenizer.json").write_text("{")
    assert "model cannot be loaded" in cli("embeddings", "build", ok=False).err
