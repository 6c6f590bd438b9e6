"""Reads a PDF, page by page."""

import io
import logging

from pypdf import PageObject, PdfReader
from pypdf.errors import FileNotDecryptedError

from ..translation import _
from .reading import WRITE_IT_OUT, Reading, Unreadable, check_length, listed, pages_without_text, reading_as

MAX_PAGES = 2_000
_LOGO_PIXELS = 250_000

# pypdf logs each flaw that it reads past. One that it cannot read past is reported as a fault.
logging.getLogger("pypdf").setLevel(logging.CRITICAL)


def read(content: bytes) -> Reading:
    pages, pictured, chars = [], [], 0
    with reading_as("PDF"):
        try:
            reader = PdfReader(io.BytesIO(content))
            if len(reader.pages) > MAX_PAGES:
                raise Unreadable(
                    f"has {len(reader.pages):,} pages; the limit is {MAX_PAGES:,}, so split it",
                    sentence=_("It is too long to read. Split it."),
                )
        except FileNotDecryptedError:
            raise Unreadable(
                "needs a password; save a copy without one", sentence=_("It has a password. Save a copy without one.")
            ) from None
        for number, page in enumerate(reader.pages, 1):
            # A broken font map gives NULs and lone surrogates, which cannot travel as text.
            pages.append(page.extract_text().replace("\0", "").encode(errors="ignore").decode())
            check_length(chars := chars + len(pages[-1]))
            if pages[-1].strip() and _has_picture(page):
                pictured.append(number)
    images = [f"the images on {listed('page', pictured)}; {WRITE_IT_OUT}"] if pictured else []
    return Reading(pages, pages_without_text(pages) + images)


def _has_picture(page: PageObject) -> bool:
    """Whether it has an image larger than a logo, as a scan has under a stamp or a page number."""
    try:
        drawn = [each.get_object() for each in page["/Resources"]["/XObject"].values()]  # type: ignore[index]
        return any(each["/Subtype"] == "/Image" and each["/Width"] * each["/Height"] > _LOGO_PIXELS for each in drawn)
    except (LookupError, TypeError, AttributeError):
        return False
