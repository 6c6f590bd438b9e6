"""An agent bot of Chatwoot 4.13 or later, the first to sign a bot's webhooks."""

import re
import time
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import suppress
from typing import IO, Any

from repasse.internal.v1.channels_pb2 import HOLDER_PERSON, HOLDER_TEAM, Arrival
from repasse.v1 import router_pb2 as pb
from repasse.v1.turn_pb2 import Reply
from repasse.v1.workspace_pb2 import WhatsAppTemplate

from ...team.message_templates import HEADER_FILES, map_values, parameters_of
from ...team.pix import PIX
from ..outbound.parts import Part, numbered, parts_of
from .adapter import Adapter, Forged, RateLimit, require_signature, whole
from .chatwoot_webhooks import arrivals_in, holder_of
from .errors import CallError, OutcomeUnknown, Retryable
from .http_client import FILE_SECONDS, refusal_by_status
from .loose_json import LooseJson, joined

_SIGNATURE_SECONDS = 300
_FOR_A_PERSON = {
    pb.NOTICE_KIND_HANDED_TO_HUMAN: "The AI handed this conversation over",
    pb.NOTICE_KIND_BOT_CAP: "The AI stopped, since the other side may be a bot",
    pb.NOTICE_KIND_TURN_FAILED: "The AI could not answer",
}
_ONLY_NOTED = {
    pb.NOTICE_KIND_CHANGES_REFUSED: "A person must make the AI's changes",
    pb.NOTICE_KIND_FOLLOW_UP_MISSED: "A reminder fell due, and was not sent",
}
# In a chat, Chatwoot would keep only the address.
_LINK = re.compile(r"\[([^\[\]\n]{1,300})\]\((https?://[^\s()]{1,2000})\)")
_CODE = re.compile(f"({PIX})")
_LIQUID = re.compile(r"\{(?=[{%])")


