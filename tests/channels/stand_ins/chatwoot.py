"""One Chatwoot account, as an agent bot sees it from behind nginx, which drops a header that has an underscore."""

import hashlib
import hmac
import itertools
import re
import time
from collections import defaultdict
from datetime import UTC, datetime

from aiohttp import web

from tests.channels.stand_ins.server import StandIn

STAFF, BOT = {"id": 3, "name": "Bia", "type": "user"}, {"id": 1, "name": "Repasse", "type": "agent_bot"}


def refusal(words, status=422):
    return web.json_response({"error": words}, status=status)


class Chatwoot(StandIn):
    """`statuses` holds each conversation's. Its contact has the same number as it, unless `contacts` says otherwise."""

    account_id, access_token, webhook_secret = "7", "bot-token-for-tests", "bot-secret-for-tests"

    def __init__(self, channel="Channel::WebWidget"):
        super().__init__()
        self.channel, self.statuses, self.contacts = channel, defaultdict(lambda: "pending"), {}
        self.media, self.download_headers, self._ids = {}, [], itertools.count(100)
        self.status_script, self.inboxes, self.person = [], {}, {}

    @property
    def connection(self):
        secrets = {"access_token": self.access_token, "webhook_secret": self.webhook_secret}
        return {"chatwoot": {"url": self.origin, "account_id": self.account_id, **secrets}}

    def address(self, conversation=1):
        return f"chatwoot:127.0.0.1:{self.port}/{self.account_id}/conversations/{conversation}"

    def routes(self):
        return [
            web.post(f"/api/v1/accounts/{self.account_id}/conversations/{{id:[0-9]+}}/{{action}}", self._call),
            web.get(f"/api/v1/accounts/{self.account_id}/conversations/{{id:[0-9]+}}", self._show),
            web.get("/rails/active_storage/{stage}/{id}/{name}", self._download),
        ]

    def headers_for(self, body, ago=0):
        now = str(int(time.time() - ago))
        digest = hmac.new(self.webhook_secret.encode(), f"{now}.".encode() + body, hashlib.sha256).hexdigest()
        return {"X-Chatwoot-Timestamp": now, "X-Chatwoot-Signature": f"sha256={digest}"}

    def conversation(self, number):
        person = {
            "id": self.contacts.get(number, number),
            "name": "Ana",
            "phone_number": "+5531988887777",
            **self.person,
        }
        about = {"channel": self.channel, "can_reply": True, "updated_at": time.time(), "messages": []}
        about["inbox_id"] = self.inboxes.get(number, 1)
        return {"id": number, "status": self.statuses[number], "meta": {"sender": person}, **about}

    def text(self, content, conversation=1, *, sender=None, **fields):
        """The contact's, unless it has a `sender`."""
        within = self.conversation(conversation)
        return {
            "event": "message_created",
            "id": next(self._ids),
            "content": content,
            "message_type": "outgoing" if sender else "incoming",
            "private": False,
            "created_at": datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z"),
            "account": {"id": int(self.account_id)},
            "sender": sender or within["meta"]["sender"],
            "conversation": within,
            **fields,
        }

    def file(self, kind, content, name):
        self.media[blob := str(next(self._ids))] = content
        url = f"{self.origin}/rails/active_storage/redirect/{blob}/{name}"
        return self.text(None, attachments=[{"file_type": kind, "file_size": len(content), "data_url": url}])

    def change(self, status, conversation=1):
        changed = [{"status": {"previous_value": self.statuses[conversation], "current_value": status}}]
        self.statuses[conversation] = status
        return {
            "event": "conversation_status_changed",
            **self.conversation(conversation),
            "changed_attributes": changed,
        }

    async def _show(self, request):
        if request.headers.get("api-access-token") != self.access_token:
            return refusal("Invalid Access Token", 401)
        return web.json_response(self.conversation(int(request.match_info["id"])))

    async def _call(self, request):
        if request.headers.get("api-access-token") != self.access_token:
            return refusal("Invalid Access Token", 401)
        number, action = int(request.match_info["id"]), request.match_info["action"]
        if number not in self.statuses:
            return refusal("Resource could not be found", 404)
        body = await request.json() if request.content_type == "application/json" else dict(await request.post())
        if action == "toggle_typing_status" and body["typing_status"] in ("on", "off"):
            self.marks.append(body["typing_status"])
        elif action == "toggle_status" and self.status_script:
            return self.status_script.pop(0)
        elif action == "toggle_status" and body["status"] in ("open", "pending", "resolved", "snoozed"):
            self.statuses[number] = body["status"]
        elif action == "messages":
            return await self._create(request, number, body)
        else:
            return self.violation(action, refusal("Access to this endpoint is not authorized for bots", 401))
        return web.json_response({})

    async def _create(self, request, number, body):
        content, file = body.get("content", ""), body.pop("attachments[]", None)
        if not (content or file) or len(content) > 150_000 or re.search(r"\{[{%]", content):
            return self.violation("the content is empty, too long, or would run as Liquid", refusal("Invalid content"))
        body |= {"id": next(self._ids), "conversation": number}
        if file:
            with file.file as stored:
                body["file"] = file.filename, file.content_type, stored.read()
        return await self.take(request, body, web.json_response({"id": body["id"], "content": content}))

    async def _download(self, request):
        self.download_headers.append(dict(request.headers))
        if request.match_info["stage"] == "redirect":
            raise web.HTTPFound(request.path.replace("/redirect/", "/disk/"))
        return web.Response(body=self.media[request.match_info["id"]])
