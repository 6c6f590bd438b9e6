"""`repasse validate`: every fault in a workspace file, with no server."""

import typer

from ..options import File
from ..source import Source
from ..terminal import count, say

app = typer.Typer(add_completion=False)


@app.command()
def validate(file: File) -> None:
    """Report every fault in a workspace file, each with its line.

    It needs no server, so it cannot check providers' names, stdio commands, secrets, or documents that are given by
    hash.
    """
    source = Source(file)
    warnings = source.check()
    source.warn(warnings)
    say((f"{file} is valid", "green"), f", with {count(len(warnings), 'warning')}." if warnings else ".")
    say(("Provider names, stdio commands and secrets were not checked: `repasse apply` asks the server.", "dim"))
