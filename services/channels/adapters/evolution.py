"""Evolution API 2.3, in its Baileys mode."""

import json
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import suppress
from typing import IO, Any
from urllib.parse import quote

from repasse.internal.v1.channels_pb2 import Arrival
from repasse.v1.router_pb2 import Conversation

from ..outbound.parts import Part
from . import inline_files
from .adapter import MAX_FILE_BYTES, MAX_WEBHOOK_BYTES, Adapter, RateLimit, TooLarge, require_same, whole
from .errors import CallError, Retryable
from .evolution_webhooks import arrivals_in
from .http_client import FILE_SECONDS, json_of, refusal_by_status
from .loose_json import LooseJson
from .phones import LID, digits_of

_TYPING_MILLISECONDS = 3_000


class Evolution(Adapter):
    async def rate_limit(self) -> RateLimit:
        return RateLimit(1 / 10, 20)

    async def authentic_body(self, headers: Mapping[str, str], chunks: AsyncIterator[bytes]) -> bytes:
        scheme, _, token = headers.get("Authorization", "").partition(" ")
        require_same(token if scheme.lower() == "bearer" else "", self.connection.evolution.webhook_token)
        return await whole(_without_large_files(chunks))

    def arrivals(self, webhook: LooseJson) -> Iterator[Arrival]:
        return arrivals_in(webhook, self.connection.evolution)

    async def fetch(self, locator: str) -> AsyncIterator[bytes]:
        message = LooseJson.parse(locator)
        async for chunk in inline_files.decoded(self._json_with_file(message)):
            yield chunk

    async def number_behind(self, address: str) -> str:
        if address.endswith(LID):
            with suppress(CallError):
                known = await self._post("chat/whatsappNumbers", json={"numbers": [address]}, seconds=3)
                digits, _, server = (jid := known.first["jid"].text).partition("@")
                # With no pair in its cache, it gives back the same digits.
                return jid if server == "s.whatsapp.net" and digits + LID != address else ""
        return ""

    async def mark(self, arrival: Arrival, conversation: Conversation) -> None:
        if conversation.paused:
            return
        jid = arrival.contact.address
        key = {"id": arrival.id, "fromMe": False, "remoteJid": jid}
        await self._post("chat/markMessageAsRead", json={"readMessages": [key]})
        if conversation.pending_messages:
            typing = {"number": jid, "presence": "composing", "delay": _TYPING_MILLISECONDS}
            await self._post("chat/sendPresence", json=typing)

    async def send(self, address: str, part: Part, content: IO[bytes]) -> str:
        # Evolution rewrites bare Brazilian, Mexican and Argentine digits, and leaves a JID alone.
        number = address if address.endswith(LID) else f"{digits_of(address, self._region)}@s.whatsapp.net"
        if not (file := part.file):
            return (await self._post("message/sendText", json={"number": number, "text": part.text}))["key"]["id"].text
        if file.kind == "audio":
            path, body = "message/sendWhatsAppAudio", inline_files.encoded({"number": number}, "audio", content)
        else:
            kind = file.kind if file.kind in ("image", "video") else "document"
            about = {"mediatype": kind, "mimetype": file.mime_type, "fileName": file.file_name or "file"}
            fields = {"number": number, **about, **({"caption": part.text} if part.text else {})}
            path, body = "message/sendMedia", inline_files.encoded(fields, "media", content)
        return (await self._post(path, content=body, seconds=FILE_SECONDS))["key"]["id"].text

    async def _json_with_file(self, message: LooseJson) -> AsyncIterator[bytes]:
        if inline := message["message"]["base64"].text:
            yield json.dumps({"base64": inline}).encode()
            return
        request = self._request("chat/getBase64FromMediaMessage")
        async with self._http.open(**request, json={"message": message.value}, seconds=FILE_SECONDS) as response:
            if not response.is_success:
                # A download from WhatsApp that fails for a moment is a 400 too.
                raise Retryable(str(_refusal_of(response.status_code, await json_of(response))))
            async for chunk in response.aiter_bytes():
                yield chunk

    async def _post(self, path: str, **body: Any) -> LooseJson:
        status, answer = await self._http.call(**self._request(path), **body)
        if status not in (200, 201):
            raise _refusal_of(status, answer)
        return answer

    def _request(self, path: str) -> dict[str, Any]:
        own = self.connection.evolution
        url = f"{own.url.rstrip('/')}/{path}/{quote(own.instance, safe='')}"
        return {"method": "POST", "url": url, "headers": {"apikey": own.api_key, "content-type": "application/json"}}


def _refusal_of(status: int, answer: LooseJson) -> CallError:
    said = answer["response"]["message"]
    if said.first["exists"].value is False:
        return CallError("the number is not on WhatsApp")
    words = said.text or said.first.text or said.first.first.text or answer["error"].text
    # While the phone is off line, a send is refused as if it were a bad request.
    return Retryable(words) if "Connection Closed" in words else refusal_by_status(status, words)


async def _without_large_files(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """A webhook may hold its file. A large one is left out, to be fetched later."""
    file, size = bytearray(), 0
    async for inside, piece in inline_files.sorted_out(chunks):
        size += len(piece)
        if size > 2 * MAX_FILE_BYTES:
            raise TooLarge
        if not inside:
            yield bytes(file) + piece
            file.clear()
        elif size <= MAX_WEBHOOK_BYTES // 2:
            file += piece
        else:
            file.clear()
