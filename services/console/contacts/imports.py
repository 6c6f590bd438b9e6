"""Importing a list of contacts. The console stores nothing, so the browser sends the file for each preview too."""

import hashlib
from collections import defaultdict
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import NamedTuple

import phonenumbers
from babel import Locale
from starlette.datastructures import UploadFile
from starlette.responses import HTMLResponse, Response, StreamingResponse

from repasse.v1 import sales_pb2 as pb
from repasse.v1.workspace_pb2 import Funnel, WorkspaceFile

from ...client.contacts import ContactList, Line, NoPhoneColumn, Options, Unreadable, import_lines
from ...client.contacts.dates import Order
from ...extraction import MAX_BYTES
from ...runtime import errors
from ...team import limits
from ...team.folding import fold
from ...team.stages import funnel_named, stage_names
from ...translation import _, locale
from ..endpoints import RequestContext, get, post
from ..problems import explain
from . import sheets
from .skips import KINDS, column_label, why_skipped

_AS_FOUND = "found"
_ORDERS: dict[str, Order] = {"day-first": "day-first", "month-first": "month-first"}


class Reading(NamedTuple):
    """A column of the file, and the choices of what to read it as: each a value, a label and whether it holds."""

    header: str
    is_used: bool
    choices: list[tuple[str, str, bool]]


@dataclass
class Run:
    """A preview or an import, as far as it got."""

    found: ContactList
    digest: str
    readings: list[Reading]
    is_preview: bool
    lines: defaultdict[str, list[Line]] = field(default_factory=lambda: defaultdict(list))
    """By outcome: `created`, `updated`, `unchanged`, `skipped`, or `kept` if it differs and yet changes nothing."""
    differing: list[Line] = field(default_factory=list)
    """Those whose contact keeps some value of its own."""
    partial: list[Line] = field(default_factory=list)
    """Those that are imported without some value."""
    repeated: int = 0
    stopped: str = ""

    @property
    def done(self) -> int:
        return sum(map(len, self.lines.values()))

    def add(self, line: Line) -> None:
        assert line.result is not None
        outcome = pb.ImportOutcome.Name(line.result.outcome).removeprefix("IMPORT_OUTCOME_").lower()
        self.lines["kept" if outcome == "unchanged" and line.result.kept else outcome].append(line)
        if line.left_out and line.result.outcome != pb.IMPORT_OUTCOME_SKIPPED:
            self.partial.append(line)
        self.repeated += line.result.repeated
        if line.result.kept:
            self.differing.append(line)


async def show(context: RequestContext) -> Response:
    return HTMLResponse(_page(context))


async def send(context: RequestContext) -> Response:
    """A preview, unless `store` is set."""
    await context.count_for_the_top_bar()
    upload = context.form.get("file")
    content = await upload.read(MAX_BYTES + 1) if isinstance(upload, UploadFile) else b""
    region, funnel, sheet, dates = map(context.text, ("region", "funnel", "sheet", "dates"))
    digest = hashlib.sha256(content + sheet.encode()).hexdigest()
    # What was chosen and seen for one file or sheet says nothing of the next.
    is_previewed = digest == context.text("digest")
    columns = {
        name.removeprefix("column."): context.text(name)
        for name in context.form
        if is_previewed and name.startswith("column.") and context.text(name) != _AS_FOUND
    }
    if is_previewed and (phone_column := context.text("phone_column")):
        columns[phone_column] = "phone"
    is_preview, stage = not (is_previewed and context.text("store")), context.text("stage")
    if is_preview and stage not in stage_names(_funnel_of(context)):
        stage = ""  # It was chosen in another funnel.
    options = Options(region, funnel, sheet, _ORDERS.get(dates), columns, stage)
    try:
        found = await sheets.read(context, content, options)
    except NoPhoneColumn as why:
        return HTMLResponse(_page(context, unreadable=why.sentence, headers=why.headers, digest=digest))
    except Unreadable as why:
        return HTMLResponse(_page(context, unreadable=why.sentence))
    run = Run(found, digest, _readings(found, columns, context.outline), is_preview)
    parts = await context.closing.enter_async_context(aclosing(_progress_then_page(context, run)))
    return StreamingResponse(parts, media_type="text/html", headers={"x-accel-buffering": "no"})


async def _progress_then_page(context: RequestContext, run: Run) -> AsyncGenerator[str, None]:
    """A comment after each batch, which `contacts.js` reads as it comes, and then the page."""
    request = pb.ImportContactsRequest(
        workspace=context.workspace,
        funnel=context.text("funnel"),
        region=context.text("region"),
        overwrite=bool(context.text("overwrite")),
        dry_run=run.is_preview,
        author=context.person,
    )
    if tag := context.text("tag").strip():
        for line in run.found.lines:
            line.row.tags.append(tag)
    try:
        async for batch in import_lines(context.api, request, run.found.lines):
            for line in batch:
                run.add(line)
            yield f"<!--progress {run.done} {len(run.found.lines)}-->\n"
    except errors.RepasseError as error:
        run.stopped = explain(error)
    yield _page(context, run)


def _funnel_of(context: RequestContext) -> Funnel | None:
    """The one that was chosen, or the only one."""
    funnels = context.outline.funnels
    return funnels[0] if len(funnels) == 1 else funnel_named(context.outline, context.text("funnel"))


def _readings(found: ContactList, chosen: Mapping[str, str], file: WorkspaceFile) -> list[Reading]:
    known = [*KINDS, *(f"field:{each.key}" for each in file.contact_fields)]
    readings = []
    for header, read_as in [*found.columns, *((header, "") for header in found.unused)]:
        # A column with no header cannot be named, so it cannot be read as anything.
        others = [*known, f"field:{header[: limits.NAME]}"] if read_as or not header.startswith("#") else []
        labels = {"": _("Leave out")} | {column: column_label(column, file) for column in (*others, read_as) if column}
        if not read_as and others:
            labels[others[-1]] = _("A field of this name")
        kept = chosen.get(header, _AS_FOUND)
        choices = [(kept if each == read_as else each, label, each == read_as) for each, label in labels.items()]
        readings.append(Reading(header, bool(read_as), choices))
    return readings


def _page(
    context: RequestContext,
    run: Run | None = None,
    unreadable: str | None = None,
    headers: Sequence[str] = (),
    digest: str = "",
) -> str:
    names = Locale.parse(locale()).territories
    regions = [(code, str(names.get(code, code))) for code in phonenumbers.SUPPORTED_REGIONS]
    return context.render(
        "contacts/import.html",
        run=run,
        unreadable=unreadable,
        headers=[(header, header) for header in headers],
        digest=run.digest if run else digest,
        regions=sorted(regions, key=lambda region: fold(region[1])),
        region=context.text("region") if context.form else sheets.region_of(context),
        funnel=_funnel_of(context),
        max_rows=sheets.MAX_ROWS,
        max_bytes=MAX_BYTES,
        column_label=lambda column: column_label(column, context.outline),
        why_skipped=lambda result: why_skipped(result, context.outline),
    )


ROUTES = [get("/contacts/import", show), post("/contacts/import", send)]
