"""Runs the bridge until SIGTERM or Ctrl-C: `python -m examples.whatsapp`."""

import asyncio
import logging
import signal
import sys
from contextlib import aclosing, suppress
from urllib.parse import urlsplit

from aiohttp import web
from pydantic import ValidationError

from repasse.channels.adapters.web import Web
from repasse.client import Client, RepasseError

from .outbox import Outbox
from .settings import Settings
from .webhook import Webhook

log = logging.getLogger("whatsapp")


async def bridge(settings: Settings) -> None:
    async with Client() as client, aclosing(Web([urlsplit(settings.api_url).hostname or ""])) as http:
        whatsapp = settings.adapter(http)
        outbox = Outbox(settings, client, whatsapp)
        # An access log would hold the verify token, which comes in a URL.
        server = web.AppRunner(Webhook(settings, client, whatsapp, outbox).app, access_log=None)
        await server.setup()
        try:
            await web.TCPSite(server, settings.host, settings.port).start()
            log.info("listening at http://%s:%d/webhook", *server.addresses[0][:2])
            await outbox.run()
        finally:
            await server.cleanup()


async def until_stopped(settings: Settings) -> None:
    work = asyncio.create_task(bridge(settings))
    if sys.platform != "win32":
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, work.cancel)
    with suppress(asyncio.CancelledError):
        await work


def main() -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("httpx2").setLevel(logging.WARNING)
    try:
        settings = Settings()  # type: ignore[call-arg]
    except ValidationError as error:
        sys.exit("\n".join(f"error: WHATSAPP_{str(f['loc'][0]).upper()}: {f['msg']}" for f in error.errors()))
    try:
        asyncio.run(until_stopped(settings))
    except (RepasseError, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
