"""One workspace floods the services with messages and hostile files, while another's contacts are timed."""

import asyncio
import itertools
import json
import statistics
import time
from collections import Counter

from repasse.client import RepasseError
from repasse.v1.config_pb2 import GetVersionRequest, PublishRequest, ValidateFileRequest
from repasse.v1.router_pb2 import RouteRequest
from tests.config.slow_pdf import slow_pdf
from tests.load.engine import published
from tests.load.workload import question

_SLOW_SCHEMA = json.dumps({"patternProperties": {"^(\\w+ ?)*$": {}}, "additionalProperties": False})
_ACCENTS = "a" + "\u0301\u0316" * 32_000
_SECONDS_BETWEEN = 0.1


async def run(bench):
    async with (
        bench.deployment() as deployment,
        published(*deployment, routed_by="keyword") as hostile,
        published(*deployment) as quiet,
    ):
        floods = await _floods(hostile, bench.sizes.flood_messages, bench.sizes.flood_files)
        await quiet.converse(["warm"], 3)
        alone = await _timed(quiet, "alone", asyncio.ensure_future(asyncio.sleep(bench.sizes.flood_messages / 200)))
        start = time.monotonic()
        flooding = asyncio.gather(*map(_outcome, floods))
        beside = await _timed(quiet, "beside", flooding)
        return {"alone": alone, "beside": beside, "seconds": time.monotonic() - start, "flood": Counter(await flooding)}


async def _floods(hostile, messages, files):
    """Each kind of work, as coroutines that have not started."""
    client, workspace = hostile.client, hostile.workspace
    file = (await client.config.GetVersion(GetVersionRequest(workspace=workspace))).version.file
    root = file.agents[0]
    file.agents.add(id="strict", name="strict", model=root.model, input_schema=_SLOW_SCHEMA)
    await client.config.Publish(PublishRequest(workspace=workspace, file=file))
    file.knowledge.add(name="base", documents=[{"path": "drawings.pdf", "content": slow_pdf()}])
    asked = [{"author": "AUTHOR_CONTACT", "text": question(0)}]

    def send(text, number, agent_id=root.id):
        return client.send(workspace, text, contact=f"flood-{number}", agent_id=agent_id)

    return [
        *(send(question(0), number) for number in range(messages)),
        *(send(f"{_ACCENTS} {question(0)}", f"accents-{number}") for number in range(files)),
        *(send(json.dumps({"a" * 40 + "!": 1}), f"schema-{number}", "strict") for number in range(files)),
        # Its caller gives up after a while, as a person would.
        *(
            client.config.ValidateFile(ValidateFileRequest(workspace=workspace, file=file), timeout=files * 2.5)
            for _ in range(files)
        ),
        *(
            client.router.Route(RouteRequest(workspace=workspace, agent_id=root.id, messages=asked))
            for _ in range(messages // 2)
        ),
    ]


async def _outcome(work):
    try:
        await work
    except RepasseError as error:
        return error.code.name
    return "OK"


async def _timed(engine, name, until):
    """New contacts write at a steady rate, whether or not the earlier ones have been answered."""

    async def one(number):
        start = time.perf_counter()
        await engine.send(f"{name}-{number}", question(0))
        return (time.perf_counter() - start) * 1000

    sent = []
    for number in itertools.count():
        sent.append(asyncio.ensure_future(one(number)))
        if (await asyncio.wait([until], timeout=_SECONDS_BETWEEN))[0] and number:
            break
    times = await asyncio.gather(*sent)
    cuts = statistics.quantiles(times, n=100, method="inclusive")
    return {"messages": len(times), "p50_ms": cuts[49], "p95_ms": cuts[94], "max_ms": max(times)}
