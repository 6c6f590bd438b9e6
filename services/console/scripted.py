"""Whether a team answers from a script, as the examples do, which is easy to take for a model."""

from repasse.v1.workspace_pb2 import Agent, WorkspaceFile

from ..runtime.settings import SCRIPTED
from .editor.parts import parts_of


def where_scripted(file: WorkspaceFile, root: Agent | None) -> str:
    """The editor's page for the model of this root's first agent that runs on a script. Empty if none does."""
    team = (part for part in parts_of(file) if part.kind == "agents" and part.lineage[0].message == root)
    return next((part.url("behaviour") for part in team if part.message.model.startswith(f"{SCRIPTED}/")), "")
