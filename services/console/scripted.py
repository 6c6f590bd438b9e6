"""Whether a team answers from a script, as the examples do, which is easy to take for a model."""

from repasse.v1.workspace_pb2 import Agent, WorkspaceFile

from ..runtime.settings import SCRIPTED
from ..team.agents import speaks
from .editor.fields import inherited_model
from .editor.parts import Part, parts_of


def scripted_agents(file: WorkspaceFile) -> list[Part]:
    speakers = (part for part in parts_of(file) if part.kind == "agents" and speaks(part.message))
    return [part for part in speakers if inherited_model(part).lower().startswith(f"{SCRIPTED}/")]


def where_scripted(file: WorkspaceFile, root: Agent | None) -> str:
    """The editor's page on which this root's first scripted agent gets its model. Empty if it has none."""
    lineages = (part.lineage for part in scripted_agents(file) if part.lineage[0].message == root)
    return next((part.url("behaviour") for lineage in lineages for part in reversed(lineage) if part.message.model), "")
