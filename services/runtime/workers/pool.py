"""Runs a function in a worker process, in its workspace's fair share, and kills the worker at a limit.

The standard library's pools can kill no single job, and forking a process that serves gRPC is unsafe.
"""

import asyncio
import pickle
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from subprocess import PIPE, Popen
from typing import Any, TypeVar, TypeVarTuple

from ..fair_limiter import FairLimiter
from . import process

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")

IDLE_SECONDS = 60.0
# A job that hangs without computing is ended by the clock, at this multiple of its limit plus the time to start.
_CLOCK_FACTOR, _START_SECONDS = 10, 30.0


class OverLimit(Exception):
    """A job's worker was killed. The text names the limit, as what follows a subject: "takes more than ..."."""


class Workers:
    """Up to `slots` processes, of which a workspace uses one at a time.

    They start when they are needed, and end when they are idle or this process does: there is nothing to close.
    """

    def __init__(self, what: str, *, slots: int, megabytes: int, max_waiting: int = sys.maxsize) -> None:
        self._megabytes = megabytes
        self._limiter = FairLimiter(what, slots=slots, each=1, max_waiting=max_waiting)
        # Their own, so that the shared ones stay free. They only wait on pipes.
        self._threads = ThreadPoolExecutor(slots, "worker")
        self._idle: dict[_Worker, asyncio.TimerHandle] = {}

    async def run(
        self, workspace: str, seconds: float, function: Callable[[*Arguments], Result], *arguments: *Arguments
    ) -> Result:
        """`function(*arguments)`, within `seconds` of processor time. Cancelling this kills the worker.

        The function must have no side effect, and all that goes in and out is pickled. Raises what the function
        raises, OverLimit, or ResourceExhausted if the workspace has `max_waiting` jobs waiting.
        """
        async with self._limiter.slot(workspace):
            job = pickle.dumps((seconds, function, arguments))
            while True:
                worker, is_new = self._take()
                try:
                    answer = await self._ask(worker, job, seconds * _CLOCK_FACTOR + _START_SECONDS)
                except TimeoutError:
                    raise _too_slow(seconds) from None
                if answer is not None:
                    break
                if sys.platform != "win32" and worker.exit_code == -signal.SIGPROF:
                    raise _too_slow(seconds)
                # A used worker may have died while idle, or of what earlier jobs left in its memory.
                if is_new and worker.exit_code == process.OUT_OF_MEMORY:
                    raise OverLimit(f"needs more than the limit of {self._megabytes:,} MB of memory")
                if is_new:
                    raise OverLimit(f"ends the process that works on it (exit code {worker.exit_code})")
            self._idle[worker] = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._retire, worker)
        result: Result = answer[0]
        if answer[1] is not None:
            raise answer[1]
        return result

    def _take(self) -> tuple["_Worker", bool]:
        if not self._idle:
            return _Worker(self._megabytes), True
        worker, retirement = self._idle.popitem()
        retirement.cancel()
        return worker, False

    async def _ask(self, worker: "_Worker", job: bytes, clock_seconds: float) -> tuple[Any, Exception | None] | None:
        asked = self._threads.submit(worker.ask, job)
        try:
            async with asyncio.timeout(clock_seconds):
                return await asyncio.wrap_future(asked)
        except BaseException:
            worker.kill()
            asked.add_done_callback(lambda _: worker.close())
            raise

    def _retire(self, worker: "_Worker") -> None:
        del self._idle[worker]
        self._threads.submit(worker.close)


class _Worker:
    def __init__(self, megabytes: int) -> None:
        self._command = [sys.executable, "-P", "-m", process.__name__, str(megabytes)]
        self._process: Popen[bytes] | None = None
        self._killed = threading.Event()
        self.exit_code: int | None = None

    def ask(self, job: bytes) -> tuple[Any, Exception | None] | None:
        """Blocks for the job's result and error. None if the process ended first."""
        # In a session of its own, so that Ctrl-C leaves it to finish the turns that are draining.
        running = self._process = self._process or Popen(self._command, stdin=PIPE, stdout=PIPE, start_new_session=True)
        assert running.stdin and running.stdout
        if not self._killed.is_set():
            with suppress(BrokenPipeError, EOFError, pickle.UnpicklingError):
                running.stdin.write(job)
                running.stdin.flush()
                answer: tuple[Any, Exception | None] = pickle.load(running.stdout)
                return answer
        self.close()
        return None

    def kill(self) -> None:
        self._killed.set()
        if self._process:
            self._process.kill()

    def close(self) -> None:
        if self._process:
            with suppress(BrokenPipeError), self._process:
                self.kill()
            self.exit_code = self._process.returncode


def _too_slow(seconds: float) -> OverLimit:
    return OverLimit(f"takes more than the limit of {seconds:g} s of processor time")
