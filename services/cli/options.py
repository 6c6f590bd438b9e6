"""Arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer
from google.protobuf.duration_pb2 import Duration

File = Annotated[Path, typer.Argument(metavar="FILE", help="A workspace file, in YAML or JSON.")]
Workspace = Annotated[str, typer.Argument(metavar="WORKSPACE", help="The workspace's name.")]
Model = Annotated[
    str | None, typer.Option(metavar="PROVIDER/MODEL", help="Run every agent on this model, in place of the file's.")
]
AgentId = Annotated[
    str, typer.Option("--agent", metavar="ID", show_default=False, help="The root agent, if there are several.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def duration_of(option: str, text: str) -> Duration:
    """A span as a workspace file writes it. A bare number is seconds."""
    from ..client.files import parse_duration

    try:
        return parse_duration(f"{text}s" if text[-1:].isdigit() and not any(map(str.isalpha, text)) else text)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint=option) from None


def share_of(text: str) -> float:
    try:
        number = float(text.strip().removesuffix("%").replace(",", "."))
    except ValueError:
        number = -1
    share = number / 100 if "%" in text or number > 1 else number
    if not 0 <= share <= 1:
        raise typer.BadParameter("write a share, such as 0.9 or 90%")
    return round(share, 10)
