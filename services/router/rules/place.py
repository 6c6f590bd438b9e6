"""An agent's place in its team."""

from dataclasses import dataclass

from repasse.v1.workspace_pb2 import Agent

from ...common.agents import child_named


@dataclass(frozen=True)
class Place:
    agent: Agent
    path: str
    model: str
    """Its own, or else its nearest ancestor's."""

    @classmethod
    def of_root(cls, root: Agent) -> "Place":
        return cls(root, root.name, root.model)

    def below(self, child: Agent) -> "Place":
        return Place(child, f"{self.path}/{child.name}", child.model or self.model)

    def child(self, name: str) -> "Place":
        child = child_named(self.agent, name)
        assert child is not None, "validation refuses a reference to nothing"
        return self.below(child)

    def children(self) -> list["Place"]:
        return [self.below(child) for child in self.agent.sub_agents]

    def holds(self, path: str) -> bool:
        """Whether a path is this agent's or a descendant's."""
        # A name may hold a slash, so the prefix is not enough: `BPC/LOAS` can be a sibling of `BPC`.
        below = path.startswith(f"{self.path}/") and any(child.holds(path) for child in self.children())
        return below or path == self.path
