"""What the readers of every format share: their result, their limits and their words."""

import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple
from zipfile import ZipFile

from ..translation import _

MAX_CHARS = 5_000_000
MAX_UNPACKED_BYTES = 100_000_000
WRITE_IT_OUT = "write out in text whatever agents should know from there"
_MAX_LISTED = 10
_OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"


class Reading(NamedTuple):
    pages: list[str]
    """Each page of a PDF, or the whole of another file as one."""
    unread: list[str]
    """Each part that gave no text, and the mend. It follows the words "is read without"."""


class Number(str):
    """A number as its cell shows it, which may be rounded."""

    exact: str


class Unreadable(Exception):
    """Says why a document gives no text, and the mend. `sentence` says it in the reader's language."""

    # The default lets it be unpickled, which sets the sentence afterwards.
    def __init__(self, message: str, *, sentence: str = "") -> None:
        super().__init__(message)
        self.sentence = sentence


def check_length(chars: int) -> None:
    if chars > MAX_CHARS:
        raise Unreadable(
            f"holds more than {MAX_CHARS:,} characters; split it", sentence=_("It is too long to read. Split it.")
        )


@contextmanager
def reading_as(kind: str) -> Iterator[None]:
    try:
        yield
    except (Unreadable, MemoryError):
        raise
    except Exception as error:  # The libraries let errors of many built-in kinds escape from a damaged file.
        raise Unreadable(
            f"is not a readable {kind} ({str(error)[:100]}); export it again",
            sentence=_("It is damaged, or is not what its ending says. Export it again."),
        ) from None


def is_office_file(content: bytes) -> bool:
    return content.startswith((b"PK\x03\x04", _OLE_SIGNATURE))


def office_archive(content: bytes) -> ZipFile:
    if content.startswith(_OLE_SIGNATURE):
        raise Unreadable(
            "needs a password or is in the format of Office 2003; save a copy as .docx or .xlsx without one",
            sentence=_("It has a password, or is from Office 2003. Save a copy as .docx or .xlsx, without one."),
        )
    archive = ZipFile(io.BytesIO(content))
    # `zipfile` gives no more of a member than the size that it declares.
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise Unreadable(
            f"unpacks to more than {MAX_UNPACKED_BYTES:,} bytes; split it",
            sentence=_("It is too long to read. Split it."),
        )
    return archive


def listed(noun: str, names: Iterable[object]) -> str:
    """`page 2`, or `pages 2, 5`."""
    every = [str(name) for name in names]
    more = f" and {len(every) - _MAX_LISTED:,} more" if len(every) > _MAX_LISTED else ""
    return f"{noun}{'s' * (len(every) > 1)} {', '.join(every[:_MAX_LISTED])}{more}"


def pages_without_text(pages: Sequence[str]) -> list[str]:
    numbers = [number for number, page in enumerate(pages, 1) if not page.strip()]
    return [f"{listed('page', numbers)}, where there is no text; run a scan through OCR first"] if numbers else []
