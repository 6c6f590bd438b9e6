"""Reads an Excel workbook: each sheet becomes a heading and its tables."""

import io
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import Any
from xml.etree.ElementTree import iterparse

from openpyxl import load_workbook
from openpyxl.utils import get_column_letter
from openpyxl.utils.escape import unescape

from .cell_formats import BRAZILIAN, displayed
from .reading import WRITE_IT_OUT, Number, Reading, check_length, listed, office_archive, reading_as
from .tables import Row, markdown

_LINK_FORMULA = re.compile(r'HYPERLINK\(\s*(?:"([^"#][^"]*)"|(\$?[A-Z]{1,3}\$?[0-9]+))\s*[,;)]', re.IGNORECASE)
_SHOW_IT = "show what agents may quote"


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
            written = _formulas_in(formulas[sheet.title])
            unread += _unread_in(sheet, written)
            if text := markdown(_grid(sheet, written, brazilian)):
                parts.append(f"# {sheet.title}\n\n{text}")
                check_length(chars := chars + len(text))
        unread += [f"the chart {sheet.title!r}; {WRITE_IT_OUT}" for sheet in book.chartsheets]
    return Reading(["\n\n".join(parts)], unread)


def grids(content: bytes) -> Iterator[tuple[str, Iterator[Row]]]:
    """Each visible sheet's name and rows, from its first row on. Dates are in ISO form, whatever their format."""
    with reading_as("Excel workbook"), office_archive(content), warnings.catch_warnings(action="ignore"):
        book = load_workbook(io.BytesIO(content), read_only=True, data_only=True, keep_links=False)
    return ((sheet.title, _streamed(sheet)) for sheet in book.worksheets if sheet.sheet_state == "visible")


def hidden_rows(content: bytes, name: str) -> set[int]:
    """Those of one of `grids` that are hidden or filtered out, which the library does not tell of a streamed sheet."""
    hidden, number = set(), 0
    with reading_as("Excel workbook"), warnings.catch_warnings(action="ignore"):
        sheet: Any = load_workbook(io.BytesIO(content), read_only=True, keep_links=False)[name]
        for _event, element in iterparse(sheet._get_source()):
            if element.tag.endswith("}row"):
                number = int(element.get("r", number + 1))
                if element.get("hidden") in ("1", "true"):
                    hidden.add(number)
                element.clear()
    return hidden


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


def _hidden_rows(sheet: Any) -> set[int]:
    used = {cell.row for cell in _cells(sheet) if cell.value is not None}
    return {number for number, row in sheet.row_dimensions.items() if row.hidden or row.height == 0} & used


def _is_blanked(cell: Any) -> bool:
    """Whether its format is the usual trick to hide one cell."""
    return cell.value is not None and cell.number_format in (";;;", ";;" * (cell.data_type == "n"))


def _formulas_in(sheet: Any) -> dict[str, str]:
    sheet.reset_dimensions()
    return {cell.coordinate: str(cell.value) for row in sheet.rows for cell in row if cell.data_type == "f"}


def _link_of(cell: Any, formula: str) -> str:
    if found := _LINK_FORMULA.search(formula):
        return found[1] or str(cell.parent[found[2].replace("$", "")].value or "")
    link = cell.hyperlink
    return "#".join(filter(None, (link.target, link.location))) if link and link.target else ""


def _grid(sheet: Any, formulas: dict[str, str], brazilian: bool) -> Iterator[Row]:
    rows: dict[int, dict[int, str]] = defaultdict(dict)
    for cell in _cells(sheet):
        if cell.value is not None and cell.data_type != "e" and not _is_blanked(cell):
            text = displayed(cell.value, cell.number_format, brazilian=brazilian)
            link = _link_of(cell, formulas.get(cell.coordinate, ""))
            rows[cell.row][cell.column] = text if link.removeprefix("mailto:") in text else f"{text} ({link})"
    for merged in sheet.merged_cells.ranges:
        if text := rows.get(merged.min_row, {}).get(merged.min_col, ""):
            for row, column in merged.cells:
                rows[row][column] = text
    columns = sorted({column for cells in rows.values() for column in cells} - _hidden_columns(sheet))
    check_length(len(rows) * len(columns))
    for number in sorted(rows.keys() - _hidden_rows(sheet)):
        if number - 1 not in rows:
            yield []
        yield [rows[number].get(column, "") for column in columns]


def _unread_in(sheet: Any, formulas: dict[str, str]) -> Iterator[str]:
    where = f"of the sheet {sheet.title!r}"
    # A formula whose result is an empty text has another type.
    empty = {cell.coordinate for cell in _cells(sheet) if cell.value is None and cell.data_type == "n"}
    if unsaved := [place for place in formulas if place in empty]:
        why = "where a formula has no saved value; open the file in a spreadsheet program and save it"
        yield f"{listed('cell', unsaved)} {where}, {why}"
    linking = (place for place, formula in formulas.items() if re.search(r'HYPERLINK\((?!"#)', formula.upper()))
    if computed := [place for place in linking if not _LINK_FORMULA.search(formulas[place])]:
        yield f"the links in {listed('cell', computed)} {where}, which a formula puts together; write them out"
    if errors := [cell.coordinate for cell in _cells(sheet) if cell.data_type == "e"]:
        yield f"{listed('cell', errors)} {where}, where there is an error; mend the formula"
    if hidden := _hidden_columns(sheet):
        yield f"the hidden {listed('column', map(get_column_letter, sorted(hidden)))} {where}; {_SHOW_IT}"
    if hidden := _hidden_rows(sheet):
        yield f"the hidden {listed('row', sorted(hidden))} {where}; clear the filter, or {_SHOW_IT}"
    if blanked := [cell.coordinate for cell in _cells(sheet) if _is_blanked(cell)]:
        yield f"the hidden {listed('cell', blanked)} {where}; {_SHOW_IT}"
    if commented := [cell.coordinate for cell in _cells(sheet) if cell.comment]:
        yield f"the comments on {listed('cell', commented)} {where}; {WRITE_IT_OUT}"
    if any(link.Type.endswith("/drawing") for link in sheet._rels):
        yield f"the images, charts and text boxes {where}; {WRITE_IT_OUT}"
