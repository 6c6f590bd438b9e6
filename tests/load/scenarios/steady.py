"""Many conversations and a slow model at a steady rate, sent by `repasse load`."""

import asyncio
import json
import statistics
import subprocess

from tests.load.meter import memory_mb
from tests.load.workload import SPECIALISTS, question
from tests.support.processes import REPASSE, environment_in

_PARTS = 5
_SAMPLES_IN_A_PART = 12


async def run(bench):
    sizes = bench.sizes
    async with bench.repasse() as engine:
        await engine.converse(["first"], 1)
        before = await bench.model.totals()
        async with bench.model.taking(sizes.steady_model_seconds):
            sending = load(bench, engine, sizes.steady_rate, sizes.steady_seconds, sizes.steady_conversations)
            summary, memory = await asyncio.gather(sending, _memory(engine, sizes.steady_seconds))
        calls = (await bench.model.totals() - before)["calls"]
    # A turn is two model calls in a row. All the rest counts as the engine's, even the mock's own lateness.
    model_ms = 2 * sizes.steady_model_seconds * 1000
    return {
        "sent": summary["sent"],
        "completed": summary["statuses"].get("COMPLETED", 0),
        "causes": summary["causes"],
        "model_calls": calls,
        "own_ms": {name: ms - model_ms for name, ms in summary["latency_ms"].items()},
        "memory_mb": memory,
    }


async def load(bench, engine, rate, seconds, conversations):
    process = await asyncio.create_subprocess_exec(
        *(*REPASSE, "load", engine.workspace, "--json", "--rate", str(rate)),
        *("--conversations", str(conversations), "--duration", f"{seconds:g}s"),
        *(f"--message={question(subject)}" for subject in range(len(SPECIALISTS))),
        cwd=bench.folder,
        env=environment_in(bench.folder) | engine.client_env,
        stdout=subprocess.PIPE,
    )
    try:
        return json.loads((await process.communicate())[0])
    finally:
        if process.returncode is None:
            process.kill()


async def _memory(engine, seconds):
    """The mean in each fifth of the run."""

    async def sample():
        await asyncio.sleep(seconds / _PARTS / _SAMPLES_IN_A_PART)
        return memory_mb(engine)

    return [statistics.fmean([await sample() for _ in range(_SAMPLES_IN_A_PART)]) for _ in range(_PARTS)]
