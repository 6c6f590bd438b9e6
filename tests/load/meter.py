"""Measures engines from outside their processes, all in the same way."""

import statistics
import time
from contextlib import suppress

import psutil


def memory_mb(engine):
    """Resident memory. Pages that Repasse's four processes share are counted four times."""
    return sum(psutil.Process(pid).memory_info().rss for pid in engine.pids.values()) / 2**20


async def in_rounds(bench, contestants):
    """Each contestant's medians. A contestant is an engine and a function from a round's number to conversations.

    They play one at a time, and each round starts with the next one, so that a slow spell hits them alike.
    """
    samples = [[] for _ in contestants]
    for number in range(bench.sizes.rounds):
        for offset in range(len(contestants)):
            index = (number + offset) % len(contestants)
            engine, conversations = contestants[index]
            samples[index].append(await _per_turn(bench, engine, conversations(number)))
    return [
        {
            "engine": engine.title,
            **{name: statistics.median(sample[name] for sample in rounds) for name in rounds[0]},
            "cpu_ms_of_rounds": [sample["cpu_ms"] for sample in rounds],
            "memory_mb": memory_mb(engine),
        }
        for (engine, _), rounds in zip(contestants, samples, strict=True)
    ]


async def _per_turn(bench, engine, conversations):
    turns = len(conversations) * bench.sizes.turns
    before = await totals(bench, engine)
    await engine.converse(conversations, bench.sizes.turns)
    after = await totals(bench, engine)
    used = {name: (after[name] - before[name]) / turns for name in after}
    assert used.pop("calls") == 2, f"{engine.title} must call the model twice a turn"
    return used


async def totals(bench, engine):
    model = await bench.model.totals()
    own = {f"{name}_cpu_ms": _cpu_ms(psutil.Process(pid)) for name, pid in engine.pids.items()}
    postmaster = psutil.Process(bench.postgres.pid)
    return {
        "cpu_ms": sum(own.values()),
        **own,
        "database_cpu_ms": sum(map(_cpu_ms, [postmaster, *postmaster.children()])),
        "caller_cpu_ms": time.process_time() * 1000,
        "calls": model["calls"],
        "request_kb": model["request_bytes"] / 1000,
    }


def _cpu_ms(process):
    """User and system time, of every thread and of the children that have ended."""
    with suppress(psutil.NoSuchProcess):
        return sum(process.cpu_times()[:4]) * 1000
    return 0
