"""Funnels, their stages' names, and `Prefix*` patterns."""

import math
from collections.abc import Iterable
from typing import TypeVar

from google.protobuf.duration_pb2 import Duration

from repasse.v1.workspace_pb2 import STAGE_KIND_LOST, STAGE_KIND_WON, Funnel, WorkspaceFile

from .folding import fold

Owner = TypeVar("Owner")

_AFTER_A_LOSS = Duration(seconds=30 * 86_400)


def matches(pattern: str, stage: str) -> bool:
    key = fold(pattern)
    return fold(stage).startswith(key[:-1]) if key.endswith("*") else fold(stage) == key


def owner_of(stage: str, claims: Iterable[tuple[Owner, Iterable[str]]]) -> Owner | None:
    """Whose pattern fits the stage best: an exact name beats a prefix, and a longer prefix beats a shorter one."""
    fitting = [
        (len(fold(pattern)) if fold(pattern).endswith("*") else math.inf, owner)
        for owner, patterns in claims
        for pattern in patterns
        if stage and matches(pattern, stage)
    ]
    return max(fitting, key=lambda fit: fit[0])[1] if fitting else None


def funnel_named(file: WorkspaceFile, name: str) -> Funnel | None:
    return next((funnel for funnel in file.funnels if fold(funnel.name) == fold(name)), None)


def stage_names(funnel: Funnel | None) -> list[str]:
    """Every canonical name: the stages, then the vocabulary."""
    return [] if funnel is None else [stage.name for stage in (*funnel.stages, *funnel.vocabulary)]


def silences_before_a_new_deal(funnel: Funnel) -> dict[int, Duration]:
    """By the kind of the deal that is closed."""
    after = funnel.new_deal_after
    silences: dict[int, Duration] = {STAGE_KIND_LOST: after.lost if after.HasField("lost") else _AFTER_A_LOSS}
    return silences | ({STAGE_KIND_WON: after.won} if after.HasField("won") else {})
