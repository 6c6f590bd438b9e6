"""A webhook's job: posts its events in order, for a while, and notes how far it got."""

import logging
import time
from collections.abc import Callable
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING

from repasse.internal.v1.config_pb2 import PublishedWebhook, ReadSecretsRequest
from repasse.internal.v1.events_pb2 import EventPage
from repasse.v1.crm_pb2 import Contact, GetContactRequest
from repasse.v1.events_pb2 import Event

from ...runtime.database import Database
from ...runtime.errors import FailedPrecondition, NotFound
from ...runtime.events.reading import OLDEST
from ...runtime.paging import MAX_SIZE
from ...runtime.rpc.peers import Peers
from ...runtime.settings import Settings
from ...team.events import names_the_contact
from .. import metrics
from ..events.cursors import Cursor, interleave
from ..events.feed import CRM, CRM_AWAY, ROUTER, Feed
from . import storage as webhooks
from .bodies import values_of
from .rules import PostFailed, WebhookState, post_of, secrets_of, takes

if TYPE_CHECKING:
    from .endpoint import Endpoint

log = logging.getLogger(__name__)

SECONDS = 10
"""After this it starts no post."""
_POSTS_EACH = 25
"""Of one service in a round. So the backlog of an import does not hold up the router's events."""


class Posting:
    def __init__(
        self,
        database: Database,
        peers: Peers,
        settings: Settings,
        feed: Feed,
        published: PublishedWebhook,
        is_current: Callable[[], bool],
    ) -> None:
        self._database, self._peers, self._settings, self._feed = database, peers, settings, feed
        self._published, self._batch_size = published, published.webhook.batch_size or 1
        self._deadline, self._is_current = time.monotonic() + SECONDS, is_current
        self._closing = AsyncExitStack()
        self._endpoint: Endpoint | None = None

    async def run(self) -> bool:
        """Whether more is left."""
        (state,) = await webhooks.states(self._database, [self._published])
        async with self._closing:
            while state.may_post:
                if self._must_pause():
                    return True
                before = state.cursor
                try:
                    await self._round(state)
                except PostFailed as failed:
                    self._note(state, failed)
                else:
                    if state.cursor == before:
                        return self._must_pause()
                if not await webhooks.save(self._database, state):
                    break
        return False

    def _must_pause(self) -> bool:
        return time.monotonic() > self._deadline or not self._is_current()

    async def _round(self, state: WebhookState) -> None:
        pages = [await self._page(state, service) for service in (ROUTER, CRM)]
        found, _ = interleave(pages, sum(len(page.events) for page in pages))
        wanted, posted = [index for index, event in enumerate(found) if takes(self._published, event)], 0
        skipped = None
        try:
            while posted < len(wanted) and not self._must_pause():
                batch = [found[index] for index in wanted[posted : posted + self._batch_size]]
                skipped = await self._post(batch)
                metrics.WEBHOOK_POSTS.labels("failed" if skipped else "accepted").inc()
                posted += len(batch)
        finally:
            state.move_to(interleave(pages, wanted[posted] if posted < len(wanted) else len(found))[1])
            state.catch_up()
            if skipped:
                state.skip(skipped)
            elif posted:
                state.succeed()

    async def _post(self, batch: list[Event]) -> PostFailed | None:
        """Gives why an alert was skipped. One that is refused for a contact's name must not silence the rest."""
        endpoint, event = await self._open(), batch[0]
        if not (body := self._published.webhook.body):
            await endpoint.post(*post_of(batch, as_batch=self._batch_size > 1))
            return None
        contact = await self._contact(event) if names_the_contact(body) else Contact()
        try:
            await endpoint.post(event.id, endpoint.filled(body, values_of(event, contact, self._settings.console_url)))
        except PostFailed as failed:
            if not failed.of_body:
                raise
            log.warning(
                "the webhook %s of %s skipped an alert: %s", self._published.webhook.name, event.workspace, failed
            )
            return failed
        return None

    async def _contact(self, event: Event) -> Contact:
        """Events hold no name, so that an erasure has none to find."""
        if not event.contact_id:
            return Contact()
        try:
            request = GetContactRequest(workspace=event.workspace, contact_id=event.contact_id)
            return (await self._peers.crm.GetContact(request)).contact
        except NotFound:
            return Contact()
        except CRM_AWAY:
            raise PostFailed("the CRM did not give the contact's name") from None

    async def _page(self, state: WebhookState, service: int) -> EventPage:
        after = state.cursor[service]
        if service == CRM and self._feed.crm_is_away:
            return EventPage(start=after, end=after)
        try:
            limit = min(_POSTS_EACH * self._batch_size, MAX_SIZE)
            return await self._feed.page(service, self._published.workspace, after, limit)
        except CRM_AWAY:
            if service == ROUTER:
                raise
            return EventPage(start=after, end=after)
        except FailedPrecondition:
            state.move_to(Cursor(*(OLDEST if each == service else at for each, at in enumerate(state.cursor))))
            why = "events passed `retention.events` before they were posted; resume it from the oldest that is kept"
            raise PostFailed(why, for_good=True) from None

    async def _open(self) -> "Endpoint":
        if self._endpoint is None:
            from .endpoint import open_endpoint

            webhook = self._published.webhook
            request = ReadSecretsRequest(workspace=self._published.workspace, names=secrets_of(webhook))
            try:
                secrets = (await self._peers.config_internal.ReadSecrets(request)).secrets
            except FailedPrecondition as error:
                raise PostFailed(error.message) from None
            opening = open_endpoint(webhook, secrets, self._settings.allowed_tool_hosts)
            self._endpoint = await self._closing.enter_async_context(opening)
        return self._endpoint

    def _note(self, state: WebhookState, failed: PostFailed) -> None:
        state.fail(failed, self._settings.webhook_retry_seconds)
        metrics.WEBHOOK_POSTS.labels("failed").inc()
        if state.disabled or state.failures == 1:
            what = "is switched off" if state.disabled else "is failing"
            log.warning(
                "the webhook %s of %s %s: %s", self._published.webhook.name, self._published.workspace, what, failed
            )
