"""Reads a CSV, XLSX or vCard file into the rows of an import. The CRM checks their values."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

from repasse.v1 import sales_pb2 as pb
from repasse.v1 import workspace_pb2 as workspace

from ...extraction import Unreadable, check_size
from ...extraction.decoding import text_in
from ...extraction.reading import is_office_file
from ...team import limits
from ...team.folding import fold
from ...team.imports import Skip
from ...translation import _, number
from ..sheets import unguarded
from . import dates
from .cells import Cells, LeftOut
from .columns import PHONE, Column, columns_of, labels_in
from .vcards import is_vcard, rows_of_cards

MAX_LINES = 200_000
_MAX_COLUMNS = 500
_ROWS_TO_FIND_THE_HEADER = 30
_DIGITS_OF_A_PHONE = 8

Grid = Iterator[list[str]]


class NoPhoneColumn(Unreadable):
    headers: Sequence[str] = ()
    """Those to choose from, with `Options.columns`. None if the file seems to have no header."""


@dataclass(frozen=True)
class Options:
    region: str = ""
    """Default: the workspace's."""
    funnel: str = ""
    """If the file has a stage column for each funnel, only this one's is read."""
    sheet: str = ""
    """Default: the first that has a phone column."""
    date_order: dates.Order | None = None
    """Default: what the column's other dates show, or else the region's."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """Headers of the file, each with the header to read it as, or "" to leave it out."""
    stage: str = ""
    """For the rows that name none."""


@dataclass
class Line:
    number: int
    """As a spreadsheet shows it, or the card's place in a vCard file."""
    row: pb.ImportRow
    result: pb.ImportResult | None = None
    """Set by `import_lines`, or already here if the row cannot be sent."""
    left_out: LeftOut = field(default_factory=list)


@dataclass
class ContactList:
    lines: list[Line] = field(default_factory=list)
    columns: list[tuple[str, str]] = field(default_factory=list)
    """Each header that is read, and as what: `phone`, `name`, `field:cpf` and so on."""
    unused: list[str] = field(default_factory=list)
    """The headers of columns that hold something and are not read."""
    notices: list[str] = field(default_factory=list)
    """What was assumed or left out, as sentences in the reader's language."""


def read_contacts(content: bytes, file: workspace.WorkspaceFile, options: Options) -> ContactList:
    """`file` may be the workspace's outline. Raises Unreadable. It can take seconds, so a server uses a worker."""
    check_size(content)
    found = ContactList()
    if is_office_file(content):
        numbered = enumerate(_sheet(content, file, options, found), 1)
    elif is_vcard(text := text_in(content)):
        numbered = enumerate(rows_of_cards(text))
    else:
        numbered = enumerate(_delimited(text, file, options), 1)
    rows = ((at, row) for at, row in numbered if any(map(str.strip, row)))
    top = list(islice(rows, _ROWS_TO_FIND_THE_HEADER))
    start, columns = _header_in([row for _at, row in top], file, options)
    if not columns:
        raise _no_header([row for _at, row in top])
    header, body = top[start][1], [*top[start + 1 :], *islice(rows, MAX_LINES + 1)]
    if len(body) > MAX_LINES:
        raise Unreadable(
            f"has more than {MAX_LINES:,} rows; split it",
            sentence=_("It has more than %(most)s rows. Split it.", most=number(MAX_LINES)),
        )
    if absent := [written for written in options.columns if fold(written) not in map(fold, header)]:
        raise Unreadable(f"has no column {absent[0]!r}", sentence=_("It has no column “%(name)s”.", name=absent[0]))
    filled = {place for _at, row in body for place, cell in enumerate(row) if cell.strip()}
    # In a workbook a cell cannot slip into the next column, so one past the header is only a column with no name.
    width = max(filled, default=0) + 1 if is_office_file(content) else len(header)
    found.columns = [(header[place].strip(), str(column)) for place, column in sorted(columns.items())]
    labels = {label for value, label in labels_in(header).items() if value in columns}
    found.unused = [
        "".join(header[place : place + 1]).strip()[: limits.NAME] or f"#{place + 1}"
        for place in sorted(filled - columns.keys() - labels)[:_MAX_COLUMNS]
        if place < width
    ]
    cells = Cells(file, options.region, columns, header + [""] * (width - len(header)), options.columns)
    found.notices += cells.settle_dates(header, [row for _at, row in body], options.date_order)
    # A printed list repeats its header on each page.
    found.lines = [_line(at, row, cells, options.stage) for at, row in body if row != header]
    return found


