"""Finds a root agent or a connection through its renamings. Stored rows hold its `NameHistory.id`."""

from collections.abc import Iterable

from repasse.v1.config_pb2 import NameHistory, Version
from repasse.v1.workspace_pb2 import Agent, Connection

BY_ID = "id:"
"""Marks an id where a name is expected. Just after a publish, two services may differ on what a name means."""


def id_of(histories: Iterable[NameHistory], name: str) -> str:
    """Takes the name that it has now, or one that it had."""
    if name.startswith(BY_ID):
        return name.removeprefix(BY_ID)
    return next((history.id for history in histories if name in history.names), name)


def name_of(histories: Iterable[NameHistory], id_: str) -> str:
    """The latest name. Empty once others have taken all that it had."""
    return next((history.names[-1] if history.names else "" for history in histories if history.id == id_), id_)


def root_with_id(version: Version, id_: str) -> Agent | None:
    name = name_of(version.names.agents, id_)
    return next((root for root in version.file.agents if root.id == name), None)


def connection_with_id(version: Version, id_: str) -> Connection | None:
    name = name_of(version.names.connections, id_)
    return next((connection for connection in version.file.connections if connection.name == name), None)
