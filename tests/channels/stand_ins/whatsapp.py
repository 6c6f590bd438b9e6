"""Meta's side of WhatsApp's Cloud API, with its documented limits and errors."""

import hashlib
import hmac
import itertools
import re
import time
import uuid
from collections import defaultdict, deque

from aiohttp import web

from tests.channels.stand_ins.server import StandIn

PHONE = "5531988887777"
_USER_ID = re.compile(r"[A-Z]{2}\.[A-Za-z0-9.]+")
_MB = 2**20
_OFFICE = "application/vnd.openxmlformats-officedocument"
_DOCUMENTS = (
    *("text/plain", "application/pdf", "application/msword", "application/vnd.ms-excel"),
    *("application/vnd.ms-powerpoint", f"{_OFFICE}.wordprocessingml.document", f"{_OFFICE}.spreadsheetml.sheet"),
    f"{_OFFICE}.presentationml.presentation",
)
_MEDIA = {
    **dict.fromkeys(("image/jpeg", "image/png"), ("image", 5 * _MB)),
    **dict.fromkeys(("audio/aac", "audio/amr", "audio/mpeg", "audio/mp4", "audio/ogg"), ("audio", 16 * _MB)),
    **dict.fromkeys(("video/mp4", "video/3gpp"), ("video", 16 * _MB)),
    **dict.fromkeys(_DOCUMENTS, ("document", 100 * _MB)),
    "image/webp": ("sticker", 500 * 1024),
}
_FIELDS = {"messaging_product", "recipient_type", "to", "recipient", "type", "context", "biz_opaque_callback_data"}


def error(code, details="refused"):
    return {"code": code, "message": f"(#{code}) refused", "error_data": {"details": details}}


def refusal(code, details="refused", status=400):
    return web.json_response({"error": {"type": "OAuthException", **error(code, details)}}, status=status)


def user_id_of(phone):
    return f"BR.{int(phone[::-1]) * 7}"


class Invalid(Exception):
    """Its arguments are Meta's code and details."""


def _need(condition, details, code=100):
    if not condition:
        raise Invalid(code, details)


def _text(value, most, name):
    _need(isinstance(value, str) and value.strip() and len(value) <= most, f"{name} must have 1 to {most} characters")


