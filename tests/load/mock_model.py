"""A Chat Completions server that takes a set time and counts what it is sent, in a process of its own.

An orchestrator gets a transfer to the specialist that the last question names. Any other agent gets the reply,
after a search if the question asks for one. An instruction can dictate either.
A text's embedding is noise that the text seeds.
"""

import asyncio
import base64
import json
import re
import sys
import time
import zlib
from collections import Counter
from contextlib import asynccontextmanager, suppress

from aiohttp import ClientConnectionError, ClientSession, web

from tests.load.workload import ORCHESTRATOR_PROMPT, REPLY, ROOT
from tests.support.ports import free_port
from tests.support.waiting import eventually

_SUBJECT = re.compile(rb"qualify for benefit type (\d)")
_LOOK_UP = re.compile(r"Look up: ([a-z ]+)")
_DICTATED = re.compile(r"(Choose|Say) <<(.*?)>>", re.DOTALL)
_BYTES_PER_TOKEN = 4
DIMENSIONS = 1_536


class MockModel:
    """The benchmark's side of the server."""

    def __init__(self, session, port):
        self._session, self._root = session, f"http://127.0.0.1:{port}"
        self.url = f"{self._root}/v1"

    async def totals(self):
        """Its `calls`, `request_bytes` and `tokens` so far. A call that was cancelled counts in full."""
        async with self._session.get(f"{self._root}/totals") as response:
            return Counter(await response.json())

    @asynccontextmanager
    async def taking(self, seconds):
        """Outside this block, it answers at once."""
        await self._set_delay(seconds)
        try:
            yield
        finally:
            await self._set_delay(0)

    async def is_up(self):
        with suppress(ClientConnectionError):
            await self.totals()
            return True
        return False

    async def _set_delay(self, seconds):
        async with self._session.put(f"{self._root}/delay", json=seconds, raise_for_status=True):
            pass


@asynccontextmanager
async def mock_model():
    port = free_port()
    process = await asyncio.create_subprocess_exec(sys.executable, "-m", __name__, str(port), cwd=ROOT)
    try:
        async with ClientSession() as session:
            model = MockModel(session, port)
            await eventually(model.is_up)
            yield model
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()


class _Server:
    def __init__(self):
        self._delay, self._totals = 0, Counter()

    async def complete(self, request):
        due, raw = time.monotonic() + self._delay, await request.read()
        body, number = json.loads(raw), self._totals["calls"]
        last, function = body["messages"][-1], None
        instruction = str(body["messages"][0]["content"])
        if dictated := _DICTATED.search(instruction) or _DICTATED.search(str(last["content"])):
            function = _transfer(dictated[2], body["tools"]) if dictated[1] == "Choose" else None
        elif ORCHESTRATOR_PROMPT in instruction:
            function = _transfer(f"specialist_{int(_SUBJECT.findall(raw)[-1])}", body["tools"])
        elif last["role"] == "user" and (asked := _LOOK_UP.search(str(last["content"]))):
            function = {"name": "search_knowledge", "arguments": json.dumps({"query": asked[1]})}
        if function:
            message = {
                "content": None,
                "tool_calls": [{"id": f"call_{number}", "type": "function", "function": function}],
            }
        else:
            message = {"content": dictated[2] if dictated else REPLY}
        read, written = len(raw) // _BYTES_PER_TOKEN, len(json.dumps(message)) // _BYTES_PER_TOKEN
        self._totals.update(calls=1, request_bytes=len(raw), tokens=read + written)
        if self._delay:
            await asyncio.sleep(due - time.monotonic())
        choice = {"message": {"role": "assistant", **message}, "finish_reason": "tool_calls" if function else "stop"}
        return web.json_response(
            {
                "id": f"chatcmpl-{number}",
                "object": "chat.completion",
                "created": 1,
                "model": body["model"],
                "choices": [{"index": 0, **choice}],
                "usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written},
            }
        )

    async def embed(self, request):
        import numpy as np

        texts = (await request.json())["input"]
        vectors = (np.random.default_rng(zlib.crc32(text.encode())).standard_normal(DIMENSIONS, "f") for text in texts)
        data = [{"index": at, "embedding": base64.b64encode(vector).decode()} for at, vector in enumerate(vectors)]
        return web.json_response({"data": data})

    async def totals(self, request):
        return web.json_response(self._totals)

    async def set_delay(self, request):
        self._delay = await request.json()
        return web.Response()


def _transfer(specialist, tools):
    """Some engines offer one tool that takes a name, and others a tool for each specialist."""
    if any(tool["function"]["name"] == "transfer_to_agent" for tool in tools):
        return {"name": "transfer_to_agent", "arguments": json.dumps({"agent_name": specialist})}
    return {"name": f"transfer_to_{specialist}", "arguments": "{}"}


if __name__ == "__main__":
    server, app = _Server(), web.Application()
    app.router.add_post("/v1/chat/completions", server.complete)
    app.router.add_post("/v1/embeddings", server.embed)
    app.router.add_get("/totals", server.totals)
    app.router.add_put("/delay", server.set_delay)
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), backlog=1024, access_log=None, print=None)
