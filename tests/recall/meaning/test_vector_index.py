import numpy as np
import pytest

from gateway.core.records import Embedding
from gateway.recall.meaning.index import VectorIndex, pack
from gateway.recall.meaning.space import unit


def row(number, vector):
    embedding = Embedding(id="", time=number, source=str(number), space="", passages=((number % 2, number),))
    return embedding, pack(vector[np.newaxis])


@pytest.mark.parametrize("dimensions", [100, 384, 1536])
def test_it_finds_what_an_exact_search_finds(dimensions):
    random = np.random.default_rng(dimensions)
    sought = unit(random.normal(size=dimensions))
    vectors = unit(unit(random.normal(size=(600, dimensions))) + random.uniform(0, 1, (600, 1)) * sought)
    least, index = np.array([0.25, 0.5], np.float32), VectorIndex(dimensions)
    for start in range(0, 600, 150):
        index.put([row(number, vectors[number]) for number in range(start, start + 150)])
    cosines = vectors @ sought
    margins = cosines - np.tile(least, 300)

    found = list(index.near(sought.astype(np.float32), least))
    numbers = [int(each.id) for each in found]
    assert set(np.flatnonzero(margins > 0.01)) <= set(numbers) <= set(np.flatnonzero(margins > -0.01))
    assert np.allclose([each.cosine for each in found], cosines[numbers], atol=0.01)
    assert (np.diff(margins[numbers]) < 0.01).all()


def test_equal_vectors_come_newest_first_and_replaced_or_removed_ones_never():
    one, other = unit(np.random.default_rng(1).normal(size=(2, 384)).astype(np.float32))
    index = VectorIndex(384)
    index.put([row(number, one) for number in range(5)])
    index.put([row(1, other)])
    index.remove("3")
    assert [each.id for each in index.near(one, np.array([0.3, 0.3], np.float32))] == ["4", "2", "0"]
