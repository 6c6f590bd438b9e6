"""What differs between the clients who share one workspace file: variables, and connections' fields."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from google.protobuf.message import Message

from repasse.v1.workspace_pb2 import WorkspaceFile

from .failures import CommandError
from .source import Source

_CREDENTIALS = ("_token", "_secret", "_key")


def checked_for(workspace: str | None, path: Path, model: str | None, given: dict[str, str]) -> Source:
    source = Source(path, model)
    if given:
        source.check_shape()
    source.file.workspace = workspace or source.file.workspace
    override(source.file, given)
    source.check()
    return source


def override(file: WorkspaceFile, values: Mapping[str, str]) -> None:
    known = dict.fromkeys(key for _, key in _values_in(file))
    if unknown := [key for key in values if key not in known]:
        raise CommandError(f"--set: the file has no {unknown[0]!r}; it has: {', '.join(known) or 'no variables'}")
    for root in file.agents:
        root.variables.update({key: value for key, value in values.items() if key in root.variables})
    for key, service, field in _connections_fields(file):
        if key in values:
            setattr(service, field, values[key])


def unasked_changes(live: WorkspaceFile, file: WorkspaceFile, given: Mapping[str, str]) -> Iterator[str]:
    """A `--set` that is forgotten would give this client the price or the number that the file happens to have."""
    new = _values_in(file)
    for (root, key), value in _values_in(live).items():
        if key not in given and new.get((root, key), value) != value:
            yield key if key.endswith(_CREDENTIALS) else f"{key} from {value!r} to {new[root, key]!r}"


def _values_in(file: WorkspaceFile) -> dict[tuple[str, str], str]:
    """By a root's id, if it is a variable, and its key."""
    variables = {(root.id, key): root.variables[key] for root in file.agents for key in sorted(root.variables)}
    return variables | {("", key): getattr(service, field) for key, service, field in _connections_fields(file)}


def _connections_fields(file: WorkspaceFile) -> Iterator[tuple[str, Message, str]]:
    for connection in file.connections:
        if kind := connection.WhichOneof("service"):
            for field, value in (service := getattr(connection, kind)).ListFields():
                if isinstance(value, str):
                    yield f"connections.{connection.name}.{field.name}", service, field.name
