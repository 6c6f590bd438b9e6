"""Open-loop load: messages leave on a fixed schedule, however slowly they are answered."""

import asyncio
import math
import statistics
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from repasse.v1.turn_pb2 import TURN_STATUS_COMPLETED, TURN_STATUS_MERGED, Turn, TurnStatus

from ..client import RepasseError


@dataclass
class Measurement:
    sent: int
    seconds: float = 0
    """From the first message's scheduled time to the last outcome."""
    latencies: list[float] = field(default_factory=list)
    """Of the answered messages, in seconds from each one's scheduled time. A quick refusal would flatter them."""
    statuses: Counter[str] = field(default_factory=Counter)
    errors: Counter[str] = field(default_factory=Counter)
    """Calls that ended with no turn, by reason."""
    causes: dict[str, str] = field(default_factory=dict)
    """What the first failure of each kind said."""
    longest_lag: float = 0
    """The most seconds by which the generator itself fell behind its schedule."""

    def summary(self) -> dict[str, object]:
        return {
            "sent": self.sent,
            "answered": len(self.latencies),
            "seconds": round(self.seconds, 3),
            "answered_per_second": round(len(self.latencies) / self.seconds, 2),
            "latency_ms": self.latency_ms(),
            "statuses": dict(self.statuses),
            "errors": dict(self.errors),
            "causes": self.causes,
            "longest_lag_ms": round(self.longest_lag * 1000, 1),
        }

    def latency_ms(self) -> dict[str, float]:
        """Empty if nothing was answered."""
        if not (ordered := sorted(self.latencies)):
            return {}
        seconds = {f"p{rank}": percentile(ordered, rank) for rank in (50, 95, 99)}
        seconds |= {"max": ordered[-1], "mean": statistics.fmean(ordered)}
        return {name: round(value * 1000, 1) for name, value in seconds.items()}


def percentile(ordered: Sequence[float], rank: float) -> float:
    """By nearest rank, so that it is always a value that was measured."""
    return ordered[max(math.ceil(len(ordered) * rank / 100), 1) - 1]


async def measure(
    send: Callable[[int], Awaitable[Turn]], *, rate: float, total: int, on_outcome: Callable[[], None] = lambda: None
) -> Measurement:
    """Calls `send` with 0, 1, 2... `rate` times a second, `total` times, and waits for every outcome.

    Counting from the scheduled time, not the actual one, keeps a stall on either side in the figures.
    """
    result, start = Measurement(sent=total), time.perf_counter()

    async def send_one(number: int, due: float) -> None:
        result.longest_lag = max(result.longest_lag, time.perf_counter() - due)
        try:
            turn = await send(number)
        except RepasseError as error:
            result.errors[error.reason] += 1
            result.causes.setdefault(error.reason, error.message)
        else:
            status = TurnStatus.Name(turn.status).removeprefix("TURN_STATUS_")
            result.statuses[status] += 1
            if turn.status in (TURN_STATUS_COMPLETED, TURN_STATUS_MERGED):
                result.latencies.append(time.perf_counter() - due)
            elif turn.HasField("error"):
                result.causes.setdefault(status, turn.error.message)
        on_outcome()

    async with asyncio.TaskGroup() as calls:
        for number in range(total):
            due = start + number / rate
            # A timer may fire a little early, and a message sent early would seem quicker than it was.
            while True:
                await asyncio.sleep(max(due - time.perf_counter(), 0))
                if time.perf_counter() >= due:
                    break
            calls.create_task(send_one(number, due))
    result.seconds = time.perf_counter() - start
    return result
