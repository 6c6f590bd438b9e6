"""The parts of a file that have a page of their own: each agent, funnel, tool and so on, and the file's settings."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from repasse.v1.workspace_pb2 import WorkspaceFile

from ..rendering import url
from .paths import dotted, is_within

SECTIONS = (
    "agents",
    "funnels",
    "tools",
    "mcp_servers",
    "skills",
    "knowledge",
    "files",
    "connections",
    "webhooks",
    "scripts",
)


@dataclass(frozen=True, eq=False)
class Part:
    file: WorkspaceFile
    kind: str
    """One of `SECTIONS`, or `settings`."""
    path: str
    message: Any
    parent: "Part | None" = None
    index: int = 0

    @property
    def slug(self) -> str:
        return dotted(self.path) or self.kind

    @property
    def lineage(self) -> list["Part"]:
        """From the root down to this part."""
        return [*self.parent.lineage, self] if self.parent else [self]

    @property
    def names(self) -> list[str]:
        return [part.message.name for part in self.lineage if part.path]

    @property
    def siblings(self) -> Any:
        """The list that holds this part."""
        return self.parent.message.sub_agents if self.parent else getattr(self.file, self.kind)

    @property
    def children(self) -> list["Part"]:
        agents = self.message.sub_agents if self.kind == "agents" else []
        return [
            Part(self.file, self.kind, f"{self.path}.sub_agents[{index}]", agent, self, index)
            for index, agent in enumerate(agents)
        ]

    def url(self, tab: str = "", **query: object) -> str:
        return url("team", self.slug, tab=tab, **query)


def settings_of(file: WorkspaceFile) -> Part:
    return Part(file, "settings", "", file)


def section_of(file: WorkspaceFile, kind: str) -> list[Part]:
    return [Part(file, kind, f"{kind}[{index}]", item, index=index) for index, item in enumerate(getattr(file, kind))]


def parts_of(file: WorkspaceFile) -> list[Part]:
    """Every part, each before its children."""

    def walk(parts: list[Part]) -> Iterator[Part]:
        for part in parts:
            yield part
            yield from walk(part.children)

    return [settings_of(file), *(part for kind in SECTIONS for part in walk(section_of(file, kind)))]


def part_holding(parts: list[Part], path: str) -> Part:
    return next(part for part in reversed(parts) if is_within(path, part.path))
