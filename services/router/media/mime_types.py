"""What a file is, from its first bytes. What its sender declares only chooses among harmless readings of them."""

import filetype

HEAD_BYTES = 8_192
UNKNOWN = "application/octet-stream"
_USUAL_NAMES = {"audio/x-wav": "audio/wav", "audio/x-flac": "audio/flac", "image/apng": "image/png"}
_OFFICE = "application/vnd.openxmlformats-officedocument."
# The first bytes show a container, and not what it holds.
_MAY_HOLD = {
    "video/mp4": ("audio/mp4",),
    "video/webm": ("audio/webm",),
    "application/zip": (
        f"{_OFFICE}wordprocessingml.document",
        f"{_OFFICE}spreadsheetml.sheet",
        f"{_OFFICE}presentationml.presentation",
    ),
}
_TEXTS = "text/plain", "text/csv", "text/vcard", "text/calendar"


def type_of(head: bytes, declared: str) -> str:
    """Never a type that a browser runs, such as HTML or SVG."""
    declared = declared.partition(";")[0].strip().lower().replace("audio/x-m4a", "audio/mp4")
    found: str | None = filetype.guess_mime(head) if head else None
    if found is None:
        return declared if declared in _TEXTS and b"\0" not in head else UNKNOWN
    return declared if declared in _MAY_HOLD.get(found, ()) else _USUAL_NAMES.get(found, found)


def plain_name(name: str) -> str:
    """With no folder, and no character that hides or reorders others."""
    return "".join(filter(str.isprintable, name.replace("\\", "/").rpartition("/")[2])).strip()
