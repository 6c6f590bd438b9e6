"""The types of file that an agent can send, which are those that WhatsApp carries. A name's ending gives the type."""

from typing import NamedTuple

from repasse.v1.turn_pb2 import ReplyAttachment
from repasse.v1.workspace_pb2 import SharedFile

MAX_BYTES = {"image": 5_000_000, "audio": 16_000_000, "video": 16_000_000, "document": 20_000_000}
"""By kind."""
MEDIA_PREFIX = "file_"
SIGNATURE_BYTES = 1_024


class FileType(NamedTuple):
    kind: str
    mime_type: str
    signature: bytes = b""
    """A pattern for the first bytes of every such file."""


_OFFICE = "application/vnd.openxmlformats-officedocument."
TYPES = {
    ".pdf": FileType("document", "application/pdf", b".*%PDF-"),
    ".txt": FileType("document", "text/plain"),
    ".doc": FileType("document", "application/msword"),
    ".docx": FileType("document", _OFFICE + "wordprocessingml.document", b"PK"),
    ".xls": FileType("document", "application/vnd.ms-excel"),
    ".xlsx": FileType("document", _OFFICE + "spreadsheetml.sheet", b"PK"),
    ".ppt": FileType("document", "application/vnd.ms-powerpoint"),
    ".pptx": FileType("document", _OFFICE + "presentationml.presentation", b"PK"),
    ".jpg": FileType("image", "image/jpeg", b"\xff\xd8\xff"),
    ".jpeg": FileType("image", "image/jpeg", b"\xff\xd8\xff"),
    ".png": FileType("image", "image/png", b"\x89PNG"),
    ".mp3": FileType("audio", "audio/mpeg"),
    ".m4a": FileType("audio", "audio/mp4", b"....ftyp"),
    ".aac": FileType("audio", "audio/aac"),
    ".amr": FileType("audio", "audio/amr", b"#!AMR"),
    ".ogg": FileType("audio", "audio/ogg", b"OggS.*OpusHead"),
    ".mp4": FileType("video", "video/mp4", b"....ftyp"),
    ".3gp": FileType("video", "video/3gpp", b"....ftyp"),
}


def type_of(path: str) -> FileType | None:
    return TYPES.get(path[path.rfind(".") :].lower())


def attachment_of(file: SharedFile) -> ReplyAttachment:
    """For a published file. The contact sees its name, and not the folders of its path."""
    found = type_of(file.path)
    assert found is not None, "validation refuses any other ending"
    name = file.path.replace("\\", "/").rpartition("/")[2]
    return ReplyAttachment(
        kind=found.kind, mime_type=found.mime_type, file_name=name, media_id=MEDIA_PREFIX + file.sha256
    )
