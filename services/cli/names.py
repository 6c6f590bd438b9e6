"""Agents as a person names them: by name, or by `PARENT/NAME` where two share one."""

from collections.abc import Iterator, Sequence

from repasse.v1.workspace_pb2 import Agent

from ..team.folding import fold


def agent_paths(agent: Agent, above: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    """The names from the root down to each agent, the root first."""
    path = (*above, agent.name)
    yield path
    for child in agent.sub_agents:
        yield from agent_paths(child, path)


def is_named(path: Sequence[str], name: str) -> bool:
    return any(fold("/".join(path[start:])) == fold(name) for start in range(len(path)))
