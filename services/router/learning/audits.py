"""Whether a prediction decides, or goes to the model: in the shadow, or as an audit."""

import random
from collections.abc import Iterable
from dataclasses import dataclass

from repasse.internal.v1.learning_pb2 import Thresholds
from repasse.v1.routing_pb2 import LEARNING_STATE_DECIDING

from .evidence import audit_rate, suspicions_after
from .rules import Comparison, Prediction

_LONGEST_UNAUDITED = 300
"""In the orchestrator's predictions. At one in ten alone, a change to a rare child would go unseen for long."""


@dataclass
class _Streak:
    """A child's confident predictions since its last audit."""

    began: int
    credit: float
    length: int = 0


class Audits:
    def __init__(self, dice: random.Random) -> None:
        self._dice, self._predictions = dice, 0
        self._streaks: dict[str, _Streak] = {}
        self.follow(Thresholds(), ())

    def follow(self, thresholds: Thresholds, since: Iterable[Comparison]) -> None:
        """Takes the thresholds of the last training, and what all the replicas have seen since."""
        self.thresholds = thresholds
        before = {name: child.suspicion for name, child in thresholds.children.items()}
        threshold = thresholds.threshold if thresholds.HasField("threshold") else None
        suspicions = suspicions_after(
            (comparison for comparison in since if comparison.setup == thresholds.setup), threshold, before
        )
        self._rates = {
            name: audit_rate(suspicions[name])
            for name, child in thresholds.children.items()
            if child.shown.state == LEARNING_STATE_DECIDING
        }

    def holds_for(self, setup: str, agreement: float) -> bool:
        return self.thresholds.setup == setup and self.thresholds.agreement >= agreement

    def rate_of(self, child: str) -> float:
        return self._rates.get(child, 1)

    def is_trusted(self, child: str, confidence: float) -> bool:
        """Whether a prediction would decide, but for the odd audit."""
        return self.rate_of(child) < 1 and confidence >= self.thresholds.threshold

    def predict(self, child: str, confidence: float) -> Prediction:
        """Audits come at uneven gaps, so that no pattern in the traffic hides from them, but never at long ones."""
        self._predictions += 1
        if child not in self._rates or confidence < self.thresholds.threshold:
            return Prediction(child, confidence)
        if (streak := self._streaks.get(child)) is None:
            streak = self._streaks[child] = _Streak(self._predictions, self._dice.random())
        rate = self._rates[child]
        streak.length += 1
        streak.credit += rate
        if streak.credit < 1 and rate < 1 and self._predictions - streak.began < _LONGEST_UNAUDITED:
            return Prediction(child, confidence, decides=True)
        self._streaks[child] = _Streak(self._predictions, self._dice.uniform(-0.45, 0.35))
        return Prediction(child, confidence, audits=streak.length)
