"""`repasse contact import` and `repasse contact list`: many contacts, from and to a spreadsheet."""

import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from repasse.v1 import sales_pb2 as pb
from repasse.v1.crm_pb2 import ExportContactsRequest

from ...client.contacts import ContactList, Line, Options, Unreadable, contacts_csv, import_lines, read_contacts
from ...client.contacts.dates import Order
from ...extraction import MAX_BYTES
from ..failures import CommandError
from ..local import connect, outline_of
from ..options import Separator, Workspace
from ..running import on_event_loop
from ..terminal import count, note, progress, say, shortened

app = typer.Typer(add_completion=False)


@app.command("import")
@on_event_loop
async def import_(
    workspace: Workspace,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="CSV or XLSX with a phone column, or vCard.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would happen, and store nothing.")] = False,
    overwrite: Annotated[
        bool,
        typer.Option(
            "--overwrite",
            help="Replace the values and stages that contacts have, and apply again what an earlier import said.",
        ),
    ] = False,
    region: Annotated[
        str,
        typer.Option(
            metavar="BR", help="The country of numbers with no country code. Default: the workspace's `default_region`."
        ),
    ] = "",
    funnel: Annotated[
        str, typer.Option(metavar="NAME", help="The funnel that the stages are in, if there are several.")
    ] = "",
    stage: Annotated[str, typer.Option(metavar="NAME", help="The stage of the rows that name none.")] = "",
    tag: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Give every contact this tag too. May be repeated.")
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="HEADER=AS",
            help="Read a column as another, as in `Status=stage` or `Cidade=field:KEY`. `Status=` leaves it out. "
            "May be repeated.",
        ),
    ] = None,
    dates: Annotated[Order | None, typer.Option(help="How to read a date such as 03/04/2026.")] = None,
    sheet: Annotated[
        str,
        typer.Option(metavar="NAME", help="The workbook's sheet. Default: the first visible one with a phone column."),
    ] = "",
) -> None:
    """Create or fill in contacts from a spreadsheet.

    It is safe to repeat. It sends nobody a message, starts no follow-up and counts in no report.
    """
    if any("=" not in pair for pair in column or ()):
        raise typer.BadParameter("use HEADER=AS, as in Status=stage or Cidade=field:cidade", param_hint="--column")
    options = Options(region, funnel, sheet, dates, dict(pair.rpartition("=")[::2] for pair in column or ()), stage)
    request = pb.ImportContactsRequest(
        workspace=workspace, funnel=funnel, region=region, dry_run=dry_run, overwrite=overwrite
    )
    content = _content_of(file)
    done: list[Line] = []
    async with connect() as client:
        outline = await outline_of(client, workspace)
        try:
            found = read_contacts(content, outline, options)
        except Unreadable as why:
            raise CommandError(f"{file} {why}") from None
        _show_columns(found)
        for line in found.lines:
            line.row.tags.extend(tag or ())
        try:
            with progress("Checking" if dry_run else "Importing", len(found.lines)) as advance:
                async for some in import_lines(client, request, found.lines):
                    for line in some:
                        done.append(line)
                        advance()
        except BaseException:
            if done and not dry_run:
                note(f"Stopped after {len(done):,} of {count(len(found.lines), 'row')}. It is safe to run again.")
            raise
    _show_results(done, dry_run)


@app.command("list")
@on_event_loop
async def list_(
    workspace: Workspace,
    tag: Annotated[str, typer.Option(metavar="NAME", help="Only contacts with this tag.")] = "",
    separator: Separator = ",",
) -> None:
    """Print every contact as CSV, which a spreadsheet opens and `import` reads.

    It needs an owner's key.
    """
    async with connect() as client:
        outline = await outline_of(client, workspace)
        batches = client.crm.ExportContacts(ExportContactsRequest(workspace=workspace, tag=tag))
        contacts = [contact async for some in batches for contact in some.contacts]
    sys.stdout.buffer.write(contacts_csv(contacts[::-1], outline, separator=separator))


def _content_of(file: Path) -> bytes:
    with file.open("rb") as stream:
        if len(content := stream.read(MAX_BYTES + 1)) > MAX_BYTES:
            raise CommandError(f"{file} has more than {MAX_BYTES:,} bytes; split it")
    return content


def _show_columns(found: ContactList) -> None:
    say("Columns: ", ", ".join(f"{shortened(header, 40)} ({read_as})" for header, read_as in found.columns))
    if found.unused:
        mend = "Declare a field for each, or use --column HEADER=field:KEY."
        say((f"Not imported: {', '.join(shortened(header, 40) for header in found.unused)}. {mend}", "yellow"))
    for notice in found.notices:
        say((notice, "yellow"))


def _show_results(lines: Sequence[Line], dry_run: bool) -> None:
    results = sorted(((line.number, line.result) for line in lines if line.result is not None), key=lambda one: one[0])
    for number, result in results:
        if result.outcome == pb.IMPORT_OUTCOME_SKIPPED:
            say((f"Row {number}: skipped: ", "yellow"), result.problem)
        elif result.repeated:
            say(f"Row {number}: the same contact as an earlier row, so it only fills gaps")
    for line in sorted(lines, key=lambda line: line.number):
        if line.left_out and line.result is not None and line.result.outcome != pb.IMPORT_OUTCOME_SKIPPED:
            values = ", ".join(f"{column} {shortened(value, 60)!r}" for column, value in line.left_out)
            say((f"Row {line.number}: left out: ", "yellow"), values)
    if kept := [(number, result.kept) for number, result in results if result.kept and not result.repeated]:
        columns = ", ".join(dict.fromkeys(column for _, own in kept for column in own))
        rows = shortened(", ".join(str(number) for number, _ in kept[:100]), 80)
        say(f"{count(len(kept), 'contact')} kept their own {columns} (row {rows}); --overwrite replaces those.")
    totals = Counter(
        pb.ImportOutcome.Name(result.outcome).removeprefix("IMPORT_OUTCOME_").lower() for _, result in results
    )
    summary = ", ".join(f"{totals[outcome]:,} {outcome}" for outcome in ("created", "updated", "unchanged", "skipped"))
    say(f"{count(len(results), 'row')}: {summary}.", " This was a dry run, so nothing was stored." * dry_run)
    if totals["skipped"] == len(results):
        raise CommandError("no row can be imported")
