"""The worker processes that this process has started."""

import asyncio
from contextlib import suppress

import psutil

from repasse.runtime.workers import process


def workers(parent=None):
    found = set()
    for child in psutil.Process(parent).children():
        with suppress(psutil.NoSuchProcess):
            if process.__name__ in child.cmdline():
                found.add(child)
    return found


def is_gone(worker):
    try:
        return not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


async def until(condition):
    """Another process sets no event here."""
    async with asyncio.timeout(60):
        while not (found := condition()):  # noqa: ASYNC110
            await asyncio.sleep(0.01)
    return found


async def busy_worker():
    """The worker that a job is keeping on the processor."""

    def seconds(worker):
        with suppress(psutil.NoSuchProcess):
            return worker.cpu_times().user
        return 0

    before = {worker: seconds(worker) for worker in workers()}
    return await until(lambda: next((w for w in workers() if seconds(w) > before.get(w, 0) + 0.1), None))
