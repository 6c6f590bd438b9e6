"""The client, and shorthands for what a backend does most."""

import asyncio
import copy
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import aclosing
from datetime import datetime, timedelta
from io import BytesIO
from typing import IO, Any, Protocol, Self, TypedDict, TypeVar, Unpack, cast

from repasse.v1 import events_pb2
from repasse.v1 import router_pb2 as pb
from repasse.v1.config_pb2_grpc import ConfigServiceStub
from repasse.v1.crm_pb2 import MessageSource
from repasse.v1.crm_pb2_grpc import CrmServiceStub
from repasse.v1.router_pb2_grpc import RouterServiceStub
from repasse.v1.turn_pb2 import Approval, TrailStep, Turn

from ..runtime.errors import Unauthenticated, Unavailable
from ..runtime.settings import Settings
from ..runtime.times import duration
from .retries import RetryingConnection, pauses

_SERVICES = ("config", "router", "crm")
_PIECE_BYTES = 1 << 20


class MessageFields(TypedDict, total=False):
    """The optional fields of `SendMessageRequest`. `contact` may be just the address."""

    contact: str | pb.Sender | None
    agent_id: str
    request_id: str
    variables: Mapping[str, str]
    channel: str
    connection: str
    sent_at: datetime
    attachments: Iterable[pb.Attachment]
    quoted_text: str
    source: MessageSource
    show_prompts: bool
    call_writing_tools: bool


