"""WhatsApp's Cloud API."""

import os
import re
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import IO, Any
from urllib.parse import quote, unquote

import httpx2

from repasse.internal.v1.channels_pb2 import Arrival
from repasse.v1.router_pb2 import Conversation, Delivery
from repasse.v1.turn_pb2 import ReplyAttachment
from repasse.v1.workspace_pb2 import TemplateHeader, WhatsAppTemplate

from ...team.message_templates import HEADER_FILES
from ..outbound.parts import Part
from .adapter import Adapter, RateLimit, require_same, require_signature, whole
from .errors import CallError, OptedOut, OutcomeUnknown, Retryable
from .http_client import FILE_SECONDS, parsed, refusal_by_status
from .loose_json import LooseJson
from .phones import digits_of
from .whatsapp_webhooks import STOPPED_MARKETING, arrivals_in, words_of

DEFAULT_URL = "https://graph.facebook.com/v26.0"
_METAS_HOSTS = (".facebook.com", ".fbsbx.com")
_USER_ID = re.compile(r"[A-Z]{2}\.[A-Za-z0-9.]+")
# Outages and rate limits, which pass, and a token or a permission, which can be mended. Any other code lasts.
_PASSING_CODES = {1, 2, 4, 17, 80007, 130429, 131000, 131016, 131056, 131057, 133004}
_MENDABLE_CODES = {0, 3, 10, 190, *range(200, 300), 131005}
_MB = 1_000_000
_PLAYED_IN_THE_CHAT = {
    **dict.fromkeys(("image/jpeg", "image/png"), ("image", 5 * _MB)),
    **dict.fromkeys(("audio/aac", "audio/amr", "audio/mpeg", "audio/mp4", "audio/ogg"), ("audio", 16 * _MB)),
    **dict.fromkeys(("video/mp4", "video/3gpp"), ("video", 16 * _MB)),
}


class WhatsApp(Adapter):
    async def rate_limit(self) -> RateLimit:
        """A number takes 80 messages a second in both directions, but only 20 if the Business app shares it."""
        with suppress(CallError):
            fields = {"fields": "is_on_biz_app"}
            number = await self._call("GET", self.connection.whatsapp.phone_number_id, params=fields, seconds=2)
            if not number["is_on_biz_app"]:
                return RateLimit(1 / 40, 20)
        return RateLimit(1 / 15, 4)

    def challenge(self, query: Mapping[str, str]) -> str:
        subscribes = query.get("hub.mode") == "subscribe"
        require_same(query.get("hub.verify_token", "") if subscribes else "", self.connection.whatsapp.verify_token)
        return query.get("hub.challenge", "")

    async def authentic_body(self, headers: Mapping[str, str], chunks: AsyncIterator[bytes]) -> bytes:
        body = await whole(chunks)
        require_signature(headers.get("X-Hub-Signature-256", ""), self.connection.whatsapp.app_secret, body)
        return body

    def arrivals(self, webhook: LooseJson) -> Iterator[Arrival]:
        return arrivals_in(webhook, self.connection.whatsapp.phone_number_id)

    async def fetch(self, locator: str) -> AsyncIterator[bytes]:
        found = await self._call("GET", quote(locator, safe=""))
        async for chunk in self._http.download(found["url"].text, self._headers_for):
            yield chunk

    async def mark(self, arrival: Arrival, conversation: Conversation) -> None:
        if not conversation.paused:
            typing = {"typing_indicator": {"type": "text"}} if conversation.pending_messages else {}
            await self._post({"status": "read", "message_id": arrival.id, **typing})

    def takes_templates(self, delivery: Delivery) -> bool:
        return True

    def shows_choices(self, text: str, choices: Sequence[str]) -> bool:
        fit = len(set(choices)) == len(choices) and all(len(choice) <= 24 for choice in choices)
        return fit and 0 < len(choices) <= 10 and 0 < len(text) <= self.max_chars

    async def send(self, address: str, part: Part, content: IO[bytes]) -> str:
        # With no plus, Meta may put the business's own country code in front.
        to = {"recipient": address} if _USER_ID.fullmatch(address) else {"to": f"+{digits_of(address, self._region)}"}
        kind, body = await self._uploaded(part.file, part.text, content) if part.file else _message(part)
        return (await self._post({**to, "type": kind, kind: body}))["messages"].first["id"].text

    async def _uploaded(self, file: ReplyAttachment, caption: str, content: IO[bytes]) -> tuple[str, dict[str, Any]]:
        mime_type = file.mime_type.partition(";")[0].strip()
        kind, max_bytes = _PLAYED_IN_THE_CHAT.get(mime_type, ("document", 0))
        kind = kind if content.seek(0, os.SEEK_END) <= max_bytes else "document"
        content.seek(0)
        try:
            stored = await self._call(
                "POST",
                f"{self.connection.whatsapp.phone_number_id}/media",
                data={"messaging_product": "whatsapp", "type": mime_type},
                files={"file": (file.file_name or "file", content, mime_type)},
                seconds=FILE_SECONDS,
            )
        except OutcomeUnknown as error:  # No contact sees an upload, so it is safe to repeat.
            raise Retryable(str(error)) from None
        about = {"id": stored["id"].text, "caption": caption, "filename": kind == "document" and file.file_name}
        return kind, {name: value for name, value in about.items() if value}

    async def _post(self, message: dict[str, Any]) -> LooseJson:
        path = f"{self.connection.whatsapp.phone_number_id}/messages"
        return await self._call("POST", path, json={"messaging_product": "whatsapp", **message})

    async def _call(self, method: str, path: str, **request: Any) -> LooseJson:
        url = f"{self._url}/{path}"
        status, answer = await self._http.call(method, url, headers=self._headers_for(parsed(url)), **request)
        if status != 200:
            raise refusal_of(status, answer["error"])
        return answer

    @property
    def _url(self) -> str:
        return self.connection.whatsapp.api_url.rstrip("/") or DEFAULT_URL

    def _headers_for(self, url: httpx2.URL) -> dict[str, str]:
        api = parsed(self._url)
        is_api = (url.scheme, url.netloc) == (api.scheme, api.netloc)
        is_metas = url.scheme == "https" and url.host.endswith(_METAS_HOSTS)
        return {"authorization": f"Bearer {self.connection.whatsapp.access_token}"} if is_api or is_metas else {}


