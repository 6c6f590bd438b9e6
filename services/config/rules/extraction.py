"""The text of a Markdown, text or PDF document."""

import io
import logging

SUFFIXES = (".md", ".markdown", ".txt", ".pdf")
MOST_BYTES = 20_000_000
MOST_PAGES = 2_000
MOST_CHARS = 5_000_000

# pypdf logs each flaw that it reads past. One that it cannot read past is reported as a fault.
logging.getLogger("pypdf").setLevel(logging.CRITICAL)


class Unreadable(Exception):
    """Says why a document gives no text, and the mend."""


def extract_pages(path: str, content: bytes) -> list[str]:
    """Each page of a PDF, or the whole of another file as one. A PDF's cost has no bound, so services use a worker."""
    if len(content) > MOST_BYTES:
        raise Unreadable(f"has {len(content):,} bytes; the limit is {MOST_BYTES:,}, so split it")
    pages = _pdf_pages(content) if path.lower().endswith(".pdf") else [_text(content)]
    if not any(page.strip() for page in pages):
        raise Unreadable("holds no text; if it is a scan, run it through OCR first")
    return pages


def _text(content: bytes) -> str:
    try:
        text = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig").read()
    except UnicodeDecodeError:
        raise Unreadable("is not UTF-8 text; save it as UTF-8") from None
    if "\0" in text:
        raise Unreadable("holds the character U+0000 (NUL); save it as UTF-8 text")
    _check_length(len(text))
    return text


def _pdf_pages(content: bytes) -> list[str]:
    # Imported here because most files hold no PDF, and it would slow the start of every command.
    from pypdf import PdfReader
    from pypdf.errors import FileNotDecryptedError

    pages, chars = [], 0
    try:
        reader = PdfReader(io.BytesIO(content))
        if len(reader.pages) > MOST_PAGES:
            raise Unreadable(f"has {len(reader.pages):,} pages; the limit is {MOST_PAGES:,}, so split it")
        for page in reader.pages:
            # A broken font map gives NULs and lone surrogates, which cannot travel as text.
            pages.append(page.extract_text().replace("\0", "").encode(errors="ignore").decode())
            _check_length(chars := chars + len(pages[-1]))
    except (Unreadable, MemoryError):
        raise
    except FileNotDecryptedError:
        raise Unreadable("needs a password; save a copy without one") from None
    except Exception as error:  # pypdf lets errors of many built-in kinds escape from a damaged file.
        raise Unreadable(f"is not a readable PDF ({str(error)[:100]}); export it again") from None
    return pages


def _check_length(chars: int) -> None:
    if chars > MOST_CHARS:
        raise Unreadable(f"holds more than {MOST_CHARS:,} characters; split it")
