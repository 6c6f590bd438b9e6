"""Predicts with a stored classifier, which takes a few look-ups and one small product."""

from collections.abc import Collection

import numpy as np

from repasse.internal.v1 import learning_pb2 as pb
from repasse.v1.routing_pb2 import RoutingExample

from . import features

# What a linear SVM gives a class that has nothing to do with the text.
_UNRELATED = -1.0


class Classifier:
    def __init__(self, stored: bytes) -> None:
        data = pb.Classifier.FromString(stored)
        self.size = len(stored)
        self._children, self._relearning = list(data.children), set(data.relearning)
        self._features = np.frombuffer(data.features, "<u4")
        self._rarities = np.frombuffer(data.rarities, "<f2")
        self._rarest = self._rarities.max()
        self._weights = np.frombuffer(data.weights, "<f2").reshape(len(self._features), -1)
        self._biases = np.array(data.biases)

    def predict(self, example: RoutingExample, offered: Collection[str]) -> tuple[str, float] | None:
        """The likeliest child and its lead over the next. None if that child is not on offer."""
        counts = features.count([example])
        at = np.searchsorted(self._features, counts.features).clip(max=len(self._features) - 1)
        known = self._features[at] == counts.features
        # What it has never seen still takes its part of the length, so a strange message gets a small lead.
        values = features.values(counts, np.where(known, self._rarities[at], self._rarest).astype(np.float32))
        *for_children, for_relearning, for_staying = (values[known] @ self._weights[at[known]] + self._biases).tolist()
        scores = dict(zip(self._children, for_children, strict=True))
        if last := example.last_speaker:
            scores[last] = scores.get(last, _UNRELATED) + for_staying
        (best, child), (second, _) = sorted(((score, child) for child, score in scores.items()), reverse=True)[:2]
        if self._relearning and child not in self._relearning:
            second = min(best, max(second, for_relearning))
        # Rounded as it is stored, so that equal messages are on the same side of a threshold.
        return (child, round(best - second, 6)) if child in offered else None
