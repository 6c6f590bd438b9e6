"""Installs each peer in a virtual environment of its own, and drives it in a process of its own."""

import asyncio
import json
import subprocess
import sys
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from tests.load.workload import ROOT

_NO_TELEMETRY = {"OPENAI_AGENTS_DISABLE_TRACING": "1", "LANGSMITH_TRACING": "false", "OTEL_SDK_DISABLED": "true"}


@dataclass(frozen=True)
class Peer:
    title: str
    module: str
    package: str
    variant: str = ""
    """Empty at its defaults."""
    on_sqlite: bool = False
    sells: bool = False
    """Whether it is in the `money` scenario."""

    @property
    def _pins(self):
        return Path(__file__).with_name(f"{self.module}.txt")

    @property
    def _environment(self):
        return ROOT / ".bench" / self.module

    @property
    def version(self):
        return dict(line.split("==") for line in self._pins.read_text().splitlines())[self.package]

    def install(self):
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", "--allow-existing", "--python", sys.executable, self._environment], check=True)
        subprocess.run(
            [*uv, "pip", "sync", "--compile-bytecode", "--python", self._environment, self._pins], check=True
        )

    @asynccontextmanager
    async def running(self, model_url, database_url, home, window=None):
        """It inherits no variable, so no key reaches it, and a client that it makes by default stays on loopback."""
        process = await asyncio.create_subprocess_exec(
            *(self._environment / "bin/python", "-m", f"tests.load.peers.{self.module}"),
            *("--model-url", model_url, "--database-url", database_url, "--variant", self.variant),
            *(("--window", str(window)) if window else ()),
            cwd=ROOT,
            env={"HOME": str(home), "OPENAI_BASE_URL": model_url, **_NO_TELEMETRY},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        try:
            yield PeerEngine(self, process, database_url)
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()


class PeerEngine:
    def __init__(self, peer, process, database_url):
        self._process, self.database_url = process, database_url
        self.title, self.pids = peer.title, {"peer": process.pid}

    async def converse(self, conversations, turns):
        await self._order("converse", conversations, turns)

    async def copy(self, source, conversations):
        await self._order("copy", source, conversations)

    async def answer(self, conversation, instruction, text):
        await self._order("answer", conversation, instruction, text)

    async def _order(self, *order):
        self._process.stdin.write(json.dumps(order).encode() + b"\n")
        if await self._process.stdout.readline() != b"done\n":
            raise RuntimeError(f"{self.title} failed; its own error is above")


PEERS = (
    Peer("Google ADK", "adk", "google-adk"),
    Peer("OpenAI Agents SDK", "agents_sdk", "openai-agents", sells=True),
    Peer("LangGraph", "langgraph", "langgraph", sells=True),
    Peer('LangGraph, durability="exit"', "langgraph", "langgraph", "exit"),
    Peer("LangGraph, tuned", "langgraph", "langgraph", "tuned"),
    Peer("LangGraph", "langgraph", "langgraph", on_sqlite=True),
)
