"""The services that scenarios are played on, which last as long as the command."""

import asyncio
import copy
import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from repasse.internal.v1.config_pb2 import CheckEmbeddingsRequest
from repasse.internal.v1.scenario_pb2 import Scenario
from repasse.v1 import config_pb2 as pb
from repasse.v1.workspace_pb2 import WorkspaceFile

from ...client import Client
from ...runtime.rpc.peers import Peers
from ...team.agents import subtree
from ..failures import CommandError
from ..hosting import temporary_services
from ..source import Source
from .judge import judge_file
from .reading import Case
from .stand_ins import without_real_tools

BURST_SECONDS = 10
"""The `debounce` of a scenario that has a burst. It is skipped, not waited for."""
_POLL_SECONDS = 0.2


@dataclass
class Engine:
    client: Client
    peers: Peers
    sandboxes: dict[Path, str] = field(default_factory=dict)
    """Where each case is played."""
    judges: dict[str, str] = field(default_factory=dict)
    """The workspace of each model that judges."""


@asynccontextmanager
async def engine_for(source: Source, cases: Sequence[Case], judge_seconds: float) -> AsyncIterator[Engine]:
    async with AsyncExitStack() as stack:
        settings = await stack.enter_async_context(temporary_services(mcp_commands={}))
        client, peers = await stack.enter_async_context(Client(settings=settings)), Peers(settings)
        stack.push_async_callback(peers.close)
        engine, team = Engine(client, peers), _isolated(source.file)
        # Cases share a workspace, and what it has embedded, unless they differ in their MCP tools or in having a burst.
        published: dict[bytes, str] = {}
        for case in cases:
            file = without_real_tools(team, case.scenario)
            for root in file.agents if has_a_burst(case.scenario) else ():
                root.debounce.FromSeconds(BURST_SECONDS)
            if (key := file.SerializeToString(deterministic=True)) not in published:
                faults = await _publish(client, file, _new_name("team"))
                if added := [fault for fault in faults if fault.field.startswith("tools[")]:
                    raise CommandError(f"{case.place('tools')}: an MCP stand-in's `parameters` {added[0].message}")
                source.refuse(faults)
                request = pb.PublishSandboxRequest(workspace=file.workspace, keep_follow_ups=True)
                twin = await client.config.PublishSandbox(request)
                published[key] = twin.sandbox
                if team.embedding_model and team.knowledge:
                    await _await_vectors(peers, twin.version.file)
            engine.sandboxes[case.path] = published[key]
            model = case.scenario.judge_model
            if model not in engine.judges and any(step.expect.judge for step in case.scenario.steps):
                engine.judges[model] = _new_name("judge")
                if faults := await _publish(client, judge_file(model, judge_seconds, team), engine.judges[model]):
                    raise CommandError(f"{case.place('judge_model')}: the judge's model: {faults[0].message}")
        yield engine


def has_a_burst(scenario: Scenario) -> bool:
    return any(step.burst for step in scenario.steps)


def _new_name(kind: str) -> str:
    return f"{kind}-{secrets.token_hex(8)}"


def _isolated(team: WorkspaceFile) -> WorkspaceFile:
    """A copy that posts, learns and forgets nothing, and waits for no real time to pass. No connection is served."""
    file = copy.deepcopy(team)
    for name in ("webhooks", "retention", "trail_retention"):
        file.ClearField(name)
    for root in file.agents:
        root.ClearField("debounce")
        root.ClearField("max_debounce")
        root.answer_within.FromSeconds(0)
        for agent in subtree(root):
            if agent.shortcuts.learn:
                agent.shortcuts.ClearField("learn")
                agent.shortcuts.ClearField("learn_agreement")
    return file


async def _publish(client: Client, file: WorkspaceFile, name: str) -> Sequence[pb.Finding]:
    """Gives the faults that kept it from being published."""
    file.workspace = name
    await client.config.CreateWorkspace(pb.CreateWorkspaceRequest(workspace=name))
    if not (faults := (await client.config.ValidateFile(pb.ValidateFileRequest(workspace=name, file=file))).faults):
        await client.config.Publish(pb.PublishRequest(workspace=name, file=file))
    return faults


async def _await_vectors(peers: Peers, file: WorkspaceFile) -> None:
    """Until then a search goes by words alone, so the first runs would differ from the rest."""
    hashes = {document.sha256 for base in file.knowledge for document in base.documents}
    request = CheckEmbeddingsRequest(workspace=file.workspace, model=file.embedding_model, sha256s=hashes)
    while (state := await peers.config_internal.CheckEmbeddings(request)).unfinished:
        if state.error:
            raise CommandError(f"{file.embedding_model} did not embed the documents: {state.error}")
        await asyncio.sleep(_POLL_SECONDS)