def _line(at: int, row: Sequence[str], cells: Cells, stage: str) -> Line:
    try:
        values, left_out = cells.row(row, stage)
        return Line(at, values, left_out=left_out)
    except Skip as skip:
        return Line(at, pb.ImportRow(), skip.result)


def _delimited(text: str, file: workspace.WorkspaceFile, options: Options) -> Grid:
    """The separator is the one under which the header makes most sense."""
    from ...extraction.delimited import likeliest, rows_of, undeclared

    text, separators = undeclared(text)
    known = {each: len(_header_in(_top(rows_of(text, each)), file, options)[1]) for each in separators}
    best = max(known, key=known.__getitem__) if any(known.values()) else likeliest(text, separators)
    return ([unguarded(cell) for cell in row] for row in rows_of(text, best))


def _sheet(content: bytes, file: workspace.WorkspaceFile, options: Options, found: ContactList) -> Grid:
    from ...extraction.excel import grids, hidden_rows

    tops = {name: top for name, grid in grids(content) if (top := _top(grid))}
    if options.sheet:
        fitting = [name for name in tops if fold(name) == fold(options.sheet)]
        if not fitting:
            raise Unreadable(
                f"has no sheet {options.sheet!r}; use one of: {', '.join(tops)}",
                sentence=_("It has no sheet “%(name)s”.", name=options.sheet),
            )
    else:
        fitting = [name for name, top in tops.items() if _header_in(top, file, options)[1]] or list(tops)
        if others := [name for name in tops if name not in fitting[:1]]:
            said = _(
                "Only the sheet “%(name)s” is read, and not: %(others)s.", name=fitting[0], others=", ".join(others)
            )
            found.notices.append(said)
    if not fitting:
        return iter(())
    if hidden := hidden_rows(content, fitting[0]):
        rows = ", ".join(map(str, sorted(hidden)[:10])) + "…" * (len(hidden) > 10)
        found.notices.append(_("These rows are hidden or filtered out, so they are not read: %(rows)s.", rows=rows))
    grid = next(grid for name, grid in grids(content) if name == fitting[0])
    return ([] if at in hidden else row for at, row in enumerate(grid, 1))


def _top(grid: Grid) -> list[list[str]]:
    """A fault further down is reported when the rows are read."""
    top: list[list[str]] = []
    with suppress(Unreadable):
        top.extend(islice((row for row in grid if any(map(str.strip, row))), _ROWS_TO_FIND_THE_HEADER))
    return top


def _header_in(
    rows: Sequence[list[str]], file: workspace.WorkspaceFile, options: Options
) -> tuple[int, dict[int, Column]]:
    """The first of the rows that name most columns, a phone's among them. Those above it are titles."""
    best: tuple[int, dict[int, Column]] = 0, {}
    for at, row in enumerate(rows):
        columns = columns_of(row[:_MAX_COLUMNS], file.contact_fields, options.columns)
        if len(columns) > len(best[1]) and {PHONE, Column("channel_ids")} & set(columns.values()):
            best = at, columns
    if options.funnel:
        other = [
            at
            for at, one in best[1].items()
            if one.kind == "stage" and fold(one.name) not in ("", fold(options.funnel))
        ]
        return best[0], {at: column for at, column in best[1].items() if at not in other}
    return best


def _no_header(rows: Sequence[list[str]]) -> Unreadable:
    if not rows:
        return Unreadable("is empty", sentence=_("It is empty."))
    widest = max(rows, key=lambda row: sum(map(bool, row)))
    headers = [cell.strip()[: limits.NAME] for cell in widest[:_MAX_COLUMNS] if cell.strip()]
    shown = " | ".join(headers)[:300]
    if any(sum(map(str.isdigit, cell)) >= _DIGITS_OF_A_PHONE for cell in headers):
        return NoPhoneColumn(
            f"has no column of phone numbers; add a row of headers, such as nome and telefone, above {shown!r}",
            sentence=_(
                "No column has the header “phone”, “telefone”, “celular” or “whatsapp”. Add it above the numbers."
            ),
        )
    fault = NoPhoneColumn(
        "has no column of phone numbers, headed telefone, celular, whatsapp or phone; "
        f"name it with --column 'HEADER=phone', from: {shown}",
        sentence=_("No column has the header “phone”, “telefone”, “celular” or “whatsapp”. Choose it below."),
    )
    fault.headers = headers
    return fault
