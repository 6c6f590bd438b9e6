"""Each connection of the live version, with its webhook's address and its health."""

import asyncio
import re
from contextlib import suppress
from typing import Any

from google.protobuf.timestamp_pb2 import Timestamp
from starlette.responses import Response

from ...client.connections import ConnectionStatus, health_of
from ...runtime import errors
from ..endpoints import RequestContext, get
from .callback import Channels, callback_of

_HEALTH_SECONDS = 3


async def show(context: RequestContext) -> Response:
    draft, live = await asyncio.gather(context.draft(), context.version())
    names = {connection.name for connection in live.file.connections}
    return context.page(
        "settings/connections.html",
        connections=live.file.connections,
        unpublished=[one.name for one in draft.file.connections if one.HasField("whatsapp") and one.name not in names],
        **await standing(context, is_live=bool(names)),
    )


async def standing(context: RequestContext, *, is_live: bool) -> dict[str, Any]:
    """What a page needs to show a connection's address and health."""
    channels: Channels = context.request.app.state.channels
    health = dict[str, ConnectionStatus]()
    if is_live and channels.from_here:
        with suppress(errors.Unavailable):
            health = await health_of(channels.from_here, context.workspace, context.session.key, _HEALTH_SECONDS)
    return {
        "callback": callback_of(context),
        "health": health,
        "time_of": lambda sign: Timestamp(seconds=int(sign.time)),
        "unset_secrets": re.compile(r"the secret (\w+) is not set").findall,
    }


ROUTES = [get("/settings/connections", show)]
