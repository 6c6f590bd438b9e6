"""An agent as a member of its team: with its path, and what it inherits."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from repasse.v1.workspace_pb2 import Agent, Checks

from ...team.agents import checks_of, child_named


@dataclass(frozen=True)
class Member:
    agent: Agent
    path: str
    model: str
    """Its own, or else its nearest ancestor's."""
    fallback_models: Sequence[str] = ()
    """Its own, or else those that come with the model that it inherits."""
    reads_staff_notes: bool = False
    checks: Checks = field(default_factory=Checks)
    """With those of its ancestors."""

    @classmethod
    def of_root(cls, root: Agent) -> "Member":
        return cls(root, root.name, root.model, root.fallback_models, root.read_staff_notes, root.checks)

    def below(self, child: Agent) -> "Member":
        fallback_models = child.fallback_models if child.model or child.fallback_models else self.fallback_models
        reads_staff_notes = self.reads_staff_notes or child.read_staff_notes
        path, checks = f"{self.path}/{child.name}", checks_of(child, self.checks)
        return Member(child, path, child.model or self.model, fallback_models, reads_staff_notes, checks)

    def child(self, name: str) -> "Member":
        child = child_named(self.agent, name)
        assert child is not None, "validation refuses a reference to nothing"
        return self.below(child)

    def children(self) -> list["Member"]:
        return [self.below(child) for child in self.agent.sub_agents]

    def with_descendants(self) -> list["Member"]:
        """Breadth first."""
        members = [self]
        for member in members:
            members += member.children()
        return members

    def holds(self, path: str) -> bool:
        """Whether a path is this agent's or a descendant's."""
        # A name may hold a slash, so the prefix is not enough: `BPC/LOAS` can be a sibling of `BPC`.
        below = path.startswith(f"{self.path}/") and any(child.holds(path) for child in self.children())
        return below or path == self.path
