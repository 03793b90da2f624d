"""Makes one list of the two retrievers' hits, by the sum of their scores."""

from itertools import accumulate

from gateway.recall.hits import Hit

# What meaning adds, as a share of the best keyword score: for passing its gate, and for each unit of cosine beyond.
PASSING = 0.5
MARGIN = 2.0


def fuse(by_keyword: list[Hit], by_meaning: list[Hit]) -> list[Hit]:
    """Return the hits of both, the best first. Where meaning has nothing to say, keywords keep their order."""
    if not by_meaning:
        return by_keyword
    best = max((hit.score for hit in by_keyword), default=1.0)
    falling = accumulate((hit.score for hit in by_keyword), min)  # their order is not by score alone
    fused = {hit.key: hit._replace(score=score) for hit, score in zip(by_keyword, falling, strict=True)}
    for hit in by_meaning:
        gain = best * (PASSING + MARGIN * hit.score)
        if known := fused.get(hit.key):
            fused[hit.key] = known._replace(score=known.score + gain, reason=f"{known.reason}, {hit.reason}")
        else:
            fused[hit.key] = hit._replace(score=gain)
    return sorted(fused.values(), key=lambda hit: -hit.score)
