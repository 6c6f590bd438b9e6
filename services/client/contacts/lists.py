"""Several values in one cell, as in `vip, "feira, 2026"`."""

import re
from collections.abc import Iterable

GOOGLE_MARK = " ::: "
_MARKS = ",;|\n"
_GOOGLES_OWN = ("* myContacts", "* My Contacts", "* starred", "* Starred")
_ITEM = re.compile(rf'\s*+(?::::\s*+)?(?:"((?:[^"]|"")*+)"\s*+(?=[{_MARKS}]|:::|\Z)|((?:(?!:::)[^{_MARKS}])+))')


def split(cell: str) -> list[str]:
    items = (quoted.replace('""', '"') or plain.strip() for quoted, plain in _ITEM.findall(cell.strip()))
    return [item for item in items if item and item not in _GOOGLES_OWN]


def joined(items: Iterable[str]) -> str:
    return ", ".join(_quoted(item) if ":::" in item or set(item) & set(f'"{_MARKS}') else item for item in items)


def _quoted(item: str) -> str:
    return '"' + item.replace('"', '""') + '"'
