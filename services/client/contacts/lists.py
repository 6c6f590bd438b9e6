"""Several values in one cell, as in `vip, "feira, 2026"`."""

import re
from collections.abc import Iterable

_MARKS = ",;|\n"
_ITEM = re.compile(rf'\s*+(?:"((?:[^"]|"")*+)"\s*+(?=[{_MARKS}]|\Z)|([^{_MARKS}]+))')


def split(cell: str) -> list[str]:
    items = (quoted.replace('""', '"') or plain.strip() for quoted, plain in _ITEM.findall(cell.strip()))
    return list(filter(None, items))


def joined(items: Iterable[str]) -> str:
    return ", ".join('"' + item.replace('"', '""') + '"' if set(item) & set(f'"{_MARKS}') else item for item in items)
