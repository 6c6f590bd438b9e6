"""Reads an Excel workbook: each sheet becomes a heading and its tables."""

import io
import warnings
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from openpyxl import load_workbook
from openpyxl.utils import get_column_letter
from openpyxl.utils.escape import unescape

from .cell_formats import BRAZILIAN, displayed
from .reading import WRITE_IT_OUT, Number, Reading, check_length, listed, office_archive, reading_as
from .tables import Row, markdown


def read(content: bytes) -> Reading:
    parts, unread, chars = [], [], 0
    with reading_as("Excel workbook"), office_archive(content), warnings.catch_warnings(action="ignore"):
        # A formula's saved result and the formula itself are given only by separate readings.
        book = load_workbook(io.BytesIO(content), data_only=True, keep_links=False)
        formulas = load_workbook(io.BytesIO(content), read_only=True, keep_links=False)
        forms = {cell.number_format for sheet in book.worksheets for cell in _cells(sheet)}
        brazilian = any(map(BRAZILIAN.search, forms))
        for sheet in book.worksheets:
            if sheet.sheet_state != "visible":
                unread.append(f"the hidden sheet {sheet.title!r}; show it if agents may quote it")
                continue
            hidden = _hidden_columns(sheet)
            unread += _unread_in(sheet, formulas[sheet.title], hidden)
            if text := markdown(_grid(sheet, hidden, brazilian)):
                parts.append(f"# {sheet.title}\n\n{text}")
                check_length(chars := chars + len(text))
        unread += [f"the chart {sheet.title!r}; {WRITE_IT_OUT}" for sheet in book.chartsheets]
    return Reading(["\n\n".join(parts)], unread)


def grids(content: bytes) -> Iterator[tuple[str, Iterator[Row]]]:
    """Each visible sheet's name and rows, from its first row on. Dates are in ISO form, whatever their format."""
    with reading_as("Excel workbook"), office_archive(content), warnings.catch_warnings(action="ignore"):
        book = load_workbook(io.BytesIO(content), read_only=True, data_only=True, keep_links=False)
    return ((sheet.title, _streamed(sheet)) for sheet in book.worksheets if sheet.sheet_state == "visible")


def _streamed(sheet: Any) -> Iterator[Row]:
    # Some programs declare a wrong size, and the library would cut the sheet to it.
    sheet.reset_dimensions()
    cells = 0
    with reading_as("Excel workbook"), warnings.catch_warnings(action="ignore"):
        for row in sheet.rows:
            check_length(cells := cells + len(row) + 1)
            yield [_text_of(cell) for cell in row]


def _text_of(cell: Any) -> str:
    value = cell.value
    if value is None or cell.data_type == "e":
        return ""
    if isinstance(value, datetime):
        return value.isoformat(" ", "minutes").removesuffix(" 00:00")
    if isinstance(value, str):
        return unescape(value)
    shown = displayed(value, cell.number_format, brazilian=bool(BRAZILIAN.search(cell.number_format)))
    if cell.data_type != "n":
        return shown
    number = Number(shown)
    number.exact = displayed(value, "General", brazilian=False)
    return number


def _cells(sheet: Any) -> list[Any]:
    """Those that the file holds. `iter_rows` would make every cell up to the last that was ever formatted."""
    return list(sheet._cells.values())


def _hidden_columns(sheet: Any) -> set[int]:
    spans = (range(each.min, each.max + 1) for each in sheet.column_dimensions.values() if each.hidden)
    used = {cell.column for cell in _cells(sheet) if cell.value is not None}
    return {column for span in spans for column in span if column in used}


def _grid(sheet: Any, hidden: set[int], brazilian: bool) -> Iterator[Row]:
    rows: dict[int, dict[int, str]] = defaultdict(dict)
    for cell in _cells(sheet):
        if cell.value is not None and cell.data_type != "e":
            rows[cell.row][cell.column] = displayed(cell.value, cell.number_format, brazilian=brazilian)
    for merged in sheet.merged_cells.ranges:
        if text := rows.get(merged.min_row, {}).get(merged.min_col):
            for row, column in merged.cells:
                rows[row][column] = text
    columns = sorted({column for cells in rows.values() for column in cells} - hidden)
    check_length(len(rows) * len(columns))
    for number in sorted(rows):
        if number - 1 not in rows:
            yield []
        yield [rows[number].get(column, "") for column in columns]


def _unread_in(sheet: Any, formulas: Any, hidden: set[int]) -> Iterator[str]:
    where = f"of the sheet {sheet.title!r}"
    # A formula whose result is an empty text has another type.
    if empty := {cell.coordinate for cell in _cells(sheet) if cell.value is None and cell.data_type == "n"}:
        formulas.reset_dimensions()
        unsaved = [c.coordinate for row in formulas.rows for c in row if c.data_type == "f" and c.coordinate in empty]
        if unsaved:
            why = "where a formula has no saved value; open the file in a spreadsheet program and save it"
            yield f"{listed('cell', unsaved)} {where}, {why}"
    if errors := [cell.coordinate for cell in _cells(sheet) if cell.data_type == "e"]:
        yield f"{listed('cell', errors)} {where}, where there is an error; mend the formula"
    if hidden:
        columns = listed("column", map(get_column_letter, sorted(hidden)))
        yield f"the hidden {columns} {where}; show what agents may quote"
    if any(link.Type.endswith("/drawing") for link in sheet._rels):
        yield f"the images, charts and text boxes {where}; {WRITE_IT_OUT}"
