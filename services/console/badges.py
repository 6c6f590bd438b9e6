"""An agent's badge: its icon on its colour, or its initial on a colour that follows from its name."""

import re
import zlib
from collections.abc import Iterable
from typing import NamedTuple

from repasse.v1.workspace_pb2 import Agent, WorkspaceFile

PALETTE = ("#0f766e", "#2563eb", "#7c3aed", "#c026d3", "#e11d48", "#c2410c", "#eab308", "#4d7c0f", "#475569")


class Badge(NamedTuple):
    name: str
    icon: str
    color: str
    ink: str


def badge_of(agent: Agent) -> Badge:
    # A draft may hold any text as a colour.
    chosen = re.fullmatch("#[0-9a-fA-F]{6}", agent.color)
    color = agent.color if chosen else PALETTE[zlib.crc32(agent.name.encode()) % len(PALETTE)]
    red, green, blue = bytes.fromhex(color[1:])
    ink = "#14201d" if 0.299 * red + 0.587 * green + 0.114 * blue > 150 else "#ffffff"
    return Badge(agent.name, agent.icon or agent.name[:1].upper() or "?", color, ink)


class Badges:
    """One team's badges by `agent_path`. An agent that has left the team still gets one."""

    def __init__(self, file: WorkspaceFile, root_id: str) -> None:
        self._agents: dict[str, Agent] = {}
        self._add("", (root for root in file.agents if root.id == root_id))

    def __call__(self, path: str, name: str) -> Badge:
        return badge_of(self._agents.get(path) or Agent(name=name))

    def _add(self, prefix: str, agents: Iterable[Agent]) -> None:
        for agent in agents:
            self._agents[prefix + agent.name] = agent
            self._add(f"{prefix}{agent.name}/", agent.sub_agents)
