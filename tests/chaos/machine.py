"""How busy the machine is, since a run that it cannot bear overruns the checker's allowances of time."""

import asyncio
import time

import psutil

_TICK_SECONDS, _TICKS_A_SAMPLE = 0.1, 50


class Machine:
    def __init__(self):
        self.samples = []
        """Every few seconds: the time, the share of the processors that was busy, and this process's longest stall."""
        self.own_seconds = 0

    @property
    def busy(self):
        return sum(busy for _, busy, _ in self.samples) / max(1, len(self.samples))

    async def watch(self):
        start = time.process_time()
        psutil.cpu_percent()
        while True:
            stall = 0
            for _ in range(_TICKS_A_SAMPLE):
                due = time.monotonic() + _TICK_SECONDS
                await asyncio.sleep(_TICK_SECONDS)
                stall = max(stall, time.monotonic() - due)
            self.samples.append((time.monotonic(), psutil.cpu_percent() / 100, stall))
            self.own_seconds = time.process_time() - start
