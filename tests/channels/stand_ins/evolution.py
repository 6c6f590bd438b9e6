"""One instance of Evolution API 2.3, with the checks that its routes make."""

import base64
import time
import uuid

from aiohttp import web

from tests.channels.stand_ins.server import StandIn

JID = "5531988887777@s.whatsapp.net"
_REQUIRED = {
    "message/sendText": ("number", "text"),
    "message/sendMedia": ("number", "mediatype", "media"),
    "message/sendWhatsAppAudio": ("number", "audio"),
    "chat/sendPresence": ("number", "presence", "delay"),
    "chat/whatsappNumbers": ("numbers",),
    "chat/markMessageAsRead": ("readMessages",),
    "chat/getBase64FromMediaMessage": ("message",),
}


def refusal(*messages, status=400):
    return web.json_response({"status": status, "error": "Refused", "response": {"message": messages}}, status=status)


class Evolution(StandIn):
    instance, api_key, webhook_token = "loja 1", "key-for-tests", "token-for-tests"

    def __init__(self):
        super().__init__()
        self.media, self.downloads, self.numbers_of_lids = {}, 0, {}

    @property
    def connection(self):
        secrets = {"api_key": self.api_key, "webhook_token": self.webhook_token}
        return {"evolution": {"url": self.origin, "instance": self.instance, **secrets}}

    def routes(self):
        return [web.post("/{group}/{action}/{instance}", self._call)]

    def headers_for(self, body):
        return {"Authorization": f"Bearer {self.webhook_token}"}

    def webhook(self, event, data):
        about = {"sender": "553130000000@s.whatsapp.net", "server_url": self.origin, "apikey": self.api_key}
        return {"event": event, "instance": self.instance, "data": data, **about}

    def message(self, content, jid=JID, *, key=None, ago=0, **data):
        key = {"id": _new_id(), "remoteJid": jid, "fromMe": False, **(key or {})}
        about = {"pushName": "Ana", "messageType": next(iter(content)), "messageTimestamp": int(time.time() - ago)}
        return self.webhook("messages.upsert", {"key": key, "message": content, **about, **data})

    def text(self, text, jid=JID, **data):
        return self.message({"conversation": text}, jid, **data)

    def file(self, kind, content, mime_type, *, inline=False, **about):
        body = {f"{kind}Message": {"mimetype": mime_type, "mediaKey": "key", **about}}
        webhook = self.message({**body, **({"base64": base64.b64encode(content).decode()} if inline else {})})
        self.media[webhook["data"]["key"]["id"]] = content
        return webhook

    def echo(self, sent):
        """Some versions announce what the API sent as they do what the phone wrote."""
        return self.text(sent["text"], sent["number"], key={"id": sent["id"], "fromMe": True})

    def api_send(self, text, jid=JID, **key):
        """What anyone sent through the API."""
        return self.text(text, jid, key={"fromMe": True, **key}) | {"event": "send.message"}

    def edit(self, original, text):
        """Its key is as the contact's phone sees it."""
        key = {"id": original["data"]["key"]["id"], "remoteJid": "553130000000@s.whatsapp.net", "fromMe": True}
        change = {"key": key, "type": "MESSAGE_EDIT", "editedMessage": {"extendedTextMessage": {"text": text}}}
        return self.webhook("messages.edited", change)

    def delete(self, original):
        return self.webhook("messages.delete", {**original["data"]["key"], "status": "DELETED"})

    def status(self, sent, status, jid=None):
        news = {"keyId": sent["id"], "remoteJid": jid or sent["number"], "fromMe": True, "status": status}
        return self.webhook("messages.update", news)

    async def _call(self, request):
        path = "{group}/{action}".format(**request.match_info)
        if path not in _REQUIRED or request.match_info["instance"] != self.instance:
            return self.violation(request.path, refusal("Not Found", status=404))
        if request.headers.get("apikey") != self.api_key:
            return refusal("Unauthorized", status=401)
        body = await request.json() if request.content_type == "application/json" else {}
        if fault := _fault_in(path, body):
            return self.violation(fault, refusal([fault]))
        if path == "chat/getBase64FromMediaMessage":
            self.downloads += 1
            if (content := self.media.get(body["message"]["key"]["id"])) is None or "message" not in body["message"]:
                return refusal("Message not found")
            return web.json_response({"mediaType": "file", "base64": base64.b64encode(content).decode()}, status=201)
        if path == "chat/whatsappNumbers":
            return web.json_response(
                [{"jid": self.numbers_of_lids.get(one, one), "exists": True} for one in body["numbers"]]
            )
        if path.startswith("chat/"):
            self.marks.append(body)
            return web.json_response({}, status=201)
        body["id"] = _new_id()
        if encoded := body.pop("media", None) or body.pop("audio", None):
            body["content"] = base64.b64decode(encoded, validate=True)
        key = {"remoteJid": body["number"], "fromMe": True, "id": body["id"]}
        return await self.take(request, body, web.json_response({"key": key, "status": "PENDING"}, status=201))


def _fault_in(path, body):
    if missing := [name for name in _REQUIRED[path] if not body.get(name)]:
        return f"instance requires property {missing[0]}"
    if "number" in body and "@" not in body["number"]:
        return "bare digits may be rewritten into another number"
    if body.get("mediatype") not in (None, "image", "video", "document", "audio"):
        return "mediatype is not one of the allowed values"
    if body.get("mediatype") == "document" and not body.get("fileName"):
        return "for base64 the file name must be informed"
    if any(not {"id", "fromMe", "remoteJid"} <= key.keys() for key in body.get("readMessages", [])):
        return "readMessages requires id, fromMe and remoteJid"
    return None


def _new_id():
    return uuid.uuid4().hex.upper()
