"""Small real files of each kind, made on the spot."""

import struct
from io import BytesIO

from PIL import Image
from pypdf import PdfWriter


async def attached(office, content, kind="document", **fields):
    """Uploads a file, and gives the attachment that names it."""
    return {"kind": kind, "media_id": (await office.UploadMedia(content=content)).media_id, **fields}


def picture(size=(64, 48), kind="JPEG", color="red", mode="RGB", **options):
    Image.new(mode, size, color).save(written := BytesIO(), kind, **options)
    return written.getvalue()


def pdf(pages=1, password=None, owner_password=None):
    writer = PdfWriter()
    for _ in range(pages):
        writer.add_blank_page(200, 200)
    if password is not None:
        writer.encrypt(password, owner_password)
    writer.write(written := BytesIO())
    return written.getvalue()


def voice_note(words="oi", seconds=2):
    """An Ogg/Opus stream whose one packet is not sound but these words, which the fake model server hears."""
    packets = (
        (2, 0, b"OpusHead" + struct.pack("<BBHIhB", 1, 1, 0, 48_000, 0, 0)),
        (0, 0, b"OpusTags" + bytes(8)),
        (4, seconds * 48_000, b"WORDS" + words.encode()),
    )
    return b"".join(
        b"OggS" + struct.pack("<BBqIIIBB", 0, flags, position, 1, number, 0, 1, len(packet)) + packet
        for number, (flags, position, packet) in enumerate(packets)
    )