class WhatsApp(StandIn):
    """One number. `templates` maps each approved name and language to its count of parameters, or their names."""

    number_id, access_token, app_secret, verify_token = (
        "1001",
        "access-for-tests",
        "secret-for-tests",
        "verify-for-tests",
    )

    def __init__(self):
        super().__init__()
        self.templates, self.media, self.downloads, self.download_script = {}, {}, [], []
        self.media_origin, self.is_on_biz_app, self.refused = None, False, set()
        self._wrote_at, self._recent, self._paid_at = {}, deque(), defaultdict(float)
        self._media_ids = itertools.count(9_000_000)

    @property
    def connection(self):
        secrets = {name: getattr(self, name) for name in ("access_token", "app_secret", "verify_token")}
        return {"whatsapp": {"phone_number_id": self.number_id, "api_url": f"{self.origin}/v26.0", **secrets}}

    def routes(self):
        return [
            web.post(f"/v26.0/{self.number_id}/messages", self._checked(self._messages)),
            web.post(f"/v26.0/{self.number_id}/media", self._checked(self._upload)),
            web.get(f"/v26.0/{self.number_id}", self._checked(self._describe)),
            web.get("/v26.0/{id}", self._checked(self._locate)),
            web.get("/attachments/{id}", self._download),
        ]

    def headers_for(self, body):
        return {"X-Hub-Signature-256": f"sha256={hmac.new(self.app_secret.encode(), body, hashlib.sha256).hexdigest()}"}

    def webhook(self, field="messages", phone=PHONE, *, name="Ana", hidden=False, **value):
        card = {"profile": {"name": name}, "user_id": user_id_of(phone), **({} if hidden else {"wa_id": phone})}
        metadata = {"display_phone_number": "553130000000", "phone_number_id": self.number_id}
        change = {
            "field": field,
            "value": {"messaging_product": "whatsapp", "metadata": metadata, "contacts": [card], **value},
        }
        return {"object": "whatsapp_business_account", "entry": [{"id": "1", "changes": [change]}]}

    def message(self, kind, body, phone=PHONE, *, ago=0, name="Ana", hidden=False, **fields):
        """A contact's message, which opens their window. With `hidden`, a username hides their number."""
        sender = {"from_user_id": user_id_of(phone), **({} if hidden else {"from": phone})}
        sent_at = int(time.time() - ago)
        for known in sender.values():
            self._wrote_at[known] = max(sent_at, self._wrote_at.get(known, 0))
        message = {**sender, "id": _new_id(), "timestamp": str(sent_at), "type": kind, kind: body, **fields}
        return self.webhook(phone=phone, name=name, hidden=hidden, messages=[message])

    def text(self, body, phone=PHONE, **fields):
        return self.message("text", {"body": body}, phone, **fields)

    def file(self, kind, content, mime_type, phone=PHONE, **about):
        self.media[media_id := str(next(self._media_ids))] = content, mime_type
        return self.message(kind, {"id": media_id, "mime_type": mime_type, "sha256": _sha(content), **about}, phone)

    def tap(self, sent, number):
        """On the button or the row with this number, from 1."""
        kind, action = sent["interactive"]["type"], sent["interactive"]["action"]
        chosen = (
            action["buttons"][number - 1]["reply"] if kind == "button" else action["sections"][0]["rows"][number - 1]
        )
        body, context = {"type": f"{kind}_reply", f"{kind}_reply": chosen}, {"from": "553130000000", "id": sent["id"]}
        return self.message("interactive", body, sent["to"].lstrip("+"), context=context)

    def edit(self, original, body):
        change = {"original_message_id": id_in(original), "message": {"type": "text", "text": {"body": body}}}
        return self.message("edit", change)

    def revoke(self, original):
        return self.message("revoke", {"original_message_id": id_in(original)})

    def new_number(self, new, phone=PHONE):
        self._wrote_at[new] = self._wrote_at.get(phone, 0)
        return self.message("system", {"type": "user_changed_number", "wa_id": new, "body": "changed"}, phone)

    def of_the_account(self, field, **value):
        """Such a webhook names no number."""
        changes = [{"field": field, "value": value}]
        return {"object": "whatsapp_business_account", "entry": [{"id": "1", "changes": changes}]}

    def echo(self, body, phone=PHONE):
        """What staff, or the app's own greeting, wrote on the Business app."""
        envelope = {"from": "553130000000", "to": phone, "to_user_id": user_id_of(phone), "id": _new_id()}
        message = {**envelope, "timestamp": _now(), "type": "text", "text": {"body": body}}
        return self.webhook("smb_message_echoes", phone, message_echoes=[message])

    def status(self, sent, status, code=None, details="refused"):
        phone = sent["to"].lstrip("+")
        errors = {"errors": [{"title": "Not delivered", **error(code, details)}]} if code else {}
        news = {"id": sent["id"], "status": status, "timestamp": _now(), "recipient_id": phone, **errors}
        return self.webhook(phone=phone, statuses=[{**news, "recipient_user_id": user_id_of(phone)}])

    def preference(self, value, phone=PHONE):
        about = {
            "category": "marketing_messages",
            "detail": f"User requested to {value}",
            "timestamp": int(time.time()),
        }
        news = {"wa_id": phone, "user_id": user_id_of(phone), "value": value, **about}
        return self.webhook("user_preferences", phone, user_preferences=[news])

    def _checked(self, handle):
        async def checked(request):
            if request.headers.get("Authorization") != f"Bearer {self.access_token}":
                return refusal(190, f"Malformed access token {request.headers.get('Authorization')}", 401)
            try:
                return await handle(request)
            except (LookupError, TypeError, ValueError) as fault:
                return self.violation(repr(fault), refusal(100, "a required parameter is missing"))
            except Invalid as invalid:
                return self.violation(invalid.args[1], refusal(*invalid.args))

        return checked

    async def _messages(self, request):
        sent = await request.json()
        _need(sent["messaging_product"] == "whatsapp", "messaging_product must be whatsapp")
        if "status" in sent:
            _need(sent["status"] == "read" and sent["message_id"].startswith("wamid."), "no such message", 131009)
            _need(sent.get("typing_indicator") in (None, {"type": "text"}), "typing_indicator.type must be text")
            self.marks.append(sent)
            return web.json_response({"success": True})
        kind, who = sent["type"], sent.get("to", "").removeprefix("+") or sent["recipient"]
        _need(sent.keys() <= {*_FIELDS, kind}, "an unexpected parameter")
        _need(who.isdigit() if "to" in sent else _USER_ID.fullmatch(who), "the recipient is not valid", 131009)
        checks = {"text": self._check_text, "interactive": self._check_interactive, "template": self._check_template}
        checks.get(kind, self._check_media)(kind, sent[kind])
        is_open = time.time() - self._wrote_at.get(who, 0) < 86_400
        _need(is_open or kind == "template", "more than 24 hours have passed since the customer last replied", 131047)
        if who in self.refused:
            self.tries += 1
            return refusal(131056)
        self._check_pace(who)
        sent["id"] = _new_id()
        contact = {"input": sent.get("to", who), "wa_id" if "to" in sent else "user_id": who}
        answer = {"messaging_product": "whatsapp", "contacts": [contact], "messages": [{"id": sent["id"]}]}
        return await self.take(request, sent, web.json_response(answer))

    def _check_pace(self, who):
        now = time.monotonic()
        while self._recent and self._recent[0] < now - 1:
            self._recent.popleft()
        _need(len(self._recent) < (20 if self.is_on_biz_app else 80), "message throughput has been reached", 130429)
        _need((paid_at := max(self._paid_at[who], now) + 6) - now <= 45 * 6, "too many to one recipient", 131056)
        self._paid_at[who] = paid_at
        self._recent.append(now)

    def _check_text(self, kind, text):
        _text(text["body"], 4096, "text.body")

    def _check_interactive(self, kind, interactive):
        action, is_list = interactive["action"], interactive["type"] == "list"
        _text(interactive["body"]["text"], 4096 if is_list else 1024, "body.text")
        if is_list:
            _text(action["button"], 20, "action.button")
            choices = [row for section in action["sections"] for row in section["rows"]]
        else:
            _need(interactive["type"] == "button", "an unknown interactive.type")
            choices = [button["reply"] for button in action["buttons"] if button["type"] == "reply"]
            _need(len({choice["title"] for choice in choices}) == len(choices), "duplicate button title")
        _need(1 <= len(choices) <= (10 if is_list else 3), "a wrong number of choices")
        _need(len({choice["id"] for choice in choices}) == len(choices), "duplicate id")
        for choice in choices:
            _text(choice["id"], 200 if is_list else 256, "id")
            _text(choice["title"], 24 if is_list else 20, "title")
            _need(len(choice.get("description", "")) <= 72, "description is too long")

    def _check_template(self, kind, template):
        count = self.templates.get((template["name"], template["language"]["code"]))
        _need(count is not None, "the template does not exist in that language", 132001)
        bodies = [part for part in template.get("components", []) if part["type"].lower() == "body"]
        parameters = [parameter for body in bodies for parameter in body["parameters"]]
        values, names = [one["text"] for one in parameters], {one.get("parameter_name") for one in parameters}
        fit = len(values) == count and names <= {None} if isinstance(count, int) else names == count
        _need(fit, "the parameters do not match", 132000)
        _need(all(values), "a parameter of type text is missing its value", 131008)
        _need(not re.search(r"[\n\t]| {5}", "|".join(values)), "a parameter has a line break, a tab or spaces", 132018)

    def _check_media(self, kind, media):
        content, mime_type = self.media[media["id"]]
        _need(kind in ("document", _MEDIA[mime_type][0]), f"{mime_type} is no {kind}", 131053)
        allowed = {"id", *(["voice"] if kind == "audio" else ["caption"]), *(["filename"] * (kind == "document"))}
        _need(media.keys() <= allowed and len(media.get("caption", "")) <= 1024, f"a wrong parameter in {kind}")
        media["content"] = content

    async def _upload(self, request):
        form = await request.post()
        with form["file"].file as file:
            content, mime_type = file.read(), form["file"].content_type
        _need(form["messaging_product"] == "whatsapp" and form["type"] == mime_type, "a wrong parameter")
        _need(mime_type in _MEDIA, f"{mime_type} is not a supported type")
        _need(len(content) <= _MEDIA[mime_type][1], "the file is too large")
        self.media[media_id := str(next(self._media_ids))] = content, mime_type
        return web.json_response({"id": media_id})

    async def _describe(self, request):
        _need(request.query["fields"] == "is_on_biz_app", "an unknown field")
        return web.json_response({"id": self.number_id, "is_on_biz_app": self.is_on_biz_app})

    async def _locate(self, request):
        if (media_id := request.match_info["id"]) not in self.media:
            return refusal(100, "the object does not exist")
        content, mime_type = self.media[media_id]
        url = f"{self.media_origin or self.origin}/attachments/{media_id}?hash=signed-for-tests"
        about = {"mime_type": mime_type, "sha256": _sha(content), "file_size": len(content)}
        return web.json_response({"messaging_product": "whatsapp", "id": media_id, "url": url, **about})

    async def _download(self, request):
        """`download_script` holds responses, or events to wait for."""
        self.downloads.append(request.headers.get("Authorization"))
        step = self.download_script.pop(0) if self.download_script else None
        if isinstance(step, web.Response):
            return step
        if step:
            await step.wait()
        if self.downloads[-1] != f"Bearer {self.access_token}":
            return web.Response(status=401)
        content, mime_type = self.media[request.match_info["id"]]
        return web.Response(body=content, headers={"Content-Type": mime_type})


def id_in(webhook):
    return webhook["entry"][0]["changes"][0]["value"]["messages"][0]["id"]


def _new_id():
    return f"wamid.{uuid.uuid4().hex}"


def _now():
    return str(int(time.time()))


def _sha(content):
    return hashlib.sha256(content).hexdigest()
