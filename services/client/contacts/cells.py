"""Turns the cells of a contact list's row into what the CRM takes."""

import re
from collections.abc import Iterator, Sequence

from repasse.v1 import sales_pb2 as pb
from repasse.v1 import workspace_pb2 as workspace

from ...extraction.reading import Number
from ...team import limits
from ...team.folding import fold
from ...team.imports import Skip
from ...translation import _
from . import dates, lists
from .columns import PHONE, Column

_LONGEST_CELL = 10_000
_YES, _NO = ("yes", "y", "true", "sim", "s", "verdadeiro", "1", "x"), ("no", "n", "false", "nao", "falso", "0")
_DIGITS_OF = {workspace.FIELD_TYPE_CPF: 11, workspace.FIELD_TYPE_CNPJ: 14, workspace.FIELD_TYPE_CEP: 8}
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_THREE_DECIMALS = re.compile(r"-?[0-9]+\.[0-9]{3}")


class Cells:
    def __init__(self, file: workspace.WorkspaceFile, region: str, columns: dict[int, Column], width: int) -> None:
        self._columns, self._width = columns, width
        self._region = region.upper() or file.default_region
        self._types = {Column("field", declared.key): declared.type for declared in file.contact_fields}
        self._orders: dict[Column, dates.Order | None] = {}

    def settle_dates(
        self, header: Sequence[str], rows: Sequence[list[str]], given: dates.Order | None
    ) -> Iterator[str]:
        """Gives a notice for each column whose order is only the region's custom."""
        for place, column in self._columns.items():
            if self._types.get(column) != workspace.FIELD_TYPE_DATE:
                continue
            cells = [row[place] for row in rows if place < len(row)]
            order, shown = given, dates.orders_shown(cells)
            if not order and len(shown) == 1:
                (order,) = shown
            elif not (order or shown) and self._region and (example := next(filter(dates.is_ambiguous, cells), "")):
                order = "month-first" if self._region == "US" else "day-first"
                yield _(
                    "The dates in “%(name)s”, such as %(date)s, are ambiguous. They are read as %(form)s.",
                    name=header[place],
                    date=example,
                    form=_("month/day/year") if order == "month-first" else _("day/month/year"),
                )
            self._orders[column] = order

    def row(self, cells: Sequence[str]) -> pb.ImportRow:
        """Raises Skip."""
        row = pb.ImportRow()
        if extra := "".join(cells[self._width :]).strip():
            words = "stands past the last column; put quotes around a value that holds the separator"
            raise Skip(pb.IMPORT_REASON_EXTRA_CELLS, "", extra, words)
        values: dict[Column, str] = {}
        for place, column in self._columns.items():
            if place < len(cells) and cells[place].strip() and column not in values:
                values[column] = self._value(column, cells[place])
        plain = {column.kind: value for column, value in values.items() if not column.name}
        row.address, row.email, row.stage = (plain.get(kind, "") for kind in ("phone", "email", "stage"))
        if "area_code" in plain and 0 < sum(map(str.isdigit, row.address)) <= 9:
            row.address = f"{plain['area_code']} {row.address}"
        row.name = f"{plain.get('name', '')} {plain.get('last_name', '')}".strip()
        row.tags.extend(lists.split(plain.get("tags", ""))[: limits.CONTACT_TAGS + 1])
        row.channel_ids.extend(lists.split(plain.get("channel_ids", ""))[: limits.CONTACT_TAGS])
        for column, value in values.items():
            if column.name:
                (row.fields if column.kind == "field" else row.other_stages)[column.name] = value
        if (answer := fold(plain.get("opted_out", "no"))) not in (*_YES, *_NO):
            raise Skip(pb.IMPORT_REASON_INVALID_VALUE, "opted_out", plain["opted_out"], "is neither yes nor no")
        row.opted_out = answer in _YES
        return row

    def _value(self, column: Column, cell: str) -> str:
        name, kind = column.name or column.kind, self._types.get(column)
        if len(text := cell.strip()) > _LONGEST_CELL:
            raise Skip(pb.IMPORT_REASON_PAST_LIMIT, name, text, f"has {len(text):,} characters")
        if _NOT_TEXT.search(text):
            raise Skip(pb.IMPORT_REASON_INVALID_VALUE, name, "", "holds a character that is not text")
        if isinstance(cell, Number) and (column == PHONE or kind in (workspace.FIELD_TYPE_PHONE, *_DIGITS_OF)):
            text = cell.exact
        if isinstance(cell, Number) and kind == workspace.FIELD_TYPE_NUMBER and "%" not in cell:
            return exact_number(cell.exact)
        # A spreadsheet drops leading zeros. A CPF or a CNPJ still has its check digits, and no CEP starts with two.
        if kind in _DIGITS_OF and text.isdigit() and len(text) >= _DIGITS_OF[kind] - 3:
            return text.zfill(_DIGITS_OF[kind])
        if kind != workspace.FIELD_TYPE_DATE:
            return text
        if not self._orders[column] and dates.is_ambiguous(text):
            words = "may have the day or the month first; write YYYY-MM-DD, or give --dates day-first or month-first"
            raise Skip(pb.IMPORT_REASON_AMBIGUOUS_DATE, name, text, words)
        return dates.unambiguous(text, self._orders[column], self._region)


def exact_number(text: str) -> str:
    """With three decimals, it could be taken for thousands."""
    return f"{text}0" if _THREE_DECIMALS.fullmatch(text) else text
