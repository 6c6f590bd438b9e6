"""Reads vCard 2.1, 3 and 4, as phones and address books export them, into the rows of a contact list."""

import io
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from ...extraction import Unreadable
from ...translation import _
from .lists import GOOGLE_MARK, joined

_START = re.compile(r"\s*BEGIN:VCARD", re.IGNORECASE)
_NAME_PARTS = ("Last name", "First name", "Middle name")
_TEXTS = {"FN": "Name", "EMAIL": "Email", "BDAY": "Birthday", "ORG": "Company", "TITLE": "Job title", "NOTE": "Notes"}
_HEADER = [*_TEXTS.values(), *_NAME_PARTS, "WhatsApp", "Mobile", "Phone", "Fax", "Tags"]
_READ = re.compile(rf"(?:[\w-]+\.)?(?:N|TEL|CATEGORIES|{'|'.join(_TEXTS)})[;:]", re.IGNORECASE)


def is_vcard(text: str) -> bool:
    return bool(_START.match(text))


def rows_of_cards(text: str) -> Iterator[list[str]]:
    """A header, and a row for each card."""
    from vobject import base

    yield _HEADER
    card: defaultdict[str, list[str]] | None = None
    # Line by line, since the library's whole cards fail on a photo or a property that it cannot read.
    for line, number in base.getLogicalLines(io.StringIO(text), allowQP=True):
        if (mark := line.strip().upper()) == "BEGIN:VCARD" and card is None:
            card = defaultdict(list)
        elif mark == "END:VCARD" and card is not None:
            # A card with nothing to read is still reported, as one with no phone.
            yield [GOOGLE_MARK.join(card[name]) for name in _HEADER] if card else ["-"]
            card = None
        elif mark.endswith("BEGIN:VCARD") or (card is None and _READ.match(line)):
            raise _damaged(number)
        elif card is not None and _READ.match(line):
            try:
                cells = list(_cells_of(base.textLineToContentLine(line, number)))
            except (base.VObjectError, ValueError, LookupError):
                raise _damaged(number) from None
            for name, value in cells:
                if value.strip():
                    card[name].append(value)
    if card is not None:
        raise _damaged(text.count("\n") + 1)


def _cells_of(line: Any) -> Iterator[tuple[str, str]]:
    from vobject.icalendar import stringToTextValues

    def parts(separator: str) -> list[str]:
        return list(stringToTextValues(line.value, listSeparator=separator))

    if line.name == "N":
        yield from zip(_NAME_PARTS, (part.replace(",", " ") for part in parts(";")), strict=False)
    elif line.name == "CATEGORIES":
        yield "Tags", joined(tag for tag in parts(",") if tag not in ("myContacts", "starred"))
    elif line.name != "TEL":
        yield _TEXTS[line.name], " ".join(parts(";" if line.name == "ORG" else "\0")).strip()
    elif "WAID" in line.params:
        yield "WhatsApp", f"+{line.params['WAID'][0]}"
    else:
        types = ",".join([*line.singletonparams, *line.params.get("TYPE", ())]).upper()
        yield "Mobile" if "CELL" in types else "Fax" if "FAX" in types else "Phone", line.value.partition(";")[0]


def _damaged(line: int) -> Unreadable:
    return Unreadable(
        f"has a vCard that is damaged or cut short, on line {line:,}; export it again, or as CSV",
        sentence=_("It is damaged, or is not what its ending says. Export it again."),
    )
