"""Whether a prediction decides, or goes to the model: in the shadow, or as an audit."""

import random
from collections.abc import Iterable
from dataclasses import dataclass

from repasse.internal.v1.learning_pb2 import Rights
from repasse.v1.routing_pb2 import LEARNING_STATE_DECIDING

from .evidence import audit_rate, suspicions_after
from .rules import Advice, Check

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
        self.follow(Rights(), ())

    def follow(self, rights: Rights, since: Iterable[Check]) -> None:
        """Takes the rights of the last training, and what all the replicas have seen since."""
        self.rights = rights
        before = {name: child.suspicion for name, child in rights.children.items()}
        threshold = rights.threshold if rights.HasField("threshold") else None
        suspicions = suspicions_after((check for check in since if check.setup == rights.setup), threshold, before)
        self._rates = {
            name: audit_rate(suspicions[name])
            for name, child in rights.children.items()
            if child.shown.state == LEARNING_STATE_DECIDING
        }

    def holds_for(self, setup: str, agreement: float) -> bool:
        return self.rights.setup == setup and self.rights.agreement >= agreement

    def rate_of(self, child: str) -> float:
        return self._rates.get(child, 1)

    def is_trusted(self, child: str, confidence: float) -> bool:
        """Whether a prediction would decide, but for the odd audit."""
        return self.rate_of(child) < 1 and confidence >= self.rights.threshold

    def advise(self, child: str, confidence: float) -> Advice:
        """Audits come at uneven gaps, so that no pattern in the traffic hides from them, but never at long ones."""
        self._predictions += 1
        if child not in self._rates or confidence < self.rights.threshold:
            return Advice(child, confidence)
        if (streak := self._streaks.get(child)) is None:
            streak = self._streaks[child] = _Streak(self._predictions, self._dice.random())
        rate = self._rates[child]
        streak.length += 1
        streak.credit += rate
        if streak.credit < 1 and rate < 1 and self._predictions - streak.began < _LONGEST_UNAUDITED:
            return Advice(child, confidence, decides=True)
        self._streaks[child] = _Streak(self._predictions, self._dice.uniform(-0.45, 0.35))
        return Advice(child, confidence, audits=streak.length)
