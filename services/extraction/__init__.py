"""The text of a document, and the parts of it that give none. Office files become Markdown."""

from importlib import import_module

from ..translation import _
from .reading import Reading, Unreadable, check_length, pages_without_text
from .unread import unread_sentence

__all__ = ["SUFFIXES", "Unreadable", "check_size", "extract", "pages_without_text", "unread_sentence"]

MAX_BYTES = 20_000_000
# Each is imported when it is first needed, because their libraries would slow the start of every command.
_READERS = {
    ".md": "plain",
    ".markdown": "plain",
    ".txt": "plain",
    ".pdf": "pdf",
    ".docx": "word",
    ".xlsx": "excel",
    ".csv": "delimited",
}
SUFFIXES = tuple(_READERS)
_MAX_UNREAD = 20


def check_size(content: bytes) -> None:
    if len(content) > MAX_BYTES:
        raise Unreadable(
            f"has {len(content):,} bytes; the limit is {MAX_BYTES:,}, so split it",
            sentence=_("It is larger than %(most)s MB. Make it smaller, or split it.", most=MAX_BYTES // 10**6),
        )


def extract(path: str, content: bytes) -> Reading:
    """Raises Unreadable. Its cost has no bound, so services use a worker."""
    check_size(content)
    reader = _READERS.get("." + path.lower().rpartition(".")[2], "plain")
    pages, unread = import_module(f".{reader}", __name__).read(content)
    check_length(sum(map(len, pages)))
    if not any(page.strip() for page in pages):
        without = (
            f" without {unread[0]}" if unread and reader != "pdf" else "; if it is a scan, run it through OCR first"
        )
        raise Unreadable(
            f"holds no text{without}",
            sentence=_("It holds no text that can be read. If it is a scan, run it through OCR first."),
        )
    if len(unread) > _MAX_UNREAD:
        unread[_MAX_UNREAD:] = [f"{len(unread) - _MAX_UNREAD:,} more parts"]
    return Reading(pages, unread)
