"""A scenario's stand-ins for outside tools, and a copy of the team that needs no real one."""

import copy
from collections.abc import Sequence

from repasse.internal.v1.scenario_pb2 import Scenario, StandIn, StandIns, Step
from repasse.v1.workspace_pb2 import HTTP_METHOD_POST, HttpTool, McpAccess, WorkspaceFile

from ...team.agents import subtree
from ...team.tools import writes
from .team_names import mcp_name

_ANY_ARGUMENTS = '{"type": "object", "additionalProperties": true}'


def stand_ins_of(scenario: Scenario) -> list[StandIn]:
    return [*scenario.tools, *(stand_in for step in scenario.steps for stand_in in step.tools)]


def for_step(step: Step, shared: Sequence[StandIn]) -> StandIns:
    """The step's own replace the scenario's for the very same call."""
    own = {(one.tool, one.arguments) for one in step.tools}
    stand_ins = StandIns(items=[*step.tools, *(one for one in shared if (one.tool, one.arguments) not in own)])
    for one in stand_ins.items:
        if one.HasField("fails"):
            one.fails = f"The server answered 500. {one.fails}"
    return stand_ins


def without_real_tools(team: WorkspaceFile, scenario: Scenario) -> WorkspaceFile:
    """It has no real URL, secret or server. An MCP tool becomes an HTTP tool of the same name."""
    file = copy.deepcopy(team)
    tools = {tool.name: _tool(tool.name, tool.description, tool.parameters, tool) for tool in file.tools}
    stand_ins, members = stand_ins_of(scenario), [agent for root in file.agents for agent in subtree(root)]
    known = {*(one.tool for one in stand_ins), *(claim.needs for agent in members for claim in agent.checks.claims)}
    for agent in members:
        for access in agent.mcp_servers:
            named = sorted(name for name in known if name.startswith(f"{access.name}__"))
            for name in [mcp_name(access.name, tool) for tool in access.allow] or named:
                own = [one for one in stand_ins if one.tool == name]
                description = next((one.description for one in own if one.description), name)
                parameters = next((one.parameters for one in own if one.parameters), _ANY_ARGUMENTS)
                tools.setdefault(name, _tool(name, description, parameters, access))
                agent.tools.extend({name} - set(agent.tools))
        agent.ClearField("mcp_servers")
    file.ClearField("mcp_servers")
    file.ClearField("tools")
    file.tools.extend(tools.values())
    return file


def _tool(name: str, description: str, parameters: str, real: HttpTool | McpAccess) -> HttpTool:
    """Only its server knows whether an MCP tool is read-only, so it writes unless the file says otherwise."""
    return HttpTool(
        writes=writes(real) if isinstance(real, HttpTool) else real.writes or not real.HasField("writes"),
        approval=real.approval if real.HasField("approval") else None,
        name=name,
        description=description,
        parameters=parameters,
        method=HTTP_METHOD_POST,
        url="https://stand-in.invalid",
    )
