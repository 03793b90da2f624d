"""The retriever by meaning: finds the passages that are closer to a request than chance would bring them."""

import math
from collections.abc import Sequence

import numpy as np

from gateway.core.records import Mention
from gateway.recall.hits import Hit
from gateway.recall.keywords.index import Index
from gateway.recall.keywords.visibility import VisibilityFilter
from gateway.recall.meaning.index import Sought
from gateway.recall.meaning.passages import Kind, passages_of
from gateway.recall.meaning.space import Vectors
from gateway.recall.query.query import Query
from gateway.recall.query.searches import Search
from gateway.recall.text.cues import Stance

# The cosine needed in a small store, and what each tenfold in the number of its kind adds.
PERSONAL = {  # for a request that speaks of the person or their past
    Kind.MEMORY: (0.19, 0.06),
    Kind.STATEMENT: (0.19, 0.06),
    Kind.REMARK: (0.22, 0.27),
    Kind.MESSAGE: (0.40, 0.07),
}
IMPERSONAL = {  # for a task, which is often like an earlier one and gains nothing from it
    Kind.MEMORY: (0.28, 0.10),
    Kind.STATEMENT: (0.32, 0.10),
    Kind.REMARK: (0.36, 0.45),
    Kind.MESSAGE: (0.68, 0.10),
}
FEW = 30  # memories, standing statements or messages
MOST_NEEDED = 0.85
MAYBE_PASTED = 0.15
RULE = 0.02  # a rule on how to work is a little like every task of its trade
NEAR_MISS = 0.04


def closest(
    index: Index, query: Query, searches: Sequence[Search], visible: VisibilityFilter, sought: Sought
) -> tuple[list[Hit], list[Mention]]:
    """Return the hits that pass the gate, each scored by its margin, and the best near miss."""
    needed = _needed(index, query, searches, visible)
    hits: dict[int, Hit] = {}  # by slot
    texts: set[int] = set()
    missed: list[Mention] = []
    for id, digest, cosine in sought.among.near(sought.vector, needed - NEAR_MISS):
        # A vector counts only while its row still says what it was made from.
        passage = next((each for each in passages_of(index, id) if each.digest == digest), None)
        if passage is None or passage.slot in hits or not visible.allows(passage.slot):
            continue
        is_repeat = digest in texts and not query.explicit
        texts.add(digest)
        if is_repeat or (passage.standing and passage.standing.id in query.skip):
            continue
        record, least = index.records[passage.slot], needed.item(passage.kind)
        assert record is not None
        if passage.standing and passage.standing.statement.kind == "rule" and not query.explicit:
            least += RULE
        said = passage.standing.statement.text if passage.standing else ""
        hit = Hit(record, passage.side, cosine - least, (), f"close in meaning ({cosine:.2f})", said)
        if hit.score >= 0:
            hits[passage.slot] = hit
        elif not missed:
            reason = f"could be chance: {hit.reason}, where {least:.2f} is needed"
            missed.append(hit._replace(score=0).passed_over(reason))
        if cosine < needed.item(passage.kind) or len(hits) == 2 * query.limit:
            break
    return list(hits.values()), missed


def _needed(index: Index, query: Query, searches: Sequence[Search], visible: VisibilityFilter) -> Vectors:
    """Return the cosine that each kind of passage needs."""
    is_personal = query.explicit or any(search.stance is not Stance.IMPERSONAL for search in searches)
    shift = MAYBE_PASTED * any(search.beside_paste for search in searches)
    statements = sum(len(each) for key, each in index.standing.items() if key is None or query.view.sees_workspace(key))
    counts = {Kind.MEMORY: visible.count("memory"), Kind.STATEMENT: statements}
    needed = np.zeros(len(Kind), np.float32)
    for kind, (cosine, for_tenfold) in (PERSONAL if is_personal else IMPERSONAL).items():
        size = counts.get(kind, visible.count("person")) / FEW
        needed[kind] = min(MOST_NEEDED, cosine + for_tenfold * math.log10(max(1, size)) + shift)
    needed[Kind.REMARK] = min(needed[Kind.REMARK], needed[Kind.MESSAGE])  # among many, it is one more message
    return needed
