"""Reads a PDF, page by page."""

import io
import logging
from contextlib import suppress
from typing import Any

from pypdf import PageObject, PdfReader
from pypdf.errors import FileNotDecryptedError

from ..translation import _
from .pdf_hyphens import unbroken
from .reading import WRITE_IT_OUT, Reading, Unreadable, check_length, listed, pages_without_text, reading_as

MAX_PAGES = 2_000
_LOGO_PIXELS = 250_000
_NO_COMMENTS = ("/Link", "/Widget", "/FreeText")
_NOT_SHOWN = 2 | 32
"""An annotation's flags Hidden and NoView."""

# pypdf logs each flaw that it reads past. One that it cannot read past is reported as a fault.
logging.getLogger("pypdf").setLevel(logging.CRITICAL)


def read(content: bytes) -> Reading:
    pages, pictured, commented, chars = [], [], [], 0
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
            marks = _annotations(page)
            if any(mark.get("/Contents") and mark.get("/Subtype") not in _NO_COMMENTS for mark in marks):
                commented.append(number)
            # A broken font map gives NULs and lone surrogates, which cannot travel as text.
            pages.append(_text_of(page, marks).replace("\0", "").encode(errors="ignore").decode())
            check_length(chars := chars + len(pages[-1]))
            if pages[-1].strip() and _has_picture(page):
                pictured.append(number)
    images = [f"the images on {listed('page', pictured)}; {WRITE_IT_OUT}"] if pictured else []
    comments = [f"the comments on {listed('page', commented)}; {WRITE_IT_OUT}"] if commented else []
    return Reading(unbroken(pages), pages_without_text(pages) + images + comments)


def _annotations(page: PageObject) -> list[Any]:
    """Links, a form's fields and comments, each with its right, bottom and top. Viewers pass over a damaged one too."""
    listing = page.annotations
    marks: list[Any] = [each.get_object() for each in listing] if isinstance(listing, list) else []
    shown = []
    for mark in marks:
        with suppress(LookupError, TypeError, ValueError):
            entries = {key: mark[key] for key in mark}
            left, bottom, right, top = (float(each.get_object()) for each in entries["/Rect"])
            if not entries.get("/F", 0) & _NOT_SHOWN:
                shown.append(entries | {"/Rect": (max(left, right), *sorted((bottom, top)))})
    return shown


def _text_of(page: PageObject, marks: list[Any]) -> str:
    """What an annotation shows follows the piece of text that it is on, or else the page."""
    pieces: list[tuple[float, float, str]] = []

    def note(piece: str, outer: list[float], inner: list[float], *_font: object) -> None:
        x, y = (inner[4] * outer[at] + inner[5] * outer[at + 2] + outer[at + 4] for at in (0, 1))
        pieces.append((x, y, piece.strip()))

    text = page.extract_text(visitor_text=note)
    places, end = [], 0
    for x, y, piece in pieces:
        if piece and (start := text.find(piece, end)) >= 0:
            places.append((x, y, end := start + len(piece)))
    additions = {}
    for mark in marks:
        if shown := _shown_by(mark, text):
            right, bottom, top = mark["/Rect"]
            beside = [(x, end) for x, y, end in places if bottom - 1 <= y < top - 1 and x < right - 1]
            additions[(max(beside)[1], f" {shown}") if beside else (len(text), f"\n{shown}")] = True
    parts: list[str] = []
    start = 0
    for end, addition in sorted(additions, key=lambda each: each[0]):
        parts += text[start:end], addition
        start = end
    return "".join(parts) + text[start:]


def _shown_by(mark: Any, text: str) -> str:
    if mark.get("/Subtype") == "/FreeText":
        return str(mark.get("/Contents", ""))
    if mark.get("/Subtype") == "/Widget":
        parent = mark.get("/Parent")
        value = mark.get("/V", parent["/V"] if isinstance(parent, dict) and "/V" in parent else "")
        if mark.get("/AS"):
            return "☐" if mark["/AS"] == "/Off" else "☒"
        return value if isinstance(value, str) else ""
    action = mark.get("/A")
    target = str(action["/URI"]) if isinstance(action, dict) and "/URI" in action else ""
    return f"({target})" if target.removeprefix("mailto:").rstrip("/") not in text else ""


def _has_picture(page: PageObject) -> bool:
    """Whether it has an image larger than a logo, as a scan has under a stamp or a page number."""
    try:
        drawn = [each.get_object() for each in page["/Resources"]["/XObject"].values()]  # type: ignore[index]
        return any(each["/Subtype"] == "/Image" and each["/Width"] * each["/Height"] > _LOGO_PIXELS for each in drawn)
    except (LookupError, TypeError, AttributeError):
        return False
