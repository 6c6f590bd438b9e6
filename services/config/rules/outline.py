"""What every role may know of a workspace's file. It lists what to show, so that a new field stays hidden."""

from repasse.v1.workspace_pb2 import Agent, Connection, WorkspaceFile

from ...team.message_templates import templates_of


def outline_of(file: WorkspaceFile) -> WorkspaceFile:
    return WorkspaceFile(
        time_zone=file.time_zone,
        default_region=file.default_region,
        currency=file.currency if file.HasField("currency") else None,
        contact_fields=file.contact_fields,
        funnels=file.funnels,
        agents=[Agent(id=root.id, name=root.name) for root in file.agents],
        connections=map(_with_only_templates, file.connections),
    )


def _with_only_templates(connection: Connection) -> Connection:
    shown = Connection(name=connection.name, agent=connection.agent)
    if service := connection.WhichOneof("service"):
        getattr(shown, service).templates.extend(templates_of(connection))
    return shown
