"""What validation is told of the deployment, and what it reports."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from repasse.v1.config_pb2 import Finding

from ...runtime.settings import Settings


@dataclass(frozen=True)
class Operator:
    """What only a running service knows."""

    workspace: str
    """Where the file is being published."""
    settings: Settings
    """Holds the providers and the stdio MCP commands."""
    secrets: Collection[str] = ()
    """The names of those that are set."""
    documents: Collection[str] = ()
    """The hashes of those that the workspace holds."""
    unreadable: Mapping[str, str] = field(default_factory=dict)
    """Why a document that came with the file gave no text, by hash."""


@dataclass
class Report:
    faults: list[Finding] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)
