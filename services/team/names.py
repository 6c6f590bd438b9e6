"""Finds a root agent, a connection or a contact field through its renamings. Stored rows hold its `NameHistory.id`."""

from collections.abc import Iterable, Mapping

from repasse.v1.config_pb2 import NameHistory, Version
from repasse.v1.workspace_pb2 import Agent, Connection

BY_ID = "id:"
"""Marks an id where a name is expected. Just after a publish, two services may differ on what a name means."""
_DISPLACED = "~old"
"""Ends the key of a value whose own key has passed to another field."""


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


class FieldKeys:
    """Turns contact fields' keys, as one version has them, into the ids that their values are stored by, and back."""

    def __init__(self, version: Version) -> None:
        renamed = [one for one in version.names.contact_fields if list(one.names) != [one.id]]
        self._keys = {one.id: one.names[-1] if one.names else one.id + _DISPLACED for one in renamed}
        self._ids = {key: one.id for one in renamed for key in (*one.names, self._keys[one.id])}

    def latest(self, key: str) -> str:
        return self._keys[self._ids[key]] if key in self._ids else key

    def stored(self, fields: Mapping[str, str]) -> dict[str, str]:
        return {self._ids.get(key, key): value for key, value in fields.items()}

    def shown(self, stored: Mapping[str, str]) -> dict[str, str]:
        fields = {self._keys[id_]: value for id_, value in stored.items() if id_ in self._keys}
        for key in sorted(stored.keys() - self._keys.keys()):
            # A value from before a field took its key fills that field, if it is empty.
            fields[key + _DISPLACED if self.latest(key) in fields else self.latest(key)] = stored[key]
        return fields
