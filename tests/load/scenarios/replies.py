"""Reply time with a slow model in one warm conversation, for each way of routing."""

import asyncio
import itertools
import random
import statistics
import time

from repasse.v1.turn_pb2 import (
    TRANSFER_REASON_KEYWORD,
    TRANSFER_REASON_LEARNED,
    TRANSFER_REASON_MODEL,
    TRANSFER_REASON_STAGE,
)
from tests.load.engine import published
from tests.load.workload import WINDOW, question

STAYING = 0.86
"""The share of follow-up messages that stay on the subject."""

_REASONS = {
    "stage": {TRANSFER_REASON_STAGE},
    "keyword": {TRANSFER_REASON_KEYWORD},
    "learning": {TRANSFER_REASON_LEARNED, TRANSFER_REASON_MODEL},
    "speculation": {TRANSFER_REASON_MODEL},
    "model": {TRANSFER_REASON_MODEL},
}
_MESSAGES_OF_A_CONTACT, _CONTACTS_AT_ONCE = 15, 16


async def run(bench):
    async with bench.deployment() as deployment:
        sizes = bench.sizes
        rows = {routed_by: await _measure(bench, deployment, routed_by, sizes.replies) for routed_by in _REASONS}
        quiet = await _measure(bench, deployment, "stage", sizes.quiet_replies, sizes.quiet_seconds)
    return {"stage": rows["stage"], "quiet": quiet} | rows


async def _measure(bench, deployment, routed_by, count, pause=0):
    subjects, seconds = _subjects(count), []
    async with published(*deployment, routed_by=routed_by) as engine:
        if routed_by == "learning":
            await _teach(engine, bench.sizes.lessons)
        for _ in range(WINDOW // 2):
            await engine.send("contact", question(0))
        before = await bench.model.totals()
        async with bench.model.taking(bench.sizes.model_seconds):
            for subject in subjects:
                await asyncio.sleep(pause)
                start = time.perf_counter()
                turn = await engine.send("contact", question(subject))
                seconds.append(time.perf_counter() - start)
                (transfer,) = (step.transfer for step in turn.trail if step.HasField("transfer"))
                assert transfer.reason in _REASONS[routed_by], transfer
                assert routed_by == "stage" or turn.replies[0].agent == f"specialist_{subject % 6}", turn
        used = await bench.model.totals() - before
    return {
        "p50_ms": statistics.median(seconds) * 1000,
        "mean_ms": statistics.fmean(seconds) * 1000,
        "calls": used["calls"] / len(subjects),
        "tokens": used["tokens"] / len(subjects),
    }


async def _teach(engine, count):
    """Many contacts write, and change the subject as often as the one who is measured."""
    subjects, starts = _subjects(count), iter(range(0, count, _MESSAGES_OF_A_CONTACT))

    async def play():
        for start in starts:
            for subject in subjects[start : start + _MESSAGES_OF_A_CONTACT]:
                await engine.send(f"earlier-{start}", question(subject))

    await asyncio.gather(*(play() for _ in range(_CONTACTS_AT_ONCE)))


def _subjects(count):
    """Each message's subject, after one on subject 0."""
    changes = set(random.Random(0).sample(range(count), round(count * (1 - STAYING))))
    return list(itertools.accumulate(int(number in changes) for number in range(count)))
