"""Trains a classifier. Only a worker process imports this.

One linear SVM reads the subject from the message. Another reads whether the message stays with whoever spoke last, as
"yes" does. They are trained apart: told the last speaker, the first would lean on that and learn little else.
"""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from repasse.internal.v1.learning_pb2 import Classifier
from repasse.v1.routing_pb2 import RoutingExample

from . import features

MAX_WEIGHTS = 2_000_000
_MAX_FEATURES = 100_000
_FOLDS = 3
_MIN_OF_EACH = 10
"""Of messages that stayed, and of those that did not, to learn the difference from."""

Array = NDArray[Any]


def train(examples: Sequence[RoutingExample], outdated: Sequence[RoutingExample] = ()) -> bytes | None:
    """None if there is nothing to tell apart. Outdated examples show only what is not for the other children."""
    children = sorted({example.choice for example in examples})
    counts = features.count([*examples, *outdated])
    if len(children) < 2 or not (counts.features >> features.GROUP_SHIFT != features.PREVIOUS).any():
        return None
    limit = min(_MAX_FEATURES, MAX_WEIGHTS // (len(children) + 2))
    kept, rarities, matrix = _matrix(counts, len(examples) + len(outdated), limit)
    number, relearning = {child: at for at, child in enumerate(children)}, {example.choice for example in outdated}
    chosen = np.array([number[example.choice] for example in examples])
    last = np.array([number.get(example.last_speaker, -1) for example in examples])

    # What was said before tells whether the subject is open. The subject itself is in the message.
    width, current = max(1, np.count_nonzero(kept >> features.GROUP_SHIFT != features.PREVIOUS)), matrix[: len(chosen)]
    weights, biases = np.zeros((len(kept), len(children) + 2)), np.zeros(len(children) + 2)
    weights[:width, :-2], biases[:-2] = _fit(current[:, :width], chosen, len(children))
    weights[:, -1], biases[-1] = _staying(current, current[:, :width], chosen, last, len(children))
    if outdated:
        # Without them, the children that did not change would take the subjects that now have few examples.
        together = len(children)
        labels = [together if each.choice in relearning else number[each.choice] for each in (*examples, *outdated)]
        columns = [*(at for child, at in number.items() if child not in relearning), together]
        all_weights, all_biases = _fit(matrix[:, :width], np.array(labels), together + 1)
        weights[:width, columns], biases[columns] = all_weights[:, columns], all_biases[columns]
    return Classifier(
        children=children,
        features=kept.astype("<u4").tobytes(),
        rarities=rarities.astype("<f2").tobytes(),
        weights=weights.astype("<f2").tobytes(),
        biases=biases,
        relearning=sorted(relearning),
    ).SerializeToString()


def _matrix(counts: features.Counts, examples: int, limit: int) -> tuple[Array, Array, csr_matrix]:
    """The commonest features, their rarities, and a row for each example."""
    found, columns, seen_in = np.unique(counts.features, return_inverse=True, return_counts=True)
    rarities = (1 + np.log((1 + examples) / (1 + seen_in))).astype(np.float32)
    matrix = csr_matrix((features.values(counts, rarities[columns]), (counts.rows, columns)), (examples, len(found)))
    kept = np.sort(np.argsort(-seen_in, kind="stable")[:limit])
    return found[kept], rarities[kept], matrix[:, kept]


def _fit(matrix: csr_matrix, labels: Array, classes: int) -> tuple[Array, Array]:
    """A column of weights and a bias for each class, including those with no example."""
    weights, biases = np.zeros((matrix.shape[1], classes)), np.full(classes, -1.0)
    if len(present := np.unique(labels)) < 2:
        biases[present] = 1
        return weights, biases
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = LinearSVC(C=1, dual=True, tol=0.1, max_iter=50, random_state=0).fit(matrix, labels)
    # Two classes share one column.
    signs = np.array([-1, 1]) if len(present) == 2 else 1
    weights[:, present], biases[present] = model.coef_.T * signs, model.intercept_ * signs
    return weights, biases


def _staying(matrix: csr_matrix, own: csr_matrix, chosen: Array, last: Array, children: int) -> tuple[Array, float]:
    """What to add to the last speaker's score. Examples that a model has not seen show how far to trust each."""
    follows, stayed = last >= 0, (chosen == last).astype(int)
    stays, leaves = stayed.sum(), follows.sum() - stayed.sum()
    if min(stays, leaves) < _MIN_OF_EACH:
        return np.zeros(matrix.shape[1]), 1.0 if stays > leaves else 0.0
    fold, opinions = np.arange(len(chosen)) * _FOLDS // len(chosen), np.zeros((len(chosen), 2))
    for held in (fold == number for number in range(_FOLDS)):
        weights, biases = _fit(own[~held], chosen[~held], children)
        scores, is_last = own[held] @ weights + biases, np.arange(children) == last[held, None]
        opinions[held, 0] = (scores * is_last).sum(axis=1) - np.where(is_last, -np.inf, scores).max(axis=1)
        weights, biases = _fit(matrix[follows & ~held], stayed[follows & ~held], 2)
        opinions[held, 1] = matrix[held] @ weights[:, 1] + biases[1]
    blend = LogisticRegression().fit(opinions[follows], stayed[follows])
    by_subject, by_staying = max(blend.coef_[0, 0], 1), max(blend.coef_[0, 1], 0)
    weights, biases = _fit(matrix[follows], stayed[follows], 2)
    return weights[:, 1] * by_staying / by_subject, (biases[1] * by_staying + blend.intercept_[0]) / by_subject
