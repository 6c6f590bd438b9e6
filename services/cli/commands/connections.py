"""`repasse connections`: each connection's webhook address and health, and what to paste where."""

from datetime import datetime
from typing import Annotated, Any

import httpx2
import typer

from repasse.v1.config_pb2 import GetVersionRequest
from repasse.v1.workspace_pb2 import Connection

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
        "Subscribe to messages and user_preferences, and to smb_message_echoes if staff use the Business app.",
    ),
    "evolution": (
        "In the instance's own webhook, paste the webhook as the URL, and leave `byEvents` off.",
        "Add the header `Authorization: Bearer TOKEN`, where TOKEN is the connection's webhook_token.",
        "Turn on MESSAGES_UPSERT, MESSAGES_UPDATE and CONNECTION_UPDATE.",
    ),
    "chatwoot": (
        "In Settings > Bots, paste the webhook as the bot's Webhook URL.",
        "The bot's access token and secret are the connection's access_token and webhook_secret.",
        "In each inbox's Bot Configuration, choose the bot.",
    ),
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
        typer.Option(help="Where the outside reaches the channels service. Default: REPASSE_CHANNELS_URL"),
    ] = None,
) -> None:
    """Show each connection's webhook address and health, and what to paste where."""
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
        health = await _health(f"{local or public}/channels/{workspace}", key)
    finally:
        for connection in file.connections:
            _show(connection, f"{public}/channels/{workspace}/{connection.name}", health.get(connection.name))
    if not public.startswith("https://"):
        say("Meta calls only HTTPS addresses. Put a proxy or a tunnel in front, and give its address as --url.")


async def _health(url: str, key: str) -> dict[str, Any]:
    try:
        async with httpx2.AsyncClient(timeout=20) as http:
            response = await http.get(url, headers={"authorization": f"Bearer {key}"})
        if response.status_code != 200:
            raise CommandError(f"{url} answered {response.status_code}: {response.text[:200]}")
        return dict(response.json())
    except (httpx2.HTTPError, httpx2.InvalidURL, TypeError, ValueError) as error:
        raise CommandError(f"no channels service answers at {url} ({type(error).__name__})") from None


def _show(connection: Connection, webhook: str, health: dict[str, Any] | None) -> None:
    service = connection.WhichOneof("service") or ""
    say((connection.name, "bold"), f" ({service}): ", _verdict(health))
    say(f"  Webhook: {webhook}")
    if health and health["waiting"]:
        say(f"  Waiting: {count(health['waiting'], 'message')}")
    for sign, label in _SIGNS.items():
        if last := health and health["last"].get(sign):
            detail = f", {last['detail']}" if last["detail"] else ""
            say(f"  {label}: {datetime.fromtimestamp(last['time']):%Y-%m-%d %H:%M:%S}{detail}")
    for number, step in enumerate(_STEPS.get(service, ()), 1):
        say((f"  {number}. {step}", "dim"))
    say()


def _verdict(health: dict[str, Any] | None) -> tuple[str, str]:
    if health is None:
        return "unknown", "yellow"
    times = {sign: health["last"].get(sign, {}).get("time", 0) for sign in _SIGNS}
    if health["trouble"]:
        return health["trouble"], "red"
    if times["forged"] > max(times["received"], times["verified"]):
        return "its last webhook was refused; check its secret", "red"
    if times["fault"] > times["sent"]:
        return "nothing has been sent since its last fault", "red"
    return ("working", "green") if times["received"] else ("waiting for its first webhook", "yellow")
