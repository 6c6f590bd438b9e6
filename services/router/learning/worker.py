"""A worker's part in a training: from the stored examples to a classifier and its thresholds."""

from collections.abc import Sequence
from typing import Any

from repasse.v1.routing_pb2 import RoutingExample

from .evidence import calibrate
from .rules import comparison_of

MIN_EXAMPLES = 10


def train_and_calibrate(
    rows: Sequence[Sequence[Any]], setup: str, children: list[str], agreement: float
) -> tuple[bytes, bytes | None]:
    """Each row is an example and its check."""
    # The router imports this module to name the function, and must not load scikit-learn.
    from .training import train

    thresholds, teaching = calibrate([comparison_of(*row[1:]) for row in rows], setup, children, agreement)
    stored = {at: RoutingExample.FromString(row[0]) for at, row in enumerate(rows)}
    examples = [stored.pop(at) for at in teaching]
    classifier = train(examples, list(stored.values())) if len(examples) >= MIN_EXAMPLES else None
    return thresholds.SerializeToString(), classifier
