"""A contact's images and PDFs in each API's own form, and what a model is told in place of one that it cannot get."""

import json
from base64 import b64encode
from collections.abc import Callable
from typing import Any, NamedTuple

from repasse.internal.v1.executor_pb2 import PromptFile

from ...team.prompt_tags import marked

PDF = "application/pdf"


class Form(NamedTuple):
    text: str
    """The type of a part that is text."""
    part: Callable[[PromptFile], dict[str, Any]]


def notice(file: PromptFile) -> str:
    named = f" {json.dumps(file.file_name, ensure_ascii=False)}" if file.file_name else ""
    if file.mime_type.startswith("audio/"):
        what, advice = "hear the contact's audio", "Ask them to write it."
    else:
        what, advice = "see the contact's file", "If it matters, say so and ask for it in words or in another form."
    why = file.unread or "this model cannot read it"
    return marked("file_notice", f"You cannot {what}{named}, because {why}. Do not guess what it holds. {advice}")


def _data_url(file: PromptFile) -> str:
    return f"data:{file.mime_type};base64,{b64encode(file.content).decode()}"


def _named_pdf(file: PromptFile) -> dict[str, str]:
    # OpenAI goes by the name's ending.
    stem = file.file_name[:-4] if file.file_name.lower().endswith(".pdf") else file.file_name
    return {"filename": f"{stem[:100] or 'document'}.pdf", "file_data": _data_url(file)}


def _for_chat(file: PromptFile) -> dict[str, Any]:
    if file.mime_type == PDF:
        return {"type": "file", "file": _named_pdf(file)}
    return _as_image(file)


def _as_image(file: PromptFile) -> dict[str, Any]:
    return {"type": "image_url", "image_url": {"url": _data_url(file)}}


def _for_responses(file: PromptFile) -> dict[str, Any]:
    if file.mime_type == PDF:
        return {"type": "input_file", **_named_pdf(file)}
    return {"type": "input_image", "image_url": _data_url(file), "detail": "auto"}


def _for_messages(file: PromptFile) -> dict[str, Any]:
    source = {"type": "base64", "media_type": file.mime_type, "data": b64encode(file.content).decode()}
    if file.mime_type == PDF:
        return {"type": "document", "source": source, "title": file.file_name or "document"}
    return {"type": "image", "source": source}


CHAT, RESPONSES, MESSAGES = Form("text", _for_chat), Form("input_text", _for_responses), Form("text", _for_messages)
CHAT_WITH_PDF_AS_IMAGE = Form("text", _as_image)
