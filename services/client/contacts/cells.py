"""Turns the cells of a contact list's row into what the CRM takes."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from repasse.v1 import sales_pb2 as pb
from repasse.v1 import workspace_pb2 as workspace

from ...extraction.reading import Number
from ...team import limits
from ...team.fields import email_of
from ...team.folding import fold, words
from ...team.imports import Skip
from ...team.money import amount_of, cents_in
from ...team.stages import stage_names
from ...translation import _
from . import dates, lists, numbers
from .columns import EMAIL, PHONE, Column, labels_in, phone_ranks, rank_of_label

_LONGEST_CELL = 10_000
_YES, _NO = ("yes", "y", "true", "sim", "s", "verdadeiro", "1", "x"), ("no", "n", "false", "nao", "falso", "0")
_DIGITS_OF = {workspace.FIELD_TYPE_CPF: 11, workspace.FIELD_TYPE_CNPJ: 14, workspace.FIELD_TYPE_CEP: 8}
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_THREE_DECIMALS = re.compile(r"-?[0-9]+\.[0-9]{3}")
# What people type for "none", Outlook's empty date, and a birthday with no year.
_NO_VALUE = re.compile(
    r"[-–—_.?*/ ]+|n/?[ad]|null|none|nenhum|sem|s/n|nao(tem|possui|consta|sabe|informad[oa]|informou)|naoseaplica"
    r"|0+/0+/0+|--[0-9]{2}-?[0-9]{2}"
)
_BETWEEN_EMAILS = re.compile(r":::|[,;|\n]|\s/\s|(?<=[a-z])\s+(?:(?:e|ou|and|or)\s+)?(?=[^\s@<]+@)")
_PLAIN_EMAIL = re.compile(r"[\w-]{1,20}(\.[\w-]{1,20}){0,2}@[a-z]{1,40}\.com(\.br)?", re.ASCII)
"""Most addresses. They are surely valid, and the full check would take most of a row's time."""
_MAX_EMAILS = 20
_FREE_TYPES = (workspace.FIELD_TYPE_UNSPECIFIED, workspace.FIELD_TYPE_TEXT)

LeftOut = list[tuple[str, str]]
"""The values of a row that are not imported, each after its column."""


