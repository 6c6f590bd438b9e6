"""CPU per turn over HTTP and JSON, beside the same turn over gRPC."""

import tempfile
from contextlib import AsyncExitStack, asynccontextmanager
from uuid import uuid4

import aiohttp

from tests.load import workload
from tests.load.engine import deployed, published
from tests.load.scenarios.cpu import compare
from tests.support.ports import free_port
from tests.support.stack import SERVICES


async def run(bench):
    together = bench.repasse_together(bench.postgres.new_database())
    starts = bench.repasse(), _over_http(bench, together=False), together, _over_http(bench, together=True)
    return await compare(bench, starts, ())


@asynccontextmanager
async def _over_http(bench, *, together):
    folder, url, port = tempfile.mkdtemp(dir=bench.folder), bench.postgres.new_database(), free_port()
    options = {"together": together, "services": (*SERVICES, "http"), "env": {"REPASSE_HTTP_PORT": str(port)}}
    async with AsyncExitStack() as stack:
        deployment = await stack.enter_async_context(deployed(folder, url, bench.model.url, **options))
        engine = await stack.enter_async_context(published(*deployment))
        headers = {"Authorization": f"Bearer {engine.client_env['REPASSE_API_KEY']}"}
        session = await stack.enter_async_context(aiohttp.ClientSession(f"http://127.0.0.1:{port}", headers=headers))

        async def reply_to(address, text):
            body = {
                "workspace": engine.workspace,
                "text": text,
                "contact": {"address": address},
                "requestId": uuid4().hex,
            }
            async with session.post("/repasse.v1.RouterService/SendMessage", json=body) as response:
                (reply,) = (await response.json())["turn"]["replies"]
            assert reply["text"] == workload.REPLY
            return reply["text"]

        engine.title += ", over HTTP"
        engine.converse = lambda conversations, turns: workload.converse(reply_to, conversations, turns)
        yield engine
