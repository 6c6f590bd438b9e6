"""Kills and freezes services, restarts PostgreSQL, takes the provider down, and brings each back."""

import asyncio
import signal
import time
from collections import Counter

from tests.chaos.plan import DATABASE, PROVIDER

# On a busy machine: from a request's being taken to its record, and from its last check to that taking.
RECORDING_SECONDS, LEAVING_SECONDS = 1.5, 1


def uncut(times, cuts):
    """Those at which no fault could have parted a request from its record. Only one copy may be among them."""
    return [at for at in times if not any(a - RECORDING_SECONDS <= at <= b + LEAVING_SECONDS for a, b in cuts)]


def left_on_waking(opted_out, sent, freezes):
    """A replica that is frozen just after a message's last check still sends it when it wakes."""
    return any(start <= opted_out and end <= sent <= end + LEAVING_SECONDS for start, end in freezes)


class Faults:
    def __init__(self, deployment, postgres, model, tasks):
        self.struck = Counter()
        self.cuts = []
        """The spans of time in which a channels replica could have been parted from the record of a send."""
        self.spans = []
        """Each fault that is over, with its start and its end."""
        self._processes = {process.name: process for process in deployment.processes}
        self._postgres, self._model, self._tasks = postgres, model, tasks
        self._recoveries = {}
        self._database_up = asyncio.Lock()

    @property
    def down(self):
        return [victim for victim, recovery in self._recoveries.items() if not recovery.done()]

    @property
    def freezes(self):
        """Of the channels replicas."""
        spans = [span for span in self.spans if span[0].action == "freeze"]
        return [(start, end) for fault, start, end in spans if fault.victim.startswith("channels")]

    def spans_of(self, *services):
        return [(start, end) for fault, start, end in self.spans if fault.victim.startswith(services)]

    async def strike(self, fault):
        """Faults overlap, but a victim first recovers from its last one."""
        await self._recovered(fault.victim)
        self.struck[fault.action] += 1
        self._recoveries[fault.victim] = self._tasks.start(self._suffer(fault))

    async def end(self):
        for victim in (PROVIDER, DATABASE, *self._processes):
            await self._recovered(victim)

    async def _recovered(self, victim):
        if victim in self._recoveries:
            await self._recoveries[victim]
        if process := self._processes.get(victim):
            assert process.running, f"{victim} ended by itself:\n{process.log()[-4000:]}"

    async def _suffer(self, fault):
        process, start = self._processes.get(fault.victim), time.monotonic()
        sends = fault.victim.startswith("channels")
        self.cuts += [(start, start)] * sends
        if fault.action == "freeze":
            process.signal(signal.SIGSTOP)
            await asyncio.sleep(fault.seconds)
            process.signal(signal.SIGCONT)
            # A request that was about to leave when it froze leaves now.
            self.cuts += [(time.monotonic(), time.monotonic())] * sends
        elif fault.action == "kill":
            process.kill()
            await asyncio.sleep(fault.seconds)
            await self._start(process)
        elif fault.action == "outage":
            self._model.is_down = True
            await asyncio.sleep(fault.seconds)
            self._model.is_down = False
        else:
            async with self._database_up:
                await asyncio.to_thread(self._postgres.restart, "immediate" if fault.action == "crash" else "fast")
            self.cuts.append((start, time.monotonic()))
        self.spans.append((fault, start, time.monotonic()))

    async def _start(self, process):
        """A service that finds no database as it starts exits, and is started again, as a supervisor would."""
        try:
            await process.start()
        except AssertionError:
            async with self._database_up:
                await process.start()
