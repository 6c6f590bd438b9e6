"""Writes a grid of cells as Markdown tables, each under the row that names its columns."""

from collections.abc import Iterable, Iterator
from itertools import accumulate

from .reading import check_length

Row = list[str]
_ROWS_TO_FIND_A_HEADER = 20


def markdown(grid: Iterable[Row]) -> str:
    """A merged cell's text is in each cell that it covers."""
    rows = [[" ".join(cell.split()) for cell in row] for row in grid]
    return "\n\n".join(block for table in _tables(rows) for block in _blocks(table))


def _tables(rows: list[Row]) -> Iterator[list[Row]]:
    """An empty row ends a table only if a title and a header follow it, since people also space one table's rows."""
    table: list[Row] = []
    for at, row in enumerate(rows):
        if not any(row):
            continue
        if table and not any(rows[at - 1]) and _has_digit(table[-1]) and _opens_table(rows[at : at + 5]):
            yield table
            table = []
        table.append(row)
    if table:
        yield table


def _opens_table(rows: list[Row]) -> bool:
    title, header, first, *_ = [row for row in rows if any(row)] + [[], []]
    return _width(title) == 1 and _names_columns([header, first])


def _names_columns(pair: list[Row]) -> bool:
    """Whether the first of two rows reads as the second's header."""
    return len(pair) == 2 and _width(pair[0]) > 1 and not _has_digit(pair[0]) and _has_digit(pair[1])


def _blocks(rows: list[Row]) -> Iterator[str]:
    """The titles above the header as paragraphs, then the table."""
    widest = max(map(_width, rows[:_ROWS_TO_FIND_A_HEADER]))
    start = next(at for at, row in enumerate(rows) if _width(row) >= min(widest, 2) and 2 * _filled(row) > widest)
    # Lines such as "Updated | 03/02/2026" may come before the header of a table that is wider than they are.
    plain = next((at for at in range(start, len(rows)) if not _has_digit(rows[at])), start)
    if _names_columns(rows[plain : plain + 2]) and all(
        _filled(row) < _filled(rows[plain]) for row in rows[start:plain]
    ):
        start = plain
    for title in rows[:start]:
        yield " ".join(dict.fromkeys(filter(None, title)))
    used = sorted({column for row in rows[start:] for column, cell in enumerate(row) if cell})
    check_length(len(used) * (len(rows) - start))
    header, *body = ([row[column] if column < len(row) else "" for column in used] for row in rows[start:])
    # A name that spans columns, such as "Price", has theirs under it. In a CSV it is only in the first of them.
    spread = list(accumulate(header, lambda before, name: name or before, initial=""))[1:]
    if _names_columns(body[:2]) and _width(spread) < _filled(spread) and not _is_an_item(body[0], spread):
        header = [" ".join(dict.fromkeys(filter(None, names))) for names in zip(spread, body.pop(0), strict=True)]
    yield "\n".join(map(_line, (header, ["---"] * len(used), *body)))


def _is_an_item(row: Row, header: Row) -> bool:
    """A header's second row has nothing new under a first column that spans no other."""
    return row[0] not in ("", header[0]) and header[0] not in ("", header[1])


def _line(row: Row) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |"


def _width(row: Row) -> int:
    return len(set(row) - {""})


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _has_digit(row: Row) -> bool:
    return any(map(str.isdigit, "".join(row)))
