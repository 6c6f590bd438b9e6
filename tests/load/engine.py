"""Repasse as the benchmark runs it: four processes at their default settings, called with a workspace's key."""

import json
import uuid
from contextlib import asynccontextmanager

from repasse.client.files import load_text
from repasse.v1.config_pb2 import CreateApiKeyRequest, CreateWorkspaceRequest, PublishRequest
from tests.load import workload
from tests.load.copies import copy_contact
from tests.support.processes import Deployment, provider_variables
from tests.support.stack import SERVICES

TITLE, TOGETHER = "Repasse", "Repasse, one process"
FUNNEL, STAGE = "Sales", "New"


class Repasse:
    """One workspace of a deployment. It has the methods of a peer's engine."""

    def __init__(self, deployment, database_url, workspace, key, client):
        self.database_url, self.workspace, self.client = database_url, workspace, client
        self.title = TITLE if len(deployment.processes) > 1 else TOGETHER
        self.pids = {process.service or "all": process.pid for process in deployment.processes}
        self.client_env = {**deployment.client_env, "REPASSE_API_KEY": key}

    async def send(self, address, text):
        turn = await self.client.send(self.workspace, text, contact=address)
        assert [reply.text for reply in turn.replies] == [workload.REPLY], turn
        return turn

    async def converse(self, conversations, turns):
        async def reply_to(address, text):
            return (await self.send(address, text)).replies[0].text

        await workload.converse(reply_to, conversations, turns)

    async def copy(self, source, conversations):
        await copy_contact(self.database_url, self.workspace, source, conversations)


@asynccontextmanager
async def deployed(folder, database_url, model_url, *, together=False, services=SERVICES, env=None):
    env = provider_variables(mock={"api": "chat", "base_url": model_url, "api_key": "dummy"}) | (env or {})
    env["REPASSE_ALLOWED_TOOL_HOSTS"] = "127.0.0.1"
    deployment = Deployment(folder, database_url, env=env, together=together, services=services)
    await deployment.migrate()
    async with deployment:
        yield deployment, database_url


@asynccontextmanager
async def published(deployment, database_url, *, routed_by="model", root=None):
    """A new workspace with this root, or one routed by "model", "stage", "keyword", "speculation" or "learning"."""
    workspace = f"bench-{uuid.uuid4().hex[:8]}"
    loaded = load_text(json.dumps({"workspace": workspace, "agents": [root]} if root else _team(workspace, routed_by)))
    assert not loaded.faults, loaded.faults
    async with deployment.client() as operator:
        await operator.config.CreateWorkspace(CreateWorkspaceRequest(workspace=workspace))
        await operator.config.Publish(PublishRequest(workspace=workspace, file=loaded.file))
        key = (await operator.config.CreateApiKey(CreateApiKeyRequest(workspace=workspace, name="bench"))).key
    async with deployment.client(key, retry=False) as client:
        yield Repasse(deployment, database_url, workspace, key, client)


def _team(workspace, routed_by):
    specialists = [
        {"name": name, "instruction": workload.SPECIALIST_PROMPT, "act_when": {"description": description}}
        for name, description in workload.SPECIALISTS.items()
    ]
    if routed_by == "stage":
        specialists[0]["act_when"]["stages"] = [STAGE]
    if routed_by == "keyword":
        for number, specialist in enumerate(specialists):
            specialist["act_when"]["keywords"] = [f"benefit type {number}"]
    root = {
        "id": "triage",
        "name": "triage",
        "model": f"mock/{workload.MODEL}",
        "instruction": workload.ORCHESTRATOR_PROMPT,
        "funnel": FUNNEL,
        "routing_only": {"fallback": specialists[0]["name"]},
        "shortcuts": {
            "keywords": routed_by == "keyword",
            "speculate": routed_by in ("speculation", "learning"),
            "learn": routed_by == "learning",
        },
        # The default would take the benchmark for a bot, and pause its conversations.
        "bot_cap": {"turns": 10_000},
        "sub_agents": specialists,
    }
    return {"workspace": workspace, "funnels": [{"name": FUNNEL, "stages": [{"name": STAGE}]}], "agents": [root]}
