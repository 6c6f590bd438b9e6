"""The parts of a file that have a page of their own: each agent, funnel, tool and so on, and the file's settings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from repasse.v1.workspace_pb2 import WorkspaceFile

from ...team.rows import id_from, partners, row_id, without_ids
from ..rendering import url
from .paths import dotted, is_within, row_path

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
        """Its id. In a file that carries none, as other areas read it, one made of its names."""
        return (row_id(self.message) or f"{self.kind}-{id_from(*self.names)}") if self.path else self.kind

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
            Part(self.file, self.kind, row_path(f"{self.path}.sub_agents", agent, index), agent, self, index)
            for index, agent in enumerate(agents)
        ]

    def url(self, tab: str = "", **query: object) -> str:
        return url("team", self.slug, tab=tab, **query)


def settings_of(file: WorkspaceFile) -> Part:
    return Part(file, "settings", "", file)


def section_of(file: WorkspaceFile, kind: str) -> list[Part]:
    rows = enumerate(getattr(file, kind))
    return [Part(file, kind, row_path(kind, row, index), row, index=index) for index, row in rows]


def parts_of(file: WorkspaceFile) -> list[Part]:
    """Every part, each before its children."""

    def walk(parts: list[Part]) -> Iterator[Part]:
        for part in parts:
            yield part
            yield from walk(part.children)

    return [settings_of(file), *(part for kind in SECTIONS for part in walk(section_of(file, kind)))]


def paired_parts(old: WorkspaceFile, new: WorkspaceFile) -> Iterator[tuple[Part | None, Part | None]]:
    """Every part of two files, as it was and as it is. None where it is new, or gone."""

    def walk(first: list[Part], second: list[Part]) -> Iterator[tuple[Part | None, Part | None]]:
        for was, now in places([part.message for part in first], [part.message for part in second]):
            before, after = None if was is None else first[was], None if now is None else second[now]
            yield before, after
            yield from walk(before.children if before else [], after.children if after else [])

    yield settings_of(old), settings_of(new)
    for kind in SECTIONS:
        yield from walk(section_of(old, kind), section_of(new, kind))


def places(old: Sequence[Any], new: Sequence[Any]) -> Iterator[tuple[int | None, int | None]]:
    """Where each row was and where it is, with those that are gone at the end."""
    found = partners(old, new)
    yield from ((found.get(index), index) for index in range(len(new)))
    yield from ((index, None) for index in sorted(set(range(len(old))) - set(found.values())))


def part_at(file: WorkspaceFile, slug: str) -> Part | None:
    """A link from outside the editor may also give a part's names, or its position, as in `agents.0`."""
    both = list(zip(parts_of(file), parts_of(without_ids(file)), strict=True))
    return next((part for part, bare in both if slug in (part.slug, bare.slug, dotted(bare.path))), None)


def part_holding(parts: list[Part], path: str) -> Part:
    return next(part for part in reversed(parts) if is_within(path, part.path))
