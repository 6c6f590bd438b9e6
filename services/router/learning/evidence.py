"""What a classifier has earned, from how its predictions compared with the model's decisions."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from repasse.internal.v1.learning_pb2 import Thresholds
from repasse.v1 import routing_pb2 as pb

from .rules import Comparison

AUDIT_RATE = 0.1

_RECENT = 3_000
_BAND = 25
_SURE = 1.2816
"""Standard deviations, for a one-sided bound of 90%."""
_MIN_OF_A_CHILD, _RECENT_OF_A_CHILD = 10, 50
_ALWAYS_AUDITED = -math.log(AUDIT_RATE)
_MISS, _HIT, _HIT_BY_STAYING, _MAX_SUSPICION = 2.5, 0.7, 0.15, 8.0
_ALARM = 8.0
"""A run of comparisons must be e^8, about 3,000, times likelier under a change than by chance."""


class Drift(NamedTuple):
    """Places among the comparisons."""

    began: int
    """The child's examples before this one teach what the model no longer does."""
    ended: int
    """The predictions of it before this one say nothing of today's classifier."""


def calibrate(
    comparisons: Sequence[Comparison], setup: str, children: Sequence[str], agreement: float
) -> tuple[Thresholds, list[int]]:
    """The thresholds that the comparisons, oldest first, give under this setup, and the places of those to train on."""
    drifts = _drifts(comparisons, agreement)
    never = Drift(0, 0)
    teaching = [
        at for at, c in enumerate(comparisons) if c.choice in children and at >= drifts.get(c.choice, never).began
    ]
    start = max((at + 1 for at, comparison in enumerate(comparisons) if comparison.setup != setup), default=0)
    recent = [
        comparison
        for at, comparison in enumerate(comparisons)
        if comparison.predicted and at >= max(start, drifts.get(comparison.predicted, never).ended)
    ][-_RECENT:]
    threshold = _threshold(recent, agreement)
    if threshold is not None and (changed := _worsened_at(recent, threshold, agreement)):
        threshold = _threshold(recent := recent[changed:], agreement)

    thresholds = Thresholds(setup=setup, threshold=threshold, agreement=agreement, examples=len(teaching))
    examples, suspicions = Counter(comparisons[at].choice for at in teaching), suspicions_after(recent, threshold, {})
    predictions = defaultdict(list)
    for comparison in recent:
        predictions[comparison.predicted].append(comparison)
    for child in children:
        shown = _child_state(predictions[child], threshold, agreement, enough=len(recent) >= 6 / (1 - agreement))
        if shown.state != pb.LEARNING_STATE_DECIDING and child in drifts and shown.checks < _RECENT_OF_A_CHILD:
            shown.state = pb.LEARNING_STATE_DRIFTED
        if not examples[child]:
            shown.state = pb.LEARNING_STATE_DRIFTED if child in drifts else pb.LEARNING_STATE_FEW_EXAMPLES
        shown.name, shown.examples = child, examples[child]
        thresholds.children[child].shown.CopyFrom(shown)
        thresholds.children[child].suspicion = suspicions.get(child, 0)
    return thresholds, teaching


def suspicions_after(
    comparisons: Iterable[Comparison], threshold: float | None, before: Mapping[str, float]
) -> dict[str, float]:
    """A confident prediction that missed puts both children in doubt, and those that hit clear them again."""
    found = defaultdict(float, before)
    for comparison in comparisons if threshold is not None else ():
        child = comparison.predicted
        if child == comparison.choice:
            # Staying with the child that the model has just chosen would be right even if the children had changed.
            found[child] = max(0, found[child] - (_HIT_BY_STAYING if comparison.stays else _HIT))
        elif child and threshold is not None and comparison.confidence >= threshold:
            found[child] = min(_MAX_SUSPICION, found[child] + _MISS)
            found[comparison.choice] = max(found[comparison.choice], _ALWAYS_AUDITED)
    return found


def audit_rate(suspicion: float) -> float:
    return 1.0 if suspicion >= _ALWAYS_AUDITED else AUDIT_RATE * math.exp(suspicion)


