"""Arguments and options that several commands take."""

import sys
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from google.protobuf.duration_pb2 import Duration

from ..runtime.workspaces import SLUG, SLUG_RULE
from .failures import CommandError


def _workspace_name(text: str) -> str:
    """An empty one is refused too, since a script's unset variable must not pass for no choice."""
    if not SLUG.fullmatch(text):
        raise typer.BadParameter(SLUG_RULE)
    return text


def workspace_option(help_: str) -> Any:
    return typer.Option("--workspace", metavar="NAME", parser=_workspace_name, help=help_)


File = Annotated[Path, typer.Argument(metavar="FILE", help="A workspace file, in YAML or JSON.")]
Workspace = Annotated[str, typer.Argument(metavar="WORKSPACE", help="The workspace's name.")]
Model = Annotated[
    str | None, typer.Option(metavar="PROVIDER/MODEL", help="Use this model in place of every one that the file names.")
]
AgentId = Annotated[
    str, typer.Option("--agent", metavar="ID", show_default=False, help="The root agent, if there are several.")
]
DataDir = Annotated[
    Path | None,
    typer.Option(
        file_okay=False, help="The folder for SQLite files and keys. Default: `REPASSE_DATA_DIR`, or `.repasse`."
    ),
]
Overrides = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Change one of the roots' variables, or `connections.NAME.FIELD` for a text that the file gives a "
        "connection. May be repeated.",
    ),
]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
AsCsv = Annotated[bool, typer.Option("--csv", help="Print CSV, with no text that a spreadsheet would run.")]
Separator = Annotated[
    Literal[",", ";"],
    typer.Option(help="Between CSV's columns. With `;`, numbers have a decimal comma, as Excel in Portuguese expects."),
]
Month = Annotated[
    datetime | None,
    typer.Option(
        formats=["%Y-%m"],
        metavar="YYYY-MM",
        help="The month to show, in place of `--from` and `--to`. Default: this month.",
    ),
]
FirstDay = Annotated[
    datetime | None, typer.Option("--from", formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help="The first day, included.")
]
LastDay = Annotated[
    datetime | None, typer.Option("--to", formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help="The last day, included.")
]


def days_of(month: datetime | None, first: datetime | None, last: datetime | None) -> tuple[date | None, date | None]:
    if month and (first or last):
        raise typer.BadParameter("give a month, or --from and --to, but not both", param_hint="--month")
    if any(given and not 1971 <= given.year < 9998 for given in (month, first, last)):
        raise typer.BadParameter("the year must be from 1971 to 9997")
    if month:
        first, last = month, (month + timedelta(days=31)).replace(day=1) - timedelta(days=1)
    if first and last and last < first:
        raise typer.BadParameter("is before --from", param_hint="--to")
    return first.date() if first else None, last.date() if last else None


def duration_of(option: str, text: str) -> Duration:
    """A span as a workspace file writes it. A bare number is seconds."""
    from ..client.files import parse_duration

    try:
        return parse_duration(f"{text}s" if text[-1:].isdigit() and not any(map(str.isalpha, text)) else text)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint=option) from None


def assignments_in(option: str, given: list[str] | None) -> dict[str, str]:
    parts = [assignment.partition("=") for assignment in given or ()]
    if faulty := ["".join(part) for part in parts if not (part[0].strip() and part[1])]:
        raise typer.BadParameter(f"{faulty[0]!r} is not NAME=VALUE", param_hint=option)
    return {name.strip(): value for name, _, value in parts}


def share_of(text: str) -> float:
    try:
        number = float(text.strip().removesuffix("%").replace(",", "."))
    except ValueError:
        number = -1
    share = number / 100 if "%" in text or number > 1 else number
    if not 0 <= share <= 1:
        raise typer.BadParameter("write a share, such as 0.9 or 90%")
    return round(share, 10)


def confirm(question: str, refusal: str, *, abort: bool = True) -> bool:
    """Asks what no option has settled. With no terminal to ask on, fails with `refusal`."""
    if not sys.stdin.isatty():
        raise CommandError(refusal)
    return typer.confirm(question, abort=abort, err=True)
