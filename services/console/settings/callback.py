"""The address at which the outside reaches the channels service, and whether Meta could call it."""

import ipaddress
import re
from typing import NamedTuple

from starlette.responses import Response

from ...client.connections import webhook_address
from ...runtime import errors
from ...translation import _
from ..endpoints import RequestContext, post
from ..sessions import set_cookie

_COOKIE = "repasse_channels_url"
_COOKIE_SECONDS = 30 * 86_400
_HTTPS = re.compile(r"https://(?P<host>[a-z0-9.-]+|\[[0-9a-f:]+\])(:[0-9]{1,5})?(/[\w./~-]*)?", re.I | re.A)
_LOCAL_NAMES = ".localhost", ".local", ".internal", ".lan"


class Channels(NamedTuple):
    """Where the channels service is reached."""

    from_outside: str | None
    from_here: str | None


class Callback(NamedTuple):
    workspace: str
    own: str
    """As the operator set it. Empty if the service is unknown."""
    tunnel: str
    """What this person says stands in front of it. It is only ever shown, and never called."""

    def address(self, connection: str) -> str:
        return webhook_address(self.tunnel or self.own, self.workspace, connection)

    @property
    def is_public(self) -> bool:
        return is_public(self.tunnel or self.own)


def callback_of(context: RequestContext) -> Callback:
    own, tunnel = context.request.app.state.channels.from_outside or "", context.request.cookies.get(_COOKIE, "")
    return Callback(context.workspace, own, tunnel if is_public(tunnel) and not is_public(own) else "")


def is_public(url: str) -> bool:
    """As far as the address itself tells."""
    if not (found := _HTTPS.fullmatch(url)):
        return False
    host = found["host"].strip("[].").lower()
    try:
        return ipaddress.ip_address(host).is_global
    except ValueError:
        return "." in host and not host.endswith(_LOCAL_NAMES)


async def set_tunnel(context: RequestContext) -> Response:
    # A whole callback address may be pasted back.
    tunnel = context.text("tunnel").strip().partition(f"/channels/{context.workspace}/")[0]
    if tunnel and not (len(tunnel) <= 500 and is_public(tunnel)):
        why = _("Give a public address that starts with https://, such as https://bot.example.com.")
        raise errors.InvalidArgument(why, reason="NOT_PUBLIC")
    response = context.go_back("/settings/connections")
    set_cookie(context.request, response, _COOKIE, tunnel, _COOKIE_SECONDS)
    return response


ROUTES = [post("/settings/connections/tunnel", set_tunnel)]
