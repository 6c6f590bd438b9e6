"""What a scenario can name in one team: its agents, stages, fields and tools."""

import json
from dataclasses import dataclass
from functools import cached_property

from repasse.v1 import workspace_pb2 as pb

from ...team import agents, tools
from ...team.fields import email_of, spelling_of
from ...team.folding import canonical
from ...team.stages import funnel_named, stage_names
from ..names import agent_paths

OWN_FIELDS = ("name", "email")


def mcp_name(server: str, tool: str) -> str:
    """As a model calls it."""
    return tools.legal_name(f"{server}__{tool}")[: tools.NAME_CHARS]


@dataclass(frozen=True)
class TeamNames:
    file: pb.WorkspaceFile
    root: pb.Agent

    @cached_property
    def speakers(self) -> list[tuple[str, ...]]:
        """The paths of the agents that can answer."""
        members = zip(agent_paths(self.root), agents.subtree(self.root), strict=True)
        return [path for path, agent in members if not agents.is_routing_only(agent)]

    @cached_property
    def stages(self) -> list[str]:
        return stage_names(funnel_named(self.file, self.root.funnel))

    @cached_property
    def grants(self) -> list[pb.McpAccess]:
        return [access for agent in agents.subtree(self.root) for access in agent.mcp_servers]

    @cached_property
    def http_tools(self) -> list[str]:
        return sorted({name for agent in agents.subtree(self.root) for name in agent.tools})

    @cached_property
    def outside_tools(self) -> list[str]:
        """Those that the workspace file names. A server with no `allow` may have any other."""
        return [*self.http_tools, *(mcp_name(access.name, tool) for access in self.grants for tool in access.allow)]

    @cached_property
    def built_in_tools(self) -> list[str]:
        return sorted({name for agent in agents.subtree(self.root) for name in self._built_into(agent)})

    def is_outside(self, tool: str) -> bool:
        is_open = any(not access.allow and tool.startswith(f"{access.name}__") for access in self.grants)
        return tool in self.outside_tools or (
            is_open and len(tool) <= tools.NAME_CHARS and not tools.NOT_IN_A_NAME.search(tool)
        )

    def arguments_of(self, tool: str) -> tuple[str, ...] | None:
        """None if they cannot be told."""
        if tool not in self.http_tools:
            known = tools.BUILT_IN.get(tool)
            return known.arguments if known and not known.hides_arguments else None
        schema = json.loads(next(one.parameters for one in self.file.tools if one.name == tool) or "{}")
        is_open = any(schema.get(word) for word in ("additionalProperties", "oneOf", "anyOf", "allOf", "$ref"))
        return None if is_open else tuple(schema.get("properties", ()))

    def field_key(self, key: str) -> str | None:
        """As it is declared. Where none is declared, agents may write any."""
        keys = [field.key for field in self.file.contact_fields]
        return canonical(key, [*keys, *OWN_FIELDS]) or (None if keys else key)

    def spelling(self, key: str, value: str) -> str:
        """As the CRM stores it. Raises ValueError."""
        field = next((field for field in self.file.contact_fields if field.key == key), None)
        if field is not None and value.strip():
            return spelling_of(field, value, self.file.default_region)
        return email_of(value.strip()) if key == "email" and value.strip() else value.strip()

    def _built_into(self, agent: pb.Agent) -> list[str]:
        granted = tools.granted_to(agent) if agents.speaks(agent) else []
        granted += [tools.EXIT_LOOP] * agent.allow_exit
        return [tool.name for tool in granted if tool is not tools.MOVE_DEAL or len(self.stages) > 1]
