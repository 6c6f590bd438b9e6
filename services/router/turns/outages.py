"""Brings back the turns that wait for a model: one at a time while it is down, then twice as many each round."""

import time
from collections.abc import Callable

from ...runtime.database import Database
from ...runtime.retry import backoff
from .. import metrics
from . import parked

_PROBE_SECONDS = 1, 8


class _Ramp:
    def __init__(self) -> None:
        self.window = 1
        """How many turns may be tried again at once, by all replicas together."""
        self._waits = backoff(*_PROBE_SECONDS)
        self.hold_back()

    def hold_back(self) -> None:
        self.next_try = time.monotonic() + next(self._waits)


class Outages:
    """Each workspace has a ramp of its own, since what looks like an outage may be its own short `timeout`."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._ramps: dict[tuple[str, str], _Ramp] = {}

    async def resume_some(self, wake: Callable[[str, str], None]) -> None:
        """`wake` takes a workspace and a conversation's id."""
        found = await parked.count(self._database)
        metrics.WAITING.set(sum(waiting.turns for waiting in found))
        self._ramps = {waiting[:2]: self._ramps.get(waiting[:2]) or _Ramp() for waiting in found}
        for workspace, model, turns, idle in found:
            ramp = self._ramps[workspace, model]
            room = min(idle, ramp.window - (turns - idle))
            if room > 0 and time.monotonic() >= ramp.next_try:
                for conversation_id in await parked.resume(self._database, workspace, model, room):
                    wake(workspace, conversation_id)

    def note_try(self, workspace: str, model: str, *, answered: bool) -> None:
        if (ramp := self._ramps.get((workspace, model))) is None:
            return
        if answered:
            ramp.window, ramp.next_try = ramp.window + 1, 0
        elif ramp.window > 1:
            ramp.window //= 2
        else:
            ramp.hold_back()
