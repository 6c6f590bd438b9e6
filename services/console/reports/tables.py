"""A report's tables, which its page shows beside the charts and gives as CSV."""

from collections.abc import Sequence
from http import HTTPStatus
from typing import NamedTuple

from starlette.exceptions import HTTPException
from starlette.responses import Response

from ...client import sheets
from ...translation import number
from .. import formats
from ..endpoints import RequestContext, download
from ..sales import csv_separator
from .periods import PRESETS, Period


class Cell(NamedTuple):
    shown: str
    value: sheets.Cell
    """For a spreadsheet."""


class Heading(NamedTuple):
    label: str
    unit: str = ""
    """Of its values in a spreadsheet."""


class Table(NamedTuple):
    title: str
    headings: Sequence[Heading]
    rows: Sequence[Sequence[Cell]]
    bars: Sequence[float] = ()
    """The size of each row's bar, if it has one."""
    tones: Sequence[str] = ()
    """Each bar's class, if they differ."""
    full: float = 0
    """The size that fills a bar. By default, the largest."""


NOTHING = Cell("—", None)


def text(words: str) -> Cell:
    return Cell(words, words)


def count(amount: int) -> Cell:
    return Cell(number(amount), amount)


def share(part: float, whole: float = 1) -> Cell:
    return Cell(formats.percent(part / whole), round(100 * part / whole, 1)) if whole else NOTHING


def answer(
    context: RequestContext, template: str, period: Period, tables: dict[str, Table], **values: object
) -> Response:
    """The page, or with `csv`, one of its tables."""
    if not (name := context.text("csv")):
        return context.page(template, None, period=period, presets=PRESETS, tables=tables, **values)
    if name not in tables:
        raise HTTPException(HTTPStatus.NOT_FOUND)
    table = tables[name]
    header = [f"{label} ({unit})" if unit else label for label, unit in table.headings]
    content = sheets.write_csv(
        [header, *([cell.value for cell in row] for row in table.rows)], separator=csv_separator()
    )
    return download(content, f"{table.title} {period.first} {period.last}.csv")