def refusal_of(status: int, error: LooseJson) -> CallError:
    if not error["code"].text:
        return refusal_by_status(status, "")
    if (code := error["code"].number) == STOPPED_MARKETING:
        return OptedOut(words_of(error))
    passes = code in _PASSING_CODES or code in _MENDABLE_CODES or error["is_transient"]
    return (Retryable if passes else CallError)(words_of(error))


def _message(part: Part) -> tuple[str, dict[str, Any]]:
    if template := part.template:
        about = {"name": template.name, "language": {"code": template.language}}
        components = [component for component in _components(template) if component["parameters"]]
        return "template", {**about, "components": components} if components else about
    if not part.choices:
        return "text", {"body": part.text}
    choices = {str(number): choice for number, choice in enumerate(part.choices, 1)}
    if len(choices) <= 3 and len(part.text) <= 1_024 and all(len(choice) <= 20 for choice in part.choices):
        buttons = [{"type": "reply", "reply": {"id": number, "title": choice}} for number, choice in choices.items()]
        return "interactive", {"type": "button", "body": {"text": part.text}, "action": {"buttons": buttons}}
    rows = [{"id": number, "title": choice} for number, choice in choices.items()]
    # The one word that is not the agent's. Most languages know it.
    action = {"button": "Menu", "sections": [{"rows": rows}]}
    return "interactive", {"type": "list", "body": {"text": part.text}, "action": action}


def _components(template: WhatsAppTemplate) -> Iterator[dict[str, Any]]:
    header, buttons = template.header, template.buttons
    named = {"filename": unquote(header.document.partition("?")[0].rpartition("/")[2])} if header.document else {}
    files = [{"type": kind, kind: {"link": url, **named}} for kind in HEADER_FILES if (url := getattr(header, kind))]
    yield {"type": "header", "parameters": files or _texts(header)}
    yield {"type": "body", "parameters": _texts(template)}
    for sub_type, kind, values in (("url", "text", buttons.urls), ("copy_code", "coupon_code", buttons.codes)):
        for place, value in sorted(values.items()):
            parameters = [{"type": kind, kind: value}]
            yield {"type": "button", "sub_type": sub_type, "index": int(place) - 1, "parameters": parameters}


def _texts(part: WhatsAppTemplate | TemplateHeader) -> list[dict[str, str]]:
    named = [{"type": "text", "parameter_name": name, "text": text} for name, text in part.named_parameters.items()]
    return named or [{"type": "text", "text": text} for text in part.parameters]