def _threshold(comparisons: Sequence[Comparison], agreement: float) -> float | None:
    """The least confidence above which the agreement is shown, and not merely seen.

    Those of a like confidence share their weight evenly. Otherwise one audit's miss would outweigh ten hits.
    """
    found, total, missed, variance, squares = None, 0.0, 0.0, 0.0, 0.0
    # A wrong decision is repeated by the messages that stay with it. A check never shows that, as the model mends it.
    repeats = sum(comparison.weight for comparison in comparisons if comparison.stays) / (
        sum(comparison.weight for comparison in comparisons) or 1
    )
    allowed = (1 - agreement) / (1 + repeats)
    ordered = sorted(comparisons, key=lambda comparison: -comparison.confidence)
    for at in range(0, len(ordered), _BAND):
        band, below = ordered[at : at + _BAND], ordered[at + _BAND : at + _BAND + 1]
        weight = sum(comparison.weight for comparison in band) / len(band)
        misses = sum(comparison.predicted != comparison.choice for comparison in band)
        total, squares = total + len(band) * weight, squares + len(band) * weight**2
        missed, variance = missed + misses * weight, variance + misses * weight**2
        splits_equals = below and below[0].confidence == band[-1].confidence
        if not splits_equals and _max_misses(missed, variance, squares / total) <= allowed * total:
            found = band[-1].confidence
    return found


def _max_misses(missed: float, variance: float, weight: float) -> float:
    """An upper bound on a weighted count: the gamma interval, which allows for one more miss of this weight."""
    mean, variance = missed + weight, variance + weight**2
    # Wilson and Hilferty's approximation of the gamma's quantile.
    spread = variance / mean**2 / 9
    return mean * (1 - spread + _SURE * math.sqrt(spread)) ** 3


def _child_state(
    comparisons: list[Comparison], threshold: float | None, agreement: float, *, enough: bool
) -> pb.ChildLearning:
    """The threshold holds for all the children together. One that is new, or plainly worse, does not share in it."""
    confident = [
        comparison for comparison in comparisons if threshold is not None and comparison.confidence >= threshold
    ]
    last = confident[-_RECENT_OF_A_CHILD:]
    if threshold is None:
        state = pb.LEARNING_STATE_LOW_AGREEMENT if enough and comparisons else pb.LEARNING_STATE_FEW_CHECKS
    elif len(last) < _MIN_OF_A_CHILD:
        state = pb.LEARNING_STATE_FEW_CHECKS
    elif sum(comparison.predicted != comparison.choice for comparison in last) > min(5 * (1 - agreement), 0.4) * len(
        last
    ):
        state = pb.LEARNING_STATE_LOW_AGREEMENT
    else:
        state, comparisons = pb.LEARNING_STATE_DECIDING, confident
    agreed, total = sum(c.weight for c in comparisons if c.predicted == c.choice), sum(c.weight for c in comparisons)
    return pb.ChildLearning(state=state, checks=len(comparisons), agreement=agreed / total if total else None)


def _worsened_at(comparisons: Sequence[Comparison], threshold: float, agreement: float) -> int:
    """Where confident predictions last began to miss far more than they may, or 0. A good past must not hide that."""
    allowed = 1 - agreement
    worse = min(3 * allowed, 0.5)
    found, began, score = 0, 0, 0.0
    for at, comparison in enumerate(comparisons):
        if comparison.confidence >= threshold:
            began = began if score else at
            score = max(0, score + _surprise(comparison, allowed, worse))
            found = began if score >= _ALARM / 2 else found
    return found


def _drifts(comparisons: Sequence[Comparison], agreement: float) -> dict[str, Drift]:
    """The children whose messages the model began to send elsewhere, and those that it sends them to.

    A CUSUM test for each child. A contact's misses count once in each run, so that no one contact causes a drift.
    """
    drifts: dict[str, Drift] = {}
    scores: dict[str, float] = defaultdict(float)
    runs: dict[str, dict[str, int]] = defaultdict(dict)
    for at, comparison in enumerate(comparisons):
        child, missed = comparison.predicted, comparison.predicted != comparison.choice
        if not child or comparison.stays or (missed and comparison.source in runs[child]):
            continue
        # A prediction with no lead misses half the time, and that is no sign of anything.
        usual = min(0.9, max(0.03, 1 - agreement) + 0.55 * math.exp(-2.5 * comparison.confidence))
        scores[child] = min(1.5 * _ALARM, max(0, scores[child] + _surprise(comparison, usual, (1 + usual) / 2)))
        if not scores[child]:
            runs[child].clear()
        elif missed:
            runs[child][comparison.source] = at
            if scores[child] >= _ALARM:
                ((heir, times),) = Counter(comparisons[miss].choice for miss in runs[child].values()).most_common(1)
                # Misses that scatter over many children are a weak classifier, which needs its examples.
                for each in (child, heir) if 2 * times > len(runs[child]) else ():
                    began = next(miss for miss in runs[child].values() if comparisons[miss].choice == heir)
                    drifts[each] = Drift(max(began, drifts.get(each, Drift(0, 0)).began), at + 1)
    return drifts


def _surprise(comparison: Comparison, usual: float, changed: float) -> float:
    """The logarithm of how much likelier a check's result is at the changed rate of misses than at the usual one."""
    return math.log(changed / usual if comparison.predicted != comparison.choice else (1 - changed) / (1 - usual))