class Cells:
    def __init__(
        self,
        file: workspace.WorkspaceFile,
        region: str,
        columns: dict[int, Column],
        header: Sequence[str],
        chosen: Mapping[str, str],
    ) -> None:
        self._columns, self._width = columns, len(header)
        self._ranks, self._labels = phone_ranks(header, chosen), labels_in(header)
        self._choices = {fold(choice) for declared in file.contact_fields for choice in declared.choices}
        self._choices |= {fold(name) for funnel in file.funnels for name in stage_names(funnel)}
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

    def row(self, cells: Sequence[str], stage: str) -> tuple[pb.ImportRow, LeftOut]:
        """`stage` is for a row that names none. Raises Skip."""
        if extra := "".join(cells[self._width :]).strip():
            why = "stands past the last column; put quotes around a value that holds the separator"
            raise Skip(pb.IMPORT_REASON_EXTRA_CELLS, "", extra, why)
        filled: dict[Column, dict[int, str]] = defaultdict(dict)
        left_out: LeftOut = []
        for place, column in self._columns.items():
            if place >= len(cells) or not (text := cells[place].strip()):
                continue
            if self._says_none(column, text):
                left_out.append((column.name or column.kind, text))
            else:
                filled[column][place] = self._value(column, cells[place])
        phones = [(text, self._rank(place, cells)) for place, text in filled.pop(PHONE, {}).items()]
        email, other_emails = _email_among(filled.pop(EMAIL, {}).values())
        values = {column: next(iter(texts.values())) for column, texts in filled.items()}
        plain = {column.kind: value for column, value in values.items() if not column.name}
        address, other_phones = numbers.choose(phones, plain.get("area_code", ""), self._region)
        left_out += [*(("phone", text) for text in other_phones), *(("email", text) for text in other_emails)]
        row = pb.ImportRow(address=address, email=email, name=_name_in(plain), stage=plain.get("stage", stage))
        row.tags.extend(lists.split(plain.get("tags", ""))[: limits.CONTACT_TAGS + 1])
        row.channel_ids.extend(lists.split(plain.get("channel_ids", ""))[: limits.CONTACT_TAGS])
        for column, value in values.items():
            if column.name:
                (row.fields if column.kind == "field" else row.other_stages)[column.name] = value
        if typed := plain.get("value", ""):
            with suppress(ValueError):
                row.value = str(amount_of(cents_in(typed))) if row.stage else ""
            left_out += [] if row.value else [("value", typed)]
        if (answer := fold(plain.get("opted_out", "no"))) not in (*_YES, *_NO):
            raise Skip(pb.IMPORT_REASON_INVALID_VALUE, "opted_out", plain["opted_out"], "is neither yes nor no")
        row.opted_out = answer in _YES
        return row, left_out

    def _says_none(self, column: Column, text: str) -> bool:
        """In a field of free text, `não tem` is an answer."""
        is_free = column.kind == "field" and self._types.get(column, _FREE_TYPES[0]) in _FREE_TYPES
        if is_free or column in (PHONE, EMAIL) or column.kind in ("tags", "channel_ids"):
            return False
        if column.kind.endswith("name"):
            return not text.strip("-–—_.? ")
        return bool(_NO_VALUE.fullmatch(key := fold(text))) and key not in self._choices

    def _rank(self, place: int, cells: Sequence[str]) -> int:
        rank = self._ranks[place]
        return rank_of_label(cells[self._labels[place]], rank) if place in self._labels else rank

    def _value(self, column: Column, cell: str) -> str:
        name, kind = column.name or column.kind, self._types.get(column)
        if len(text := cell.strip()) > _LONGEST_CELL:
            raise Skip(pb.IMPORT_REASON_PAST_LIMIT, name, text, f"has {len(text):,} characters")
        if _NOT_TEXT.search(text):
            raise Skip(pb.IMPORT_REASON_INVALID_VALUE, name, "", "holds a character that is not text")
        if isinstance(cell, Number) and (column == PHONE or kind in (workspace.FIELD_TYPE_PHONE, *_DIGITS_OF)):
            text = cell.exact
        if (
            isinstance(cell, Number)
            and (kind == workspace.FIELD_TYPE_NUMBER or column.kind == "value")
            and "%" not in cell
        ):
            return exact_number(cell.exact)
        # A spreadsheet drops leading zeros. A CPF or a CNPJ still has its check digits, and no CEP starts with two.
        if kind in _DIGITS_OF and text.isdigit() and len(text) >= _DIGITS_OF[kind] - 3:
            return text.zfill(_DIGITS_OF[kind])
        if kind != workspace.FIELD_TYPE_DATE:
            return text
        if not self._orders[column] and dates.is_ambiguous(text):
            why = "may have the day or the month first; write YYYY-MM-DD, or give --dates day-first or month-first"
            raise Skip(pb.IMPORT_REASON_AMBIGUOUS_DATE, name, text, why)
        return dates.unambiguous(text, self._orders[column], self._region)


def _name_in(parts: Mapping[str, str]) -> str:
    """`Nome` beside `Sobrenome` may be the first name or the whole one."""
    name = parts.get("name") or parts.get("first_name", "")
    if "name" in parts and "first_name" in parts and fold(name) != fold(parts["first_name"]):
        return name
    held = f" {' '.join(words(name)[1:])} " if "name" in parts else ""
    rest = (parts.get(kind, "") for kind in ("middle_name", "last_name"))
    is_new = (part for part in rest if part != name and f" {' '.join(words(part))} " not in held)
    return " ".join(filter(None, (name, *is_new)))


def _email_among(cells: Iterable[str]) -> tuple[str, list[str]]:
    """The first that is valid, and whatever else the cells hold."""
    found: list[str] = []
    for cell in cells:
        parts = list(filter(None, map(str.strip, _BETWEEN_EMAILS.split(cell))))
        # In `ana,lima@example.com` the comma is a slip, and what follows it is someone else's address.
        found += parts if all("@" in part for part in parts) else [cell]
    texts = list(dict.fromkeys(found))
    for text in texts[:_MAX_EMAILS]:
        with suppress(ValueError):
            if not _PLAIN_EMAIL.fullmatch(address := text.rpartition("<")[2].removesuffix(">")):
                email_of(address)
            return address, [other for other in texts if other != text]
    return "", texts


def exact_number(text: str) -> str:
    """With three decimals, it could be taken for thousands."""
    return f"{text}0" if _THREE_DECIMALS.fullmatch(text) else text