class Client:
    """Calls Repasse. `config`, `router` and `crm` have a method for each RPC, which takes a request and a `timeout`.

    Build it inside the event loop that uses it, and share it among tasks.
    """

    def __init__(
        self,
        address: str | None = None,
        key: str | None = None,
        *,
        settings: Settings | None = None,
        retry: bool = True,
        connect_timeout: float = 5,
    ) -> None:
        """What is left out comes from `settings`, which by default come from the `REPASSE_*` variables."""
        settings = settings or Settings()
        if key is None:
            key = settings.api_key.get_secret_value() if settings.api_key else ""
        key = _checked(key)
        addresses = [address or settings.address_of(service) for service in _SERVICES]
        opened = {
            target: RetryingConnection(target, key, settings, retry=retry, connect_timeout=connect_timeout)
            for target in set(addresses)
        }
        self._owned = list(opened.values())
        self._use(*(opened[target] for target in addresses))

    def with_key(self, key: str) -> Self:
        """A client that calls with another key over this one's connections, which only this one closes."""
        twin = copy.copy(self)
        twins = {connection: connection.with_key(_checked(key)) for connection in self._connections}
        twin._owned = []
        twin._use(*(twins[connection] for connection in self._connections))
        return twin

    def _use(self, config: RetryingConnection, router: RetryingConnection, crm: RetryingConnection) -> None:
        self._connections = (config, router, crm)
        self._router_connection = router
        self.config = ConfigServiceStub(config.channel)
        self.router = RouterServiceStub(router.channel)
        self.crm = CrmServiceStub(crm.channel)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()

    async def close(self) -> None:
        for connection in self._owned:
            await connection.close()

    async def send(
        self, workspace: str, text: str, *, timeout: float | None = None, **fields: Unpack[MessageFields]
    ) -> Turn:
        """Sends a message and waits for its outcome. With no `contact` it is a one-off job."""
        request = pb.SendMessageRequest(workspace=workspace, text=text, **_with_sender(fields))
        return (await self.router.SendMessage(request, timeout=timeout)).turn

    async def stream(
        self, workspace: str, text: str, *, timeout: float | None = None, **fields: Unpack[MessageFields]
    ) -> AsyncGenerator[TrailStep | Turn, None]:
        """As `send`, but yields the trail's steps as they happen, and then the turn."""
        request = pb.SendMessageRequest(workspace=workspace, text=text, **_with_sender(fields))
        async with _closing(self.router.StreamMessage(request, timeout=timeout)) as events:
            async for event in events:
                yield event.turn if event.HasField("turn") else event.step

    async def enqueue(
        self, workspace: str, text: str, *, timeout: float | None = None, **fields: Unpack[MessageFields]
    ) -> pb.EnqueueMessageResponse:
        """Returns once the message is stored. Its replies come through `deliveries`."""
        request = pb.EnqueueMessageRequest(workspace=workspace, text=text, **_with_sender(fields))
        return await self.router.EnqueueMessage(request, timeout=timeout)

    async def deliveries(
        self,
        workspace: str,
        *,
        channel: str = "",
        connection: str = "",
        ack_deadline: timedelta | None = None,
        max_unacknowledged: int = 0,
    ) -> AsyncGenerator[pb.Delivery, None]:
        """Yields the outbox's deliveries for ever, through restarts. Each comes again until it is given to `ack`."""
        request = pb.StreamDeliveriesRequest(
            workspace=workspace,
            channel=channel,
            connection=connection,
            ack_deadline=None if ack_deadline is None else duration(ack_deadline.total_seconds()),
            max_unacknowledged=max_unacknowledged,
        )
        await self._router_connection.reach()
        waits = pauses()
        while True:
            try:
                async with _closing(self.router.StreamDeliveries(request)) as events:
                    async for event in events:
                        waits = pauses()
                        yield event.delivery
            except Unavailable:
                pass
            await asyncio.sleep(next(waits))

    async def ack(self, workspace: str, *delivery_ids: str) -> None:
        await self.router.AckDeliveries(pb.AckDeliveriesRequest(workspace=workspace, ids=delivery_ids))

    async def approvals(self, workspace: str) -> AsyncGenerator[Approval, None]:
        """Yields the calls that wait for a person now."""
        request = pb.ListApprovalsRequest(workspace=workspace)
        while True:
            page = await self.router.ListApprovals(request)
            for approval in page.approvals:
                yield approval
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    async def decide(self, workspace: str, approval_id: str, *, approve: bool, note: str = "") -> Approval:
        request = pb.DecideApprovalRequest(workspace=workspace, id=approval_id, approve=approve, note=note)
        return (await self.router.DecideApproval(request)).approval

    async def events(self, workspace: str, cursor: str = "") -> AsyncGenerator[events_pb2.StreamEventsResponse, None]:
        """Yields batches of events for ever, through restarts, each with the cursor after it.

        The first comes at once, even if it is empty. No `cursor` starts from the oldest, and `now` from the next.
        """
        await self._router_connection.reach()
        waits, first = pauses(), True
        while True:
            request = events_pb2.StreamEventsRequest(workspace=workspace, cursor=cursor)
            try:
                async with _closing(self.router.StreamEvents(request)) as batches:
                    async for batch in batches:
                        waits, cursor = pauses(), batch.cursor
                        if first or batch.events:
                            first = False
                            yield batch
            except Unavailable:
                pass
            await asyncio.sleep(next(waits))

    async def upload(
        self, workspace: str, content: bytes | IO[bytes], *, mime_type: str = "", file_name: str = ""
    ) -> str:
        """Stores a file, a piece at a time, and gives the `media_id` for an attachment."""
        source = BytesIO(content) if isinstance(content, bytes) else content

        async def requests() -> AsyncIterator[pb.UploadMediaRequest]:
            yield pb.UploadMediaRequest(workspace=workspace, mime_type=mime_type, file_name=file_name)
            while piece := await asyncio.to_thread(source.read, _PIECE_BYTES):
                yield pb.UploadMediaRequest(content=piece)

        return (await self.router.UploadMediaStream(requests())).media_id

    async def download(self, workspace: str, media_id: str, into: IO[bytes]) -> pb.GetMediaResponse:
        """Writes a file, a piece at a time, and gives its type, name and size."""
        about = pb.GetMediaResponse()
        request = pb.GetMediaRequest(workspace=workspace, media_id=media_id)
        async with _closing(self.router.GetMediaStream(request)) as pieces:
            async for piece in pieces:
                await asyncio.to_thread(into.write, piece.content)
                about.MergeFrom(piece)
        about.ClearField("content")
        return about


class _PageRequest(Protocol):
    page_token: str


class _Page(Protocol):
    next_page_token: str


Request = TypeVar("Request", bound=_PageRequest)
Page = TypeVar("Page", bound=_Page)
Event = TypeVar("Event")


async def pages(call: Callable[[Request], Awaitable[Page]], request: Request) -> AsyncGenerator[Page, None]:
    """Each response of a paged list, as in `pages(client.crm.ListContacts, ListContactsRequest(...))`."""
    request = copy.deepcopy(request)
    while True:
        page = await call(request)
        yield page
        if not page.next_page_token:
            return
        request.page_token = page.next_page_token


def _checked(key: str) -> str:
    key = key.strip()
    if not (key.isascii() and key.isprintable()):
        raise Unauthenticated("the key holds characters that no key has; copy it again", reason="KEY_INVALID")
    return key


def _with_sender(fields: MessageFields) -> dict[str, Any]:
    contact = fields.get("contact")
    return {**fields, "contact": pb.Sender(address=contact) if isinstance(contact, str) else contact}


def _closing(stream: AsyncIterable[Event]) -> aclosing[AsyncGenerator[Event, None]]:
    """The stubs' types say that a stream is a gRPC call. Here it is a generator, which cancels the call on closing."""
    return aclosing(cast(AsyncGenerator[Event, None], stream))
