"""Meta's side of the WhatsApp Cloud API, on loopback: signed webhooks, and a strict send endpoint."""

import asyncio
import hashlib
import hmac
import json
import re
import time
import uuid

import aiohttp
from aiohttp import web

NUMBER_ID, ACCESS_TOKEN, APP_SECRET, VERIFY_TOKEN = "1001", "access-for-tests", "secret-for-tests", "verify-for-tests"
PHONE, USER_ID = "553188888888", "BR.1349120865530274"


def message(kind="text", body=None, **fields):
    envelope = {"from": PHONE, "id": f"wamid.{uuid.uuid4().hex}", "timestamp": str(int(time.time())), "type": kind}
    return {key: value for key, value in {**envelope, kind: body, **fields}.items() if value is not None}


def text(body, **fields):
    return message("text", {"body": body}, **fields)


def webhook(*messages, field="messages", number_id=NUMBER_ID, **value):
    value |= {"messaging_product": "whatsapp", "metadata": {"phone_number_id": number_id}}
    if messages:
        value["messages" if field == "messages" else "message_echoes"] = messages
    return {
        "object": "whatsapp_business_account",
        "entry": [{"id": "1", "changes": [{"field": field, "value": value}]}],
    }


async def post(url, payload, *, secret=APP_SECRET, headers=None):
    """Gives the status."""
    body = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    signed = {"X-Hub-Signature-256": f"sha256={hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()}"}
    async with aiohttp.request("POST", url, data=body, headers=signed if headers is None else headers) as response:
        return response.status


def refusal(code, status=400):
    return web.json_response({"error": {"message": f"(#{code}) refused", "code": code}}, status=status)


class CloudApi:
    """`script` holds what to do with the next sends: a response, or an event to wait for before accepting."""

    def __init__(self):
        self.script, self.tries, self.ids, self._accepted = [], [], [], asyncio.Queue()

    async def __aenter__(self):
        app = web.Application()
        app.router.add_post(f"/v26.0/{NUMBER_ID}/messages", self._send)
        self._runner = web.AppRunner(app, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v26.0"
        return self

    async def __aexit__(self, *error):
        await self._runner.cleanup()

    async def next_sent(self):
        return await asyncio.wait_for(self._accepted.get(), 30)

    async def next_text(self):
        return (await self.next_sent())["text"]["body"]

    async def _send(self, request):
        if request.headers.get("Authorization") != f"Bearer {ACCESS_TOKEN}":
            return refusal(190, 401)
        sent = await request.json()
        self.tries.append(sent)
        addressed = re.fullmatch(r"\+?\d+", sent.get("to", "")) or re.match(r"[A-Z]{2}\.", sent.get("recipient", ""))
        fits = sent["type"] == "template" or 0 < len(sent["text"]["body"]) <= 4096
        if not (sent.get("messaging_product") == "whatsapp" and addressed and fits):
            return refusal(100)
        step = self.script.pop(0) if self.script else None
        if isinstance(step, web.Response):
            return step
        if step:
            await step.wait()
        self._accepted.put_nowait(sent)
        self.ids.append(f"wamid.{uuid.uuid4().hex}")
        return web.json_response({"messaging_product": "whatsapp", "messages": [{"id": self.ids[-1]}]})
