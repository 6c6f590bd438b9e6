"""`repasse connections`: each connection's webhook address and health, and what to paste where."""

from datetime import datetime
from typing import Annotated

import typer

from repasse.v1.config_pb2 import GetVersionRequest
from repasse.v1.workspace_pb2 import Connection

from ...client import Unavailable
from ...client.connections import ConnectionStatus, health_of, webhook_address
from ..failures import CommandError
from ..local import client_settings, connect, local_channels_url
from ..options import Workspace
from ..running import on_event_loop
from ..terminal import count, say

app = typer.Typer(add_completion=False)

_STEPS = {
    "whatsapp": (
        "In the Meta app, under WhatsApp > Configuration, paste the webhook as the Callback URL.",
        "As the Verify token, paste the connection's verify_token.",
        "Subscribe to messages, user_preferences, user_id_update, account_update and message_template_status_update, "
        "and to smb_message_echoes if staff use the Business app.",
        "Subscribe the app to the WhatsApp account, or no message comes: POST /ACCOUNT_ID/subscribed_apps, with the "
        "access token.",
        "If the app has other numbers, one Callback URL serves them all: give their connections the same app_secret.",
    ),
    "evolution": (
        "In the instance's own webhook, paste the webhook as the URL, and leave `byEvents` off.",
        "Add the header `Authorization: Bearer TOKEN`, where TOKEN is the connection's webhook_token.",
        "Turn on MESSAGES_UPSERT, MESSAGES_UPDATE, MESSAGES_EDITED, MESSAGES_DELETE, SEND_MESSAGE and "
        "CONNECTION_UPDATE.",
        "Do staff answer through Evolution's API, as from a help desk? Then set api_sends_pause, or the AI talks over "
        "them. Leave it off if only automatic notices go that way.",
    ),
    "chatwoot": (
        "In Settings > Bots, paste the webhook as the bot's Webhook URL.",
        "The bot's access token and secret are the connection's access_token and webhook_secret.",
        "In each inbox's Bot Configuration, choose the bot.",
        "Leave keep_pending_on_bot_failure off. A message that comes while Repasse is stopped then opens its "
        "conversation for staff.",
    ),
}
_VERDICTS = {
    "forged": ("its last webhook was refused; check its secret", "red"),
    "fault": ("nothing has been sent since its last fault", "red"),
    "working": ("working", "green"),
    "unused": ("waiting for its first webhook", "yellow"),
}
_SIGNS = {
    "verified": "Address verified",
    "received": "Last webhook",
    "sent": "Last send",
    "forged": "Last webhook refused for its signature or token",
    "fault": "Last fault",
}


@app.command()
@on_event_loop
async def connections(
    workspace: Workspace,
    url: Annotated[
        str | None,
        typer.Option(help="Where the outside reaches the channels service. Default: `REPASSE_CHANNELS_URL`."),
    ] = None,
) -> None:
    """Show each connection's webhook address and health, and what to paste where."""
    if url:
        if not url.startswith(("https://", "http://")):
            raise typer.BadParameter("give the whole address, as in https://bot.example.com", param_hint="--url")
        # A webhook that this command printed may be pasted back.
        url = url.partition(f"/channels/{workspace}/")[0]
    async with connect() as client:
        file = (await client.config.GetVersion(GetVersionRequest(workspace=workspace))).version.file
    if not file.connections:
        say(f"{workspace} has no connections; add `connections:` to its file, and run `repasse apply FILE`.")
        return
    settings, local = client_settings(), local_channels_url()
    if not (public := (url or settings.channels_url or local or "").rstrip("/")):
        raise CommandError(
            "no channels service is known; start `repasse serve` with REPASSE_CHANNELS_PORT set, or give its --url"
        )
    health = {}
    try:
        # The local key goes to the local server, and not out through a tunnel.
        key = settings.api_key.get_secret_value() if settings.api_key else ""
        health = await health_of(local or public, workspace, key, 20)
    except Unavailable as error:
        raise CommandError(error.message) from None
    finally:
        for connection in file.connections:
            _show(connection, webhook_address(public, workspace, connection.name), health.get(connection.name))
    if not public.startswith("https://"):
        say("Meta calls only HTTPS addresses. Put a proxy or a tunnel in front, and give its address as --url.")


def _show(connection: Connection, webhook: str, health: ConnectionStatus | None) -> None:
    service = connection.WhichOneof("service") or ""
    say((connection.name, "bold"), f" ({service}): ", _verdict(health))
    say(f"  Webhook: {webhook}")
    if health and health.waiting:
        say(f"  Waiting: {count(health.waiting, 'message')}")
    for sign, label in _SIGNS.items():
        if last := health and health.last.get(sign):
            detail = f", {last.detail}" if last.detail else ""
            say(f"  {label}: {datetime.fromtimestamp(last.time):%Y-%m-%d %H:%M:%S}{detail}")
    for number, step in enumerate(_STEPS.get(service, ()), 1):
        say((f"  {number}. {step}", "dim"))
    say()


def _verdict(health: ConnectionStatus | None) -> tuple[str, str]:
    if health is None:
        return "unknown", "yellow"
    return (health.trouble, "red") if health.trouble else _VERDICTS[health.verdict]
