"""Defers a flooding workspace's calls until all of them have arrived.

gRPC hands a server its calls one at a time, in order, and one for every few rounds of the event loop. Work on a flood's
first calls makes those rounds long, so another workspace's call would wait, unseen, behind the whole flood. Once every
call is in, fair shares decide.
"""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from contextvars import ContextVar
from typing import TypeVar

from .workspaces import owning_workspace

Value = TypeVar("Value")

FLOOD_CALLS = 16
"""So many open calls of one workspace may be the start of a flood."""
_LOOK_SECONDS, _LOOK_ROUNDS = 0.003, 12
_MAX_QUIET_LOOKS = 10
_LONGEST_HOLD_SECONDS = 1.0
_SECONDS_BETWEEN_HOLDS = 0.2

_ENTERED: ContextVar["AdmissionControl | None"] = ContextVar("admission", default=None)
_COUNTED: ContextVar[ExitStack] = ContextVar("counted")


class AdmissionControl:
    def __init__(self) -> None:
        self._open: Counter[str] = Counter()
        self._arrivals = 0
        self.hold: asyncio.Future[None] | None = None
        self._next_hold = 0.0

    async def admit(self, workspace: str, serve: Callable[[], Awaitable[Value]]) -> Value:
        home = owning_workspace(workspace)
        _ENTERED.set(self)
        self._arrivals += 1
        self._open[home] += 1
        with ExitStack() as counted:
            counted.callback(self._leave, home)
            _COUNTED.set(counted)
            if self._open[home] > FLOOD_CALLS and _now() >= self._next_hold:
                self.hold = self.hold or asyncio.ensure_future(self._until_quiet())
                await asyncio.shield(self.hold)
            return await serve()

    def _leave(self, home: str) -> None:
        self._open[home] -= 1
        if not self._open[home]:
            del self._open[home]

    async def _until_quiet(self) -> None:
        """Steady traffic soon leaves one look quiet. The more calls have come with no such gap, the more it takes."""
        deadline, first, quiet = _now() + _LONGEST_HOLD_SECONDS, self._arrivals, 0
        while quiet < min(1 + (self._arrivals - first) // FLOOD_CALLS, _MAX_QUIET_LOOKS) and _now() < deadline:
            before = self._arrivals
            await asyncio.sleep(_LOOK_SECONDS)
            # On a busy loop that time can pass in one round, which is too few for a call to come in.
            for _ in range(_LOOK_ROUNDS):
                await asyncio.sleep(0)
            quiet = quiet + 1 if self._arrivals == before else 0
        self.hold, self._next_hold = None, _now() + _SECONDS_BETWEEN_HOLDS


def stop_counting() -> None:
    """For a call whose work is stored, and which now only waits. Many of those are no flood."""
    _COUNTED.get(ExitStack()).close()


async def wait_while_flooded() -> None:
    """For a call that came in earlier and has queued since: it waits too while its server is holding a flood."""
    if (admission := _ENTERED.get()) and admission.hold:
        await asyncio.shield(admission.hold)


def _now() -> float:
    return asyncio.get_running_loop().time()
