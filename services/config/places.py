"""Each agent's place in a file: its field path, its parent, and what it inherits."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from repasse.v1.workspace_pb2 import Agent, WorkspaceFile


@dataclass(frozen=True, eq=False)
class Place:
    agent: Agent
    field: str
    parent: "Place | None" = None

    @property
    def level(self) -> int:
        return self.parent.level + 1 if self.parent else 1

    @property
    def model(self) -> str:
        """Its own, or else its nearest ancestor's."""
        return self.agent.model or (self.parent.model if self.parent else "")

    @cached_property
    def children(self) -> list["Place"]:
        return [Place(child, f"{self.field}.sub_agents[{n}]", self) for n, child in enumerate(self.agent.sub_agents)]

    def subtree(self) -> Iterator["Place"]:
        yield self
        for child in self.children:
            yield from child.subtree()


def roots_of(file: WorkspaceFile) -> list[Place]:
    return [Place(root, f"agents[{index}]") for index, root in enumerate(file.agents)]
