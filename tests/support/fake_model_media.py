"""What the hosted APIs take as an image, a PDF or audio, and what they refuse."""

import base64
import re
from io import BytesIO
from typing import NamedTuple

from tests.support.fake_model_apis import require

_TEXT_ONLY = re.compile(r"gpt-oss|gpt-3|deepseek-chat")
_ENDINGS = "flac", "mp3", "mp4", "mpeg", "mpga", "m4a", "ogg", "wav", "webm"


class File(NamedTuple):
    mime_type: str
    content: bytes
    name: str = ""


def without_files(call, role, content):
    """Moves a message's files to `call.files`, and gives its other parts."""
    others = []
    for part in content:
        if (file := _file_in(call.api, part)) is None:
            others.append(part)
            continue
        require(role == "user", "only the user's messages take files")
        require(not _TEXT_ONLY.search(call.model), "this model takes only text")
        call.files.append(file)
        is_geminis = call.api == "chat" and "gemini" in call.model
        require(not (is_geminis and part["type"] == "file"), "Invalid content part type: file")
        if is_geminis and file.mime_type == "application/pdf":
            _check_pdf(call, file._replace(name="unnamed.pdf"))
        else:
            (_check_pdf if "image" not in part["type"] else _check_image)(call, file)
    return others


def _file_in(api, part):
    match api, part["type"]:
        case "chat", "image_url":
            return _from_url(part["image_url"]["url"])
        case "chat", "file":
            return _from_url(part["file"]["file_data"], part["file"]["filename"])
        case "responses", "input_image":
            require(part["detail"] in ("auto", "low", "high"), "detail is required")
            return _from_url(part["image_url"])
        case "responses", "input_file":
            return _from_url(part["file_data"], part["filename"])
        case "anthropic", "image" | "document":
            source = part["source"]
            require(source["type"] == "base64", "the source must be base64")
            return File(source["media_type"], base64.b64decode(source["data"], validate=True), part.get("title", ""))
    return None


def _from_url(url, name=""):
    found = re.match(r"data:([a-z/]+);base64,", url)
    require(found, "expected a base64 data URL")
    return File(found[1], base64.b64decode(url[found.end() :], validate=True), name)


def _check_image(call, file):
    from PIL import Image

    image = Image.open(BytesIO(file.content), formats=("JPEG", "PNG", "WEBP", "GIF"))
    require(image.get_format_mimetype() == file.mime_type, "the image does not match its media type")
    require(max(image.size) <= (2_000 if len(call.files) > 20 else 8_000), "the image has too many pixels")
    require(len(file.content) * 4 / 3 <= 5 << 20, "the image exceeds 5 MB")


def _check_pdf(call, file):
    from pypdf import PdfReader

    require(file.mime_type == "application/pdf", "a file must be a PDF")
    require(call.api == "anthropic" or file.name.endswith(".pdf"), "the file's name must end in .pdf")
    readers = [PdfReader(BytesIO(one.content)) for one in call.files if one.mime_type == file.mime_type]
    require(not any(reader.is_encrypted for reader in readers), "the PDF is encrypted")
    require(sum(len(reader.pages) for reader in readers) <= 100, "a request takes at most 100 pages")


def audio_in(form):
    require(form.keys() <= {"file", "model", "response_format", "languages", "prompt"}, "an unknown parameter")
    require(form["model"] and form.get("response_format", "json") == "json", "a model is required, and answers JSON")
    upload = form["file"]
    with upload.file:
        content = upload.file.read()
    require(upload.filename.rpartition(".")[2] in _ENDINGS, "Invalid file format")
    require(content.startswith(b"OggS") == upload.filename.endswith(".ogg"), "the audio does not match its name")
    require(len(content) <= 25 << 20, "the audio exceeds 25 MB")
    return File(upload.content_type, content, upload.filename)


def words_in(audio):
    """Those that `voice_note` was given."""
    return audio.content.partition(b"WORDS")[2].decode()
