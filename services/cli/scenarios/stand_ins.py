"""Stand-ins for outside tools: a server on loopback, and a copy of the team whose every tool leads there."""

import json
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field

from aiohttp import web

from repasse.internal.v1.scenario_pb2 import Scenario, StandIn
from repasse.v1.workspace_pb2 import HTTP_METHOD_POST, HttpTool, McpAccess, WorkspaceFile

from ...team.agents import subtree
from ...team.folding import fold_text
from ...team.templates import as_text
from ...team.tools import writes
from .team_names import mcp_name

HOST = "127.0.0.1"
_CONTACT = "X-Contact"
_ANY_ARGUMENTS = '{"type": "object", "additionalProperties": true}'


def stand_ins_of(scenario: Scenario) -> list[StandIn]:
    return [*scenario.tools, *(stand_in for step in scenario.steps for stand_in in step.tools)]


def holds(given: object, wanted: object) -> bool:
    """A map may have further keys. Texts are compared folded, and `7` is `"7"`."""
    if isinstance(wanted, dict):
        return isinstance(given, dict) and all(key in given and holds(given[key], one) for key, one in wanted.items())
    if isinstance(wanted, list):
        return isinstance(given, list) and len(given) == len(wanted) and all(map(holds, given, wanted))
    same_number = type(given) in (int, float) and type(wanted) in (int, float) and given == wanted
    return same_number or fold_text(as_text(given)) == fold_text(as_text(wanted))


@dataclass
class Answers:
    """What one contact's calls get during one step."""

    lists: Sequence[Sequence[StandIn]]
    """The step's, then the scenario's."""
    unanswered: list[str] = field(default_factory=list)
    _given: Counter[tuple[str, str]] = field(default_factory=Counter)

    def to(self, tool: str, arguments: object) -> StandIn | None:
        """The first that fits. Several for the very same call take turns, and the last repeats."""
        for stand_ins in self.lists:
            fitting = [
                one for one in stand_ins if one.tool == tool and holds(arguments, json.loads(one.arguments or "{}"))
            ]
            if alike := [one for one in fitting if one.arguments == fitting[0].arguments]:
                self._given[key := (tool, alike[0].arguments)] += 1
                return alike[min(self._given[key], len(alike)) - 1]
        self.unanswered.append(f"{tool}({as_text(arguments)})")
        return None


class StandIns:
    def __init__(self) -> None:
        self._answers: dict[str, Answers] = {}
        self._url = ""

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        app = web.Application()
        app.router.add_post("/{tool}", self._answer)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await runner.setup()
        try:
            await web.TCPSite(runner, HOST, 0).start()
            self._url = f"http://{HOST}:{runner.addresses[0][1]}"
            yield
        finally:
            await runner.cleanup()

    @contextmanager
    def answering(self, address: str, *lists: Sequence[StandIn]) -> Iterator[Answers]:
        self._answers[address] = Answers(lists)
        try:
            yield self._answers[address]
        finally:
            del self._answers[address]

    def replace_tools(self, file: WorkspaceFile, scenario: Scenario) -> None:
        """Leaves in the file no real URL, secret or server. An MCP tool becomes an HTTP tool of the same name."""
        tools = {tool.name: self._tool(tool.name, tool.description, tool.parameters, tool) for tool in file.tools}
        stand_ins, team = stand_ins_of(scenario), [agent for root in file.agents for agent in subtree(root)]
        known = {*(one.tool for one in stand_ins), *(claim.needs for agent in team for claim in agent.checks.claims)}
        for agent in team:
            for access in agent.mcp_servers:
                named = sorted(name for name in known if name.startswith(f"{access.name}__"))
                for name in [mcp_name(access.name, tool) for tool in access.allow] or named:
                    own = [one for one in stand_ins if one.tool == name]
                    description = next((one.description for one in own if one.description), name)
                    parameters = next((one.parameters for one in own if one.parameters), _ANY_ARGUMENTS)
                    tools.setdefault(name, self._tool(name, description, parameters, access))
                    agent.tools.extend({name} - set(agent.tools))
            agent.ClearField("mcp_servers")
        file.ClearField("mcp_servers")
        file.ClearField("tools")
        file.tools.extend(tools.values())

    def _tool(self, name: str, description: str, parameters: str, real: HttpTool | McpAccess) -> HttpTool:
        """Only its server knows whether an MCP tool is read-only, so it writes unless the file says otherwise."""
        return HttpTool(
            writes=writes(real) if isinstance(real, HttpTool) else real.writes or not real.HasField("writes"),
            approval=real.approval if real.HasField("approval") else None,
            name=name,
            description=description,
            parameters=parameters,
            method=HTTP_METHOD_POST,
            url=f"{self._url}/{name}",
            headers={_CONTACT: "{{contact.address}}"},
        )

    async def _answer(self, request: web.Request) -> web.Response:
        answers = self._answers.get(request.headers.get(_CONTACT, ""))
        stand_in = answers.to(request.match_info["tool"], await request.json()) if answers else None
        if stand_in is None:
            return web.Response(status=501, text="The scenario has no stand-in for this call.")
        return web.Response(status=500 if stand_in.HasField("fails") else 200, text=stand_in.fails or stand_in.returns)