class Chatwoot(Adapter):
    max_chars = 150_000
    contact_rate_limit = RateLimit(1, 60)

    async def rate_limit(self) -> RateLimit:
        return RateLimit(1 / 20, 20)

    async def authentic_body(self, headers: Mapping[str, str], chunks: AsyncIterator[bytes]) -> bytes:
        signed_at = LooseJson(headers.get("X-Chatwoot-Timestamp"))
        if abs(time.time() - signed_at.number) > _SIGNATURE_SECONDS:
            raise Forged
        body, secret = await whole(chunks), self.connection.chatwoot.webhook_secret
        require_signature(headers.get("X-Chatwoot-Signature", ""), secret, f"{signed_at.text}.".encode() + body)
        return body

    def arrivals(self, webhook: LooseJson) -> Iterator[Arrival]:
        return arrivals_in(webhook, self.connection.chatwoot.account_id, self._prefix)

    def fetch(self, locator: str) -> AsyncIterator[bytes]:
        # The address is signed, and needs no token.
        return self._http.download(locator, lambda url: {})

    async def mark(self, arrival: Arrival, conversation: pb.Conversation) -> None:
        if arrival.holder != HOLDER_TEAM:
            return
        if conversation.paused:
            # Left pending, it would be in nobody's list, and could not be given back.
            await self._post(arrival.contact.address, "toggle_status", json={"status": "open"})
        elif conversation.pending_messages:
            await self._post(arrival.contact.address, "toggle_typing_status", json={"typing_status": "on"})

    async def is_with_a_person(self, address: str) -> bool:
        """Chatwoot opens a conversation whose webhook fails. Some versions do not let a bot ask."""
        with suppress(CallError):
            conversation = await self._call("GET", address, "", seconds=5)
            return bool(conversation["status"]) and holder_of(conversation) == HOLDER_PERSON
        return False

    async def stop_typing(self, address: str) -> None:
        await self._post(address, "toggle_typing_status", json={"typing_status": "off"})

    def takes_templates(self, delivery: pb.Delivery) -> bool:
        return "/inboxes/Whatsapp/" in delivery.thread and bool(self.connection.chatwoot.templates)

    def parts_of_reply(self, reply: Reply) -> list[Part]:
        # Chatwoot takes Markdown, and puts it in each channel's markup by itself.
        text = numbered("" if reply.attachments and not reply.channel_text else reply.text, reply.choices)
        if reply.channel_text != reply.text:
            text = _LINK.sub(r"\1: \2", text)
        return parts_of(_as_text(_with_codes_apart(text)), reply.attachments, (), self.max_chars)

    def parts_of_notice(self, notice: pb.Notice) -> list[Part]:
        if not (words := _FOR_A_PERSON.get(notice.kind) or _ONLY_NOTED.get(notice.kind)):
            return []
        note = Part(_as_text(joined(words, notice.detail, by=": ")), is_note=True)
        return [Part(calls_a_person=True), note] if notice.kind in _FOR_A_PERSON else [note]

    async def send(self, address: str, part: Part, content: IO[bytes]) -> str:
        if part.calls_a_person:
            try:
                await self._post(address, "toggle_status", json={"status": "open"})
            except OutcomeUnknown as error:  # Opening it twice does no harm, and a contact is waiting for a person.
                raise Retryable(str(error)) from None
            return ""
        message = {"message_type": "outgoing", **({"content": part.text} if part.text else {})}
        if template := part.template:
            about = {"content": _as_text(part.text), "template_params": _template_params(template)}
            return (await self._post(address, "messages", json={**message, **about}))["id"].text
        if file := part.file:
            files = {"attachments[]": (file.file_name or "file", content, file.mime_type)}
            return (await self._post(address, "messages", data=message, files=files, seconds=FILE_SECONDS))["id"].text
        return (await self._post(address, "messages", json={**message, "private": part.is_note}))["id"].text

    @property
    def _prefix(self) -> str:
        """Starts each address, since Chatwoot's numbers mean something only in one account of one server."""
        own = self.connection.chatwoot
        return f"chatwoot:{own.url.partition('://')[2].rpartition('@')[2].rstrip('/').lower()}/{own.account_id}"

    async def _post(self, address: str, action: str, **body: Any) -> LooseJson:
        return await self._call("POST", address, f"/{action}", **body)

    async def _call(self, method: str, address: str, action: str, **body: Any) -> LooseJson:
        if not (found := re.fullmatch(f"{re.escape(self._prefix)}/(conversations/[0-9]+)", address)):
            raise CallError("the contact's address is no conversation in this Chatwoot account")
        own = self.connection.chatwoot
        url = f"{own.url.rstrip('/')}/api/v1/accounts/{own.account_id}/{found[1]}{action}"
        # nginx drops a header that has an underscore. Where both arrive, Chatwoot's server takes the one with hyphens.
        headers = dict.fromkeys(("api_access_token", "api-access-token"), own.access_token)
        status, answer = await self._http.call(method, url, headers=headers, **body)
        if status != 200:
            raise refusal_by_status(status, joined(answer["error"], answer["message"], *answer["errors"]))
        return answer


def _template_params(template: WhatsAppTemplate) -> dict[str, Any]:
    """Chatwoot finds the template among those of the inbox, and a button by its place in the list."""
    template = map_values(template, lambda _, value: _as_text(value))
    header = parameters_of(template.header)
    for kind in HEADER_FILES:
        header |= {"media_url": url, "media_type": kind} if (url := getattr(template.header, kind)) else {}
    kinds = ("url", template.buttons.urls), ("copy_code", template.buttons.codes)
    placed = {
        int(place): {"type": kind, "parameter": value} for kind, values in kinds for place, value in values.items()
    }
    buttons = [placed.get(place, {}) for place in range(1, max(placed, default=0) + 1)]
    parts = {"body": parameters_of(template), "header": header, "buttons": buttons}
    processed = {name: part for name, part in parts.items() if part}
    return {"name": template.name, "language": template.language, "processed_params": processed}


def _with_codes_apart(text: str) -> str:
    """A Pix code holds `***`, which pairs with any other star in its paragraph. No escape suits every inbox."""
    paragraphs = text.split("\n\n")
    for index, paragraph in enumerate(paragraphs):
        pieces = _CODE.split(paragraph)
        if any("*" in code for code in pieces[1::2]):
            pieces[::2] = (re.sub(r"[*`]", "", piece).strip() for piece in pieces[::2])
            paragraphs[index] = "\n\n".join(filter(None, pieces))
    return re.sub(r"\n{3,}", "\n\n", "\n\n".join(paragraphs)) if _CODE.search(text) else text


def _as_text(text: str) -> str:
    """Chatwoot runs what it sends as a Liquid template. An invisible joiner keeps `{{` and `{%` as text."""
    return _LIQUID.sub("{\u2060", text)
