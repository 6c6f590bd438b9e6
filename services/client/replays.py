"""Replaying many turns, as the command and the console both do: which, at what cost, and what each came to."""

import copy
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple, Self

from repasse.v1 import replay_pb2 as pb
from repasse.v1.flags_pb2 import ListFlagsRequest
from repasse.v1.usage_pb2 import GetUsageRequest

from ..runtime.errors import NotFound
from ..translation import _
from .client import Client, pages

AT_ONCE = 3
"""As many as a router runs for one workspace."""
MAX_FAILURES = 5
"""So many in a row stop the rest."""


class Outcome(StrEnum):
    """What matters most comes first."""

    FAILED = "failed"
    DIVERGED = "diverged"
    CHANGED = "changed"
    TEXT_ONLY = "changed in text only"
    SAME = "the same"
    NOT_REPLAYED = "not replayed"


_OUTCOMES = {
    pb.REPLAY_STATUS_FAILED: Outcome.FAILED,
    pb.REPLAY_STATUS_DIVERGED: Outcome.DIVERGED,
    pb.REPLAY_STATUS_CHANGED: Outcome.CHANGED,
    pb.REPLAY_STATUS_SAME: Outcome.SAME,
}


def outcome_of(replay: pb.ReplayTurnResponse) -> Outcome:
    outcome = _OUTCOMES.get(replay.status, Outcome.NOT_REPLAYED)
    return Outcome.TEXT_ONLY if outcome is Outcome.CHANGED and replay.differences == ["text"] else outcome


class Estimate(NamedTuple):
    turns: int
    model_calls: int
    cost_micros: int
    unpriced_models: list[str]
    left_micros: int | None
    """Under this month's cap, if there is one."""

    @classmethod
    async def of(cls, client: Client, workspace: str, dry_runs: Iterable[pb.ReplayTurnResponse]) -> Self:
        ready = [one for one in dry_runs if one.status == pb.REPLAY_STATUS_READY]
        usage = await client.router.GetUsage(GetUsageRequest(workspace=workspace))
        cap = usage.limits.monthly_cost_micros
        return cls(
            len(ready),
            sum(one.usage.model_calls for one in ready),
            sum(one.usage.cost_micros for one in ready),
            list(dict.fromkeys(model for one in ready for model in one.unpriced_models)),
            max(cap - usage.month_cost_micros, 0) if cap else None,
        )

    @property
    def uses_up_the_cap(self) -> bool:
        """Live replies would then stop."""
        return self.left_micros is not None and self.cost_micros >= max(self.left_micros, 1)


async def flagged_turns(client: Client, workspace: str) -> list[str]:
    """Newest first. Of like questions, the latest stands for the rest."""
    listed = pages(client.router.ListFlags, ListFlagsRequest(workspace=workspace, page_size=100))
    return sorted({flag.turn_id async for page in listed for flag in page.flags}, reverse=True)


async def latest_turns(client: Client, workspace: str, most: int) -> list[str]:
    ids: list[str] = []
    async for page in pages(client.router.ListTurns, pb.ListTurnsRequest(workspace=workspace, page_size=most)):
        if len(ids := [*ids, *(turn.id for turn in page.turns)]) >= most:
            break
    return ids[:most]


async def replay_turn(client: Client, shared: pb.ReplayTurnRequest, id_: str) -> pb.ReplayTurnResponse:
    """A turn that has gone since it was chosen does not stop the others."""
    request = copy.deepcopy(shared)
    request.turn_id = id_
    try:
        return await client.router.ReplayTurn(request)
    except NotFound:
        why = _("there is no such turn; it may have been deleted")
        return pb.ReplayTurnResponse(status=pb.REPLAY_STATUS_NOT_REPLAYABLE, reason=why)
