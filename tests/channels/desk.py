"""A workspace with one connection, to a stand-in."""

import time

import aiohttp

from repasse.v1 import router_pb2
from tests.channels.stand_ins.whatsapp import PHONE
from tests.router.office import Office, agent
from tests.support.stack import ADMIN_KEY
from tests.support.storage import sql
from tests.support.waiting import eventually

NAME = "vendas"


def url_of(port, workspace):
    return f"http://127.0.0.1:{port}/channels/{workspace}"


class Desk(Office):
    name = NAME

    async def connect(self, service, *, root=None, file=None, port=None, name=NAME, **settings):
        """`settings` go on top of those that reach the stand-in."""
        ((kind, own),) = service.connection.items()
        connection, self.name = {"name": name, kind: own | settings}, name
        await self.publish(agent("Sofia", **{"debounce": {}, **(root or {})}), connections=[connection], **(file or {}))
        self.url = url_of(port or self.stack.settings.channels_port, self.workspace)
        service.webhook_url = f"{self.url}/{name}"

    async def health(self):
        async with aiohttp.request("GET", self.url, headers={"Authorization": f"Bearer {ADMIN_KEY}"}) as response:
            return (await response.json())[self.name]

    async def settled(self):
        """Waits until the inbox holds nothing of this workspace."""

        async def is_empty():
            return not (await self.health())["waiting"]

        await eventually(is_empty)

    async def messages(self, address=PHONE):
        await self.settled()
        conversation = await self.conversation(address)
        return list((await self.ListMessages(conversation_id=conversation.id, page_size=500)).messages)

    async def heard(self, address=PHONE):
        return [message for message in await self.messages(address) if message.author == router_pb2.AUTHOR_CONTACT]

    async def paused(self, address=PHONE):
        await self.settled()
        return (await self.conversation(address)).paused

    async def reaches(self, state, address=PHONE):
        """Waits until the business's last message is in this state, and gives it."""

        async def reached():
            own = [message for message in await self.messages(address) if message.delivery_state]
            return own and own[-1].delivery_state == getattr(router_pb2, f"DELIVERY_STATE_{state.upper()}") and own[-1]

        return await eventually(reached)

    async def write(self, text="", address=PHONE, **fields):
        """As a person in the console."""
        await self.settled()
        await self.RecordMessage(
            conversation_id=(await self.conversation(address)).id, text=text, deliver=True, **fields
        )

    async def remind(self, address=PHONE):
        conversation, now = await self.conversation(address), {"seconds": int(time.time())}
        await self.ScheduleFollowUp(conversation_id=conversation.id, due_time=now, instruction="Lembre da consulta")

    async def withdrawn(self, address=PHONE):
        """Waits until a message has been withdrawn, and gives it."""

        async def found():
            return next((message for message in await self.messages(address) if message.withdrawn), None)

        return await eventually(found)

    async def upload(self, content, kind, mime_type, file_name):
        stored = await self.UploadMedia(content=content, mime_type=mime_type, file_name=file_name)
        return {"kind": kind, "mime_type": mime_type, "file_name": file_name, "media_id": stored.media_id}

    async def download(self, attachment):
        return b"".join([piece.content async for piece in self.GetMediaStream(media_id=attachment.media_id)])

    async def stored(self):
        """All that the channels service holds, as text."""
        tables = ("jobs", "failures", "sends", "rate_limits", "health")
        rows = [row for table in tables for row in await sql(self.stack, "channels", f"SELECT * FROM channels_{table}")]
        return repr(rows)

    async def close(self):
        async def is_answered():
            return not any(
                found.pending_messages for found in (await self.ListConversations(page_size=500)).conversations
            )

        if "url" in vars(self):
            await self.settled()
            await eventually(is_answered)
            await self.publish(agent("Sofia"), abandon=True)
