"""Opens what contacts send. It runs in worker processes, since a file chooses what it costs to decode."""

from collections.abc import Callable
from io import BytesIO
from typing import TypeVar

from ...runtime.workers.pool import OverLimit, Workers

Result = TypeVar("Result")

MAX_PIXELS = 210_000_000
LONGEST_SIDE = 2_000
"""What Anthropic takes in a request with many images. Providers shrink larger ones anyway."""
MAX_PAGES = 100
_SECONDS = 10


class Unreadable(Exception):
    """The text is for a model, as what follows "because"."""


class Decoders:
    def __init__(self) -> None:
        self._workers = Workers("files to decode", slots=2, megabytes=1_024)

    async def run(self, workspace: str, decode: Callable[[bytes], Result], content: bytes) -> Result:
        try:
            return await self._workers.run(workspace, _SECONDS, _guarded, decode, content)
        except OverLimit as limit:
            raise Unreadable(f"opening it {limit}") from None


def _guarded(decode: Callable[[bytes], Result], content: bytes) -> Result:
    try:
        return decode(content)
    except (Unreadable, MemoryError):
        raise
    except Exception:  # These libraries raise almost anything for a damaged file.
        raise Unreadable("it is damaged") from None


def as_jpeg(content: bytes) -> bytes:
    """Upright, no larger than models use, and without the camera's notes, such as where it was taken."""
    from PIL import Image, ImageOps

    Image.MAX_IMAGE_PIXELS = None
    image: Image.Image = Image.open(BytesIO(content), formats=("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF"))
    if image.width * image.height > MAX_PIXELS:
        raise Unreadable(f"it has more than {MAX_PIXELS // 1_000_000} megapixels")
    if image.mode not in ("RGB", "L", "CMYK") or image.has_transparency_data:
        image = image.convert("RGBA")
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    image = ImageOps.exif_transpose(image)
    flat = Image.new("RGB", image.size, "white")
    flat.paste(image, mask=image if image.mode == "RGBA" else None)
    flat.save(written := BytesIO(), "JPEG", quality=85)
    return written.getvalue()


def open_pdf(content: bytes) -> tuple[int, bytes | None]:
    """Its pages, and a copy if it is encrypted with no password, as bills often are and providers refuse."""
    from pypdf import PdfReader, PdfWriter

    reader = PdfReader(BytesIO(content))
    if reader.is_encrypted and not reader.decrypt(""):
        raise Unreadable("it needs a password")
    if not 0 < (pages := len(reader.pages)) <= MAX_PAGES:
        raise Unreadable(f"it has {pages:,} pages, and the limit is {MAX_PAGES}" if pages else "it has no pages")
    if not reader.is_encrypted:
        return pages, None
    PdfWriter(clone_from=reader).write(written := BytesIO())
    return pages, written.getvalue()


def seconds_of(content: bytes) -> float:
    """Zero if the audio does not say, which leaves it to the provider."""
    from tinytag import TinyTag, TinyTagException

    try:
        return TinyTag.get(file_obj=BytesIO(content), tags=False).duration or 0
    except TinyTagException:
        return 0
