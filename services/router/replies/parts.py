"""Makes what was said into the replies that a channel takes: in parts that fit, each in the channel's own markup."""

import asyncio
import re
from collections.abc import Sequence
from itertools import groupby

from repasse.v1.turn_pb2 import Reply, ReplyAttachment
from repasse.v1.workspace_pb2 import WhatsAppTemplate

from ...team.message_templates import in_words
from .channel_formats import channel_named
from .markup import FENCE, MENDING_CHARS, Rewriter
from .splitting import split

_AS_MARKDOWN = re.compile(r"```(?:markdown|md)[ \t]*\n((?:[^`]|`(?!``))*+)```", re.IGNORECASE)


async def replies_of(
    text: str,
    channel_name: str,
    *,
    files: Sequence[ReplyAttachment] = (),
    choices: Sequence[str] = (),
    by_person: bool = False,
) -> list[Reply]:
    """They have no id and no author yet. Files and choices go with the last part."""
    channel, text = channel_named(channel_name), text if by_person else _tidied(text)
    rewriter = Rewriter(channel.markup, by_person=by_person) if channel.markup else None
    replies: list[Reply] = []
    for part in split(text, channel.max_chars - (MENDING_CHARS if rewriter and FENCE in text else 0)):
        if replies:
            # Other turns run between the parts of a very long reply.
            await asyncio.sleep(0)
        replies.append(Reply(text=part, channel_text=rewriter.rewritten(part) if rewriter else part))
    if not replies:
        return [Reply(text=file.file_name or f"[{file.kind}]", attachments=[file]) for file in files]
    if files or choices:
        replies[-1].MergeFrom(Reply(attachments=files, choices=choices))
    return replies


def _tidied(text: str) -> str:
    """Models put a whole answer in a block of Markdown, and write a paragraph, or the whole answer, twice over."""
    if fenced := _AS_MARKDOWN.fullmatch(text.strip()):
        text = fenced[1].strip()
    if "\n\n" not in text or FENCE in text:
        return text
    paragraphs = text.split("\n\n")
    if not len(paragraphs) % 2 and paragraphs[: len(paragraphs) // 2] * 2 == paragraphs:
        paragraphs = paragraphs[: len(paragraphs) // 2]
    # One that comes again further on may be a line that two offers share.
    return "\n\n".join(next(alike) for _, alike in groupby(paragraphs, str.strip))


def template_reply(filled: WhatsAppTemplate, id_: str = "", agent: str = "") -> Reply:
    """Its text is written for the channel already."""
    return Reply(id=id_, agent=agent, text=in_words(filled), channel_text=filled.text, template=filled)
