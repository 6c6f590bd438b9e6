"""Each connection of the live version, with its webhook's address and its health."""

import re
from contextlib import suppress
from typing import NamedTuple

from google.protobuf.timestamp_pb2 import Timestamp
from starlette.responses import Response

from ...client.connections import ConnectionStatus, health_of, webhook_address
from ...runtime import errors
from ..endpoints import RequestContext, get

_HEALTH_SECONDS = 3


class Channels(NamedTuple):
    """Where the channels service is reached."""

    from_outside: str | None
    from_here: str | None


async def show(context: RequestContext) -> Response:
    channels: Channels = context.request.app.state.channels
    connections, health = (await context.version()).file.connections, dict[str, ConnectionStatus]()
    if connections and channels.from_here:
        with suppress(errors.Unavailable):
            health = await health_of(channels.from_here, context.workspace, context.session.key, _HEALTH_SECONDS)
    return context.page(
        "settings/connections.html",
        connections=connections,
        channels_url=channels.from_outside,
        health=health,
        address_of=lambda name: webhook_address(channels.from_outside or "", context.workspace, name),
        time_of=lambda sign: Timestamp(seconds=int(sign.time)),
        unset_secrets=re.compile(r"the secret (\w+) is not set").findall,
    )


ROUTES = [get("/settings/connections", show)]
