"""Plain BM25 for comparison: no stems, no stop words, no gate, whole messages."""

import math
import re
from collections import Counter, defaultdict

import numpy as np

from benchmarks.recall.data import Answer, Corpus, identity

K1, B = 1.2, 0.75


def _terms(text: str) -> list[str]:
    terms = []
    for han, word in re.findall(r"([一-鿿]+)|([^\W一-鿿]+)", text.lower()):
        terms += [word] if word else [han[at : at + 2] for at in range(max(1, len(han) - 1))]
    return terms


class PlainBm25:
    def __init__(self, corpus: Corpus) -> None:
        self._messages = corpus.messages
        postings: defaultdict[str, list[int]] = defaultdict(list)
        lengths = []
        for number, message in enumerate(corpus.messages):
            counts = Counter(_terms(message["text"]))
            lengths.append(counts.total())
            for term, count in counts.items():
                postings[term] += number, count
        self._postings = {term: np.reshape(pairs, (-1, 2)).T for term, pairs in postings.items()}
        self._damping = K1 * (1 - B + B * np.array(lengths) / np.mean(lengths))

    def ask(self, text: str) -> Answer:
        scores = np.zeros(len(self._messages))
        for term in sorted(self._postings.keys() & _terms(text)):
            holders, counts = self._postings[term]
            idf = math.log(1 + (len(scores) - len(holders) + 0.5) / (len(holders) + 0.5))
            scores[holders] += idf * counts * (K1 + 1) / (counts + self._damping[holders])
        best = [self._messages[at] for at in np.argsort(-scores, kind="stable")[:4] if scores[at] > 0]
        return Answer(frozenset(map(identity, best)), "\n".join(message["text"] for message in best), bool(best))
