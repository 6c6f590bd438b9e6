"""Which root agents, connections and contact fields of a new version are those of earlier ones."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from repasse.v1.config_pb2 import NameHistories, NameHistory, Version
from repasse.v1.workspace_pb2 import Connection, WorkspaceFile

from ...team.names import id_of
from ...team.rows import RowIds, row_id, with_ids

_MAX_NAMES = 20


class _Named(NamedTuple):
    name: str
    number: str = ""
    renamed_from: str = ""


_Test = Callable[[_Named, NameHistory], bool]


def names_after(current: Version, file: WorkspaceFile, row_ids: RowIds | None = None) -> NameHistories:
    before = current.names if current.HasField("names") else _first_names(current.file)
    live = {root.id for root in current.file.agents}
    agent_tests: list[_Test] = [
        lambda root, history: root.name in live and root.name in history.names,
        lambda root, history: root.renamed_from in history.names,
        lambda root, history: root.name in history.names,
    ]
    connection_tests: list[_Test] = [
        lambda one, history: one.number == history.number and one.name in history.names,
        lambda one, history: one.number == history.number,
        # A number that moves to another service, or another app, keeps its conversations by its name.
        lambda one, history: one.name in history.names,
    ]
    roots = [_Named(root.id, renamed_from=root.renamed_from) for root in file.agents]
    connections = [_Named(connection.name, _number_of(connection)) for connection in file.connections]
    return NameHistories(
        agents=_continued(before.agents, roots, agent_tests, current.number),
        connections=_continued(before.connections, connections, connection_tests, current.number),
        contact_fields=_fields_after(current, file, row_ids or {}),
    )


def dropped_roots(current: Version, file: WorkspaceFile) -> dict[str, str]:
    """The name of each root that nothing in the file continues, by its id."""
    after = names_after(current, file).agents
    kept = {id_of(after, root.id) for root in file.agents}
    return {id_: root.id for root in current.file.agents if (id_ := id_of(current.names.agents, root.id)) not in kept}


def _fields_after(current: Version, file: WorkspaceFile, row_ids: RowIds) -> list[NameHistory]:
    """A field was renamed if its row has another key."""
    live = with_ids(Version(file=WorkspaceFile(contact_fields=current.file.contact_fields), row_ids=current.row_ids))
    keys = {row_id(field): field.key for field in live.contact_fields}
    before = current.names.contact_fields or [NameHistory(id=key, names=[key]) for key in keys.values()]
    fields = [
        _Named(field.key, renamed_from=keys.get(row_ids.get(f"contact_fields[{index}]", ""), ""))
        for index, field in enumerate(file.contact_fields)
    ]
    tests: list[_Test] = [
        lambda field, history: field.renamed_from in history.names,
        lambda field, history: field.name in history.names[-1:],
        lambda field, history: field.name in history.names,
    ]
    return _continued(before, fields, tests, current.number)


def _first_names(file: WorkspaceFile) -> NameHistories:
    return NameHistories(
        agents=[NameHistory(id=root.id, names=[root.id]) for root in file.agents],
        connections=[NameHistory(id=one.name, names=[one.name], number=_number_of(one)) for one in file.connections],
    )


def _continued(
    before: Iterable[NameHistory], named: Sequence[_Named], tests: Iterable[_Test], version: int
) -> list[NameHistory]:
    """Each takes the history that passes the earliest test, or starts one. A name leads to one history only."""
    free = {history.id: history for history in before}
    used, taken = set(free), dict[_Named, NameHistory]()
    for test in tests:
        for one in (one for one in named if one not in taken):
            if found := next((history for history in free.values() if test(one, history)), None):
                taken[one] = free.pop(found.id)
    names = {one.name for one in named}

    def former(history: NameHistory) -> list[str]:
        return [name for name in history.names if name not in names][-_MAX_NAMES:]

    histories = [NameHistory(id=left.id, names=former(left), number=left.number) for left in free.values()]
    for one in named:
        history = taken.get(one) or NameHistory(id=f"{one.name}~{version}" if one.name in used else one.name)
        histories.append(NameHistory(id=history.id, names=[*former(history), one.name], number=one.number))
    return histories


def _number_of(connection: Connection) -> str:
    evolution, chatwoot = connection.evolution, connection.chatwoot
    urls = (url.rstrip("/").lower() for url in (evolution.url, chatwoot.url))
    parts = connection.whatsapp.phone_number_id, *urls, evolution.instance, chatwoot.account_id
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:16]
