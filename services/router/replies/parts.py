"""Makes what was said into the replies that a channel takes: in parts that fit, each in the channel's own markup."""

import asyncio
from collections.abc import Sequence

from repasse.v1.turn_pb2 import Reply, ReplyAttachment

from .channel_formats import channel_named
from .markup import FENCE, MENDING_CHARS, Rewriter
from .splitting import split


async def replies_of(
    text: str,
    channel_name: str,
    *,
    files: Sequence[ReplyAttachment] = (),
    choices: Sequence[str] = (),
    by_person: bool = False,
) -> list[Reply]:
    """They have no id and no author yet. Files and choices go with the last part."""
    channel = channel_named(channel_name)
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
