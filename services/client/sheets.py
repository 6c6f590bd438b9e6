"""Writes CSV that a spreadsheet opens as it was meant, and does not run."""

import csv
import io
import re
from collections.abc import Iterable
from decimal import Decimal

Cell = str | int | float | Decimal | None

# A spreadsheet that expects the other separator starts cells in the middle of a text, so those places count too.
_START = r"(^|[;,\t\r\n])"
_FORMULA = "'*\"*[=+\\-@\uff1d\uff0b\uff0d\uff20]"
# It would show 5531988887777 as 5.53199E+12, and drop the zero of 01310100.
_NUMBER = r"'*(?:[0-9]{12,}|0[0-9]+|[0-9]+[eE][0-9]+)\Z"
_GUARD = re.compile(f"{_START}(?={_FORMULA})|^(?='* +{_FORMULA}|{_NUMBER})")
_UNGUARD = re.compile(f"{_START}'(?={_FORMULA})|^'(?='* +{_FORMULA}|{_NUMBER})")


def write_csv(rows: Iterable[Iterable[Cell]], *, separator: str = ",") -> bytes:
    """A whole file, with the header as its first row. Pass numbers as numbers, since a `str` stays text.

    Where the decimal mark is a comma, as in Brazil, Excel expects the separator `;`, which writes numbers that way.
    """
    file = io.StringIO()
    csv.writer(file, delimiter=separator).writerows([_written(cell, separator) for cell in row] for row in rows)
    # Without the mark, Excel reads the file in the system's code page.
    return file.getvalue().encode("utf-8-sig")


def unguarded(text: str) -> str:
    """A cell's text without the apostrophes that `write_csv` gave it."""
    return _UNGUARD.sub(r"\1", text) if "'" in text else text


def _written(cell: Cell, separator: str) -> str:
    if cell is None:
        return ""
    if isinstance(cell, str):
        return _GUARD.sub(r"\1'", cell)
    number = f"{Decimal(str(cell)):f}"
    return number.replace(".", ",") if separator == ";" else number
