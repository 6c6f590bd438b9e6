"""What the MCP code passes around. It imports no SDK, since most teams use no MCP server."""

from typing import NamedTuple


class Address(NamedTuple):
    """It holds secrets, so a changed secret makes a new connection."""

    workspace: str
    seconds: float
    command: str = ""
    url: str = ""
    headers: tuple[tuple[bytes, bytes], ...] = ()


class McpResult(NamedTuple):
    text: str
    failed: bool


class ListedTool(NamedTuple):
    name: str
    description: str
    schema: str
    """As JSON text."""
    read_only: bool = False

    @property
    def chars(self) -> int:
        return len(self.name) + len(self.description) + len(self.schema)


class Listing(NamedTuple):
    tools: list[ListedTool]
    instructions: str
    """How the server wants its tools used."""
