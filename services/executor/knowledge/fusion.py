"""Joins the ranking by words and the ranking by meaning.

Scores are added, not ranks, so that a passage far ahead in one ranking, as by a product's code, keeps its lead.
"""

from collections import defaultdict

CANDIDATES = 100
"""The length of each ranking."""

Scores = dict[int, float]
"""By a passage's number in its index, which counts from 0."""


def fuse(*rankings: Scores) -> list[int]:
    """The passages, best first. Each ranking is scaled to run from 0 to 1, since every model has a range of its own."""
    totals: Scores = defaultdict(float)
    for scores in filter(None, rankings):
        best = max(scores.values())
        # A ranking that is not full leaves out only passages that do not match at all.
        worst = min(scores.values()) if len(scores) == CANDIDATES else min(0, *scores.values())
        for number, score in scores.items():
            totals[number] += (score - worst) / (best - worst) if best > worst else 1
    return sorted(totals, key=lambda number: (-totals[number], number))
