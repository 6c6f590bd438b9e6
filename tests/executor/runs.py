"""Calls `Run` as the router does."""

import asyncio
import json
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from repasse.internal.v1.executor_pb2 import RunRequest
from repasse.team.tools import BUILT_IN
from repasse.v1.config_pb2 import SetSecretRequest
from repasse.v1.turn_pb2 import FailureReason
from tests.support.fake_model import Answer

MODELS = ("chat/qwen3", "responses/gpt-6-luna", "claude/claude-haiku-5-5")
CRM_TOOLS = ("move_deal", "add_tag", "remove_tag", "update_contact", "add_note")
CRM = {"crm_tools": CRM_TOOLS, "stages": ["SDR", "SDR - 1º Follow Up", "Closer", "Desqualificado"]}
_COME_WITH = {"skills": "load_skill", "knowledge": "search_knowledge", "files": "send_file"}


def calling(tool, /, **arguments):
    return Answer(calls=[(tool, arguments)])


async def never(_):
    await asyncio.Event().wait()


def http_tool(url, arguments="", **fields):
    """The fields of a request whose agent has the tool `consulta`, with these optional arguments."""
    schema = {"type": "object", "properties": {name: {} for name in arguments.split()}}
    tool = {"name": "consulta", "description": "Consulta.", "url": url, "parameters": json.dumps(schema)}
    return {"http_tools": [tool | fields]}


@dataclass
class Ran:
    events: list

    @property
    def outcome(self):
        return self.events[-1].outcome

    @property
    def kind(self):
        return self.outcome.WhichOneof("kind")

    @property
    def failure(self):
        return FailureReason.Name(self.outcome.failure.reason).removeprefix("FAILURE_REASON_")

    @property
    def tool_call(self):
        (only,) = self.steps("tool_call")
        return only

    def steps(self, kind):
        return [getattr(step, kind) for event in self.events for step in event.steps if step.HasField(kind)]


@dataclass
class Executor:
    stack: object
    model: str
    workspace: str = "serafim"

    async def set_secret(self, name, value):
        await self.stack.config.SetSecret(SetSecretRequest(workspace=self.workspace, name=name, value=value))

    def stream(self, seconds=30, **fields):
        """`TOOL=True` grants a built-in tool, and `crm_tools` several."""
        defaults = {
            "workspace": self.workspace,
            "turn_id": "turn-1",
            "agent": "Sofia",
            "agent_path": "Atendimento/Sofia",
            "model": self.model,
            "temperature": 0.7,
            "top_p": 0.95,
            "input": "Olá",
            "allowance": 10,
            "now": datetime.now(UTC),
            "timeout": timedelta(seconds=seconds),
        }
        granted = [*fields.pop("crm_tools", ()), *(name for name in BUILT_IN if fields.pop(name, False))]
        granted += [tool for field, tool in _COME_WITH.items() if fields.get(field)]
        request = RunRequest(**defaults | fields, built_in_tools=granted)
        return self.stack.peers.executor.Run(request, timeout=seconds + 30)

    async def __call__(self, **fields):
        events = [event async for event in self.stream(**fields)]
        assert [event.HasField("outcome") for event in events] == [False] * (len(events) - 1) + [True]
        return Ran(events)
