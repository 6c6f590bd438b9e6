"""What differs between the clients who share one workspace file: variables, and connections' fields."""

from collections.abc import Iterator, Mapping

from google.protobuf.message import Message

from repasse.v1.workspace_pb2 import WorkspaceFile

from .failures import CommandError


def override(file: WorkspaceFile, values: Mapping[str, str]) -> None:
    known = _values_in(file)
    if unknown := [key for key in values if key not in known]:
        raise CommandError(f"--set: the file has no {unknown[0]!r}; it has: {', '.join(known) or 'no variables'}")
    for root in file.agents:
        root.variables.update({key: value for key, value in values.items() if key in root.variables})
    for key, service, field in _connections_fields(file):
        if key in values:
            setattr(service, field, values[key])


def refuse_silent_changes(live: WorkspaceFile, file: WorkspaceFile, given: Mapping[str, str]) -> None:
    """A `--set` that is forgotten would give this client the price or the number that the file happens to have."""
    new = _values_in(file)
    if lost := {
        key: value for key, value in _values_in(live).items() if key not in given and new.get(key, value) != value
    }:
        changes = "; ".join(f"{key} from {value!r} to {new[key]!r}" for key, value in lost.items())
        raise CommandError(
            f"this would change {changes}. Give each its value with --set, or take the file's with --force"
        )


def _values_in(file: WorkspaceFile) -> dict[str, str]:
    variables = {key: root.variables[key] for root in file.agents for key in sorted(root.variables)}
    return variables | {key: getattr(service, field) for key, service, field in _connections_fields(file)}


def _connections_fields(file: WorkspaceFile) -> Iterator[tuple[str, Message, str]]:
    for connection in file.connections:
        if kind := connection.WhichOneof("service"):
            for field, value in (service := getattr(connection, kind)).ListFields():
                if isinstance(value, str):
                    yield f"connections.{connection.name}.{field.name}", service, field.name
