"""A file's agents as trees, in which each knows its field path, its parent, and what it inherits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from repasse.v1.workspace_pb2 import (
    AGENT_MODE_TASK,
    AGENT_TYPE_PARALLEL,
    AGENT_TYPE_SEQUENTIAL,
    Agent,
    Checks,
    WorkspaceFile,
)

from ...team.agents import checks_of, is_routing_only


@dataclass(frozen=True, eq=False)
class AgentNode:
    agent: Agent
    field: str
    parent: "AgentNode | None" = None

    @property
    def level(self) -> int:
        return self.parent.level + 1 if self.parent else 1

    @property
    def model(self) -> str:
        """Its own, or else its nearest ancestor's."""
        return self.agent.model or (self.parent.model if self.parent else "")

    @property
    def fallback_models(self) -> Sequence[str]:
        """They are inherited together with `model`."""
        if self.agent.fallback_models or self.agent.model or self.parent is None:
            return self.agent.fallback_models
        return self.parent.fallback_models

    @cached_property
    def checks(self) -> Checks:
        return checks_of(self.agent, self.parent.checks if self.parent else Checks())

    @property
    def path(self) -> str:
        return f"{self.parent.path}/{self.agent.name}" if self.parent else self.agent.name

    @property
    def answers_in_json(self) -> bool:
        """Whether it has an `output_schema`, or its result can be that of an agent above that has one."""
        if self.agent.output_schema or (parent := self.parent) is None:
            return bool(self.agent.output_schema)
        return not self._is_a_part and parent.answers_in_json

    @property
    def may_have_last_word(self) -> bool:
        """Whether its result can be the reply, and not only something that another agent works on."""
        return self.parent is None or (not self._is_a_part and self.parent.may_have_last_word)

    @property
    def _is_a_part(self) -> bool:
        return (parent := self.parent) is not None and (
            parent.agent.type == AGENT_TYPE_PARALLEL
            or (parent.agent.type == AGENT_TYPE_SEQUENTIAL and self is not parent.children[-1])
            or (self.agent.mode == AGENT_MODE_TASK and not is_routing_only(parent.agent))
        )

    @cached_property
    def children(self) -> list["AgentNode"]:
        return [
            AgentNode(child, f"{self.field}.sub_agents[{n}]", self) for n, child in enumerate(self.agent.sub_agents)
        ]

    def subtree(self) -> Iterator["AgentNode"]:
        yield self
        for child in self.children:
            yield from child.subtree()


def roots_of(file: WorkspaceFile) -> list[AgentNode]:
    return [AgentNode(root, f"agents[{index}]") for index, root in enumerate(file.agents)]
