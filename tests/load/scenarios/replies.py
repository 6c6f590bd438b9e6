"""Reply time with a slow model in one warm conversation, for each way of routing."""

import itertools
import random
import statistics
import time

from repasse.v1.turn_pb2 import TRANSFER_REASON_KEYWORD, TRANSFER_REASON_MODEL, TRANSFER_REASON_STAGE
from tests.load.engine import published
from tests.load.workload import WINDOW, question

STAYING = 0.86
"""The share of follow-up messages that stay on the subject."""

_REASONS = {
    "stage": TRANSFER_REASON_STAGE,
    "keyword": TRANSFER_REASON_KEYWORD,
    "speculation": TRANSFER_REASON_MODEL,
    "model": TRANSFER_REASON_MODEL,
}


async def run(bench):
    async with bench.deployment() as deployment:
        return {routed_by: await _measure(bench, deployment, routed_by) for routed_by in _REASONS}


async def _measure(bench, deployment, routed_by):
    subjects, seconds = _subjects(bench.sizes.replies), []
    async with published(*deployment, routed_by=routed_by) as engine:
        for _ in range(WINDOW // 2):
            await engine.send("contact", question(0))
        before = await bench.model.totals()
        async with bench.model.taking(bench.sizes.model_seconds):
            for subject in subjects:
                start = time.perf_counter()
                turn = await engine.send("contact", question(subject))
                seconds.append(time.perf_counter() - start)
                (transfer,) = (step.transfer for step in turn.trail if step.HasField("transfer"))
                assert transfer.reason == _REASONS[routed_by], transfer
                assert routed_by == "stage" or turn.replies[0].agent == f"specialist_{subject % 6}", turn
        used = await bench.model.totals() - before
    return {
        "p50_ms": statistics.median(seconds) * 1000,
        "mean_ms": statistics.fmean(seconds) * 1000,
        "calls": used["calls"] / len(subjects),
        "tokens": used["tokens"] / len(subjects),
    }


def _subjects(count):
    """Each message's subject, after one on subject 0."""
    changes = set(random.Random(0).sample(range(count), round(count * (1 - STAYING))))
    return list(itertools.accumulate(int(number in changes) for number in range(count)))
