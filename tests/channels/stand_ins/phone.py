"""`make phone`: WhatsApp's stand-in, with a contact's phone in the terminal."""

import asyncio
import sys
import threading
from contextlib import suppress
from typing import Annotated

import aiohttp
import typer

from tests.channels.stand_ins.whatsapp import PHONE, WhatsApp

_WEBHOOK = "http://127.0.0.1:8081/channels/loja/vendas"
_REPLY_SECONDS = 12


class Phone(WhatsApp):
    """It prints what the business sends, and takes every template for approved."""

    number_id = "1234"
    access_token = app_secret = verify_token = "pretend"

    def __init__(self, webhook_url, port):
        super().__init__()
        self.webhook_url, self.port, self.answered = webhook_url, port, asyncio.Event()

    async def subscribe(self):
        """As Meta does when a webhook's address is pasted."""
        query = {"hub.mode": "subscribe", "hub.verify_token": self.verify_token, "hub.challenge": "ok"}
        async with aiohttp.request("GET", self.webhook_url, params=query, raise_for_status=True):
            pass

    async def say(self, text):
        self.answered.clear()
        if (status := await self.post(self.text(text))) != 200:
            print(f"The webhook answered {status}. Is the app's secret `{self.app_secret}`?", flush=True)
            return
        try:
            await asyncio.wait_for(self.answered.wait(), _REPLY_SECONDS)
        except TimeoutError:
            print("No reply yet. If none comes, `repasse connections loja` says why.", flush=True)

    async def take(self, request, message, answer):
        who = message.get("to", "").removeprefix("+")
        print("<" if who == PHONE else f"< to +{who}:", _shown(message), flush=True)
        self.answered.set()
        return answer

    def _check_template(self, kind, template):
        pass


def _shown(message):
    content = message[kind := message["type"]]
    if kind == "text":
        return content["body"]
    if kind == "interactive":
        action = content["action"]
        choices = [button["reply"] for button in action.get("buttons", ())] or action["sections"][0]["rows"]
        return " ".join([content["body"]["text"], *(f"[{choice['title']}]" for choice in choices)])
    return f"[{kind}] {content.get('name') or content.get('filename', '')}"


async def _talk(phone):
    lines, loop = asyncio.Queue(), asyncio.get_running_loop()

    def read():
        for line in sys.stdin:
            loop.call_soon_threadsafe(lines.put_nowait, line)
        loop.call_soon_threadsafe(lines.put_nowait, "")

    async with phone:
        await phone.subscribe()
        print(f"You are Ana, +{PHONE}. Type a message and press Enter. Ctrl+C ends.", flush=True)
        # The loop's own threads are joined at the exit, which would wait for one more line.
        threading.Thread(target=read, daemon=True).start()
        while line := await lines.get():
            if line.strip():
                await phone.say(line.strip())


def main(
    webhook: Annotated[str, typer.Option(help="As `repasse connections` prints it.")] = _WEBHOOK,
    port: Annotated[int, typer.Option(help="That of the connection's `api_url`.")] = 8090,
):
    """Write to a connection as a contact would on WhatsApp. Its id is 1234, and each of its secrets is `pretend`."""
    try:
        with suppress(KeyboardInterrupt):
            asyncio.run(_talk(Phone(webhook, port)))
    except aiohttp.ClientResponseError as error:
        sys.exit(f"{webhook} answered {error.status}. Publish that connection, and set its secrets to `pretend`.")
    except aiohttp.ClientError:
        sys.exit(f"Nothing answers at {webhook}. Start `repasse serve`, or give ARGS='--webhook URL'.")
    except OSError as error:
        sys.exit(f"Port {port} cannot be used: {error.strerror}. Is another phone open?")


if __name__ == "__main__":
    typer.run(main)
