"""What a webhook is sent, and what becomes of it when a post fails."""

import base64
import hashlib
import hmac
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from repasse.internal.v1.config_pb2 import PublishedWebhook
from repasse.v1.events_pb2 import Event, WebhookStatus
from repasse.v1.workspace_pb2 import Webhook

from ...runtime.retry import wait_after
from ...runtime.times import SECOND, timestamp
from ...team.events import secrets_in
from ..events.cursors import Cursor

POST_SECONDS = 15
_FIRST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 1, 300


class PostFailed(Exception):
    """Its text is shown to the workspace's builders, so it holds no URL, secret or word of the endpoint's."""

    def __init__(self, why: str, *, retry_after: float = 0, for_good: bool = False, of_body: bool = False) -> None:
        """`of_body`: the endpoint blames what was posted, and so would refuse it again."""
        super().__init__(why)
        self.retry_after, self.for_good, self.of_body = retry_after, for_good, of_body


@dataclass(slots=True)
class WebhookState:
    """Times are the database's, in microseconds. 0 is none."""

    id: str
    since: int
    edited_at: int
    revision: int
    """Advances with each save. Whoever read an earlier one saves nothing."""
    router_position: int
    crm_position: int
    failures: int
    failing_since: int
    retry_at: int
    succeeded_at: int
    failure: str
    disabled: bool
    now: int
    read_at: float = field(default_factory=time.monotonic)
    """This process's clock at `now`."""

    @property
    def cursor(self) -> Cursor:
        return Cursor(self.router_position, self.crm_position)

    @property
    def may_post(self) -> bool:
        return not self.disabled and self.retry_at <= self.now

    def catch_up(self) -> None:
        clock = time.monotonic()
        self.now, self.read_at = self.now + int((clock - self.read_at) * SECOND), clock

    def move_to(self, cursor: Cursor) -> None:
        self.router_position, self.crm_position = cursor

    def switch_on(self) -> None:
        self.failures = self.failing_since = self.retry_at = 0
        self.failure, self.disabled = "", False

    def succeed(self) -> None:
        self.switch_on()
        self.succeeded_at = self.now

    def skip(self, failed: PostFailed) -> None:
        """It shows until a post is accepted, and holds nothing up."""
        self.switch_on()
        self.failure, self.failing_since = f"an alert was skipped: {failed}", self.now

    def fail(self, failed: PostFailed, retry_seconds: float) -> None:
        self.failures, self.failure = self.failures + 1, str(failed)
        self.failing_since = self.failing_since if self.failures > 1 else self.now
        self.disabled = failed.for_good or self.now - self.failing_since >= retry_seconds * SECOND
        wait = min(max(wait_after(self.failures, _FIRST_WAIT_SECONDS), failed.retry_after), _LONGEST_WAIT_SECONDS)
        self.retry_at = 0 if self.disabled else self.now + int(wait * SECOND)

    def status(self, name: str) -> WebhookStatus:
        failing, succeeded, retry = (
            timestamp(at) if at else None for at in (self.failing_since, self.succeeded_at, self.retry_at)
        )
        return WebhookStatus(
            name=name,
            disabled=bool(self.disabled),
            failure=self.failure,
            failing_since=failing,
            last_success_time=succeeded,
            retry_time=retry,
        )


def id_of(published: PublishedWebhook) -> str:
    return f"{published.workspace}/{published.webhook.name}/{published.since}"


def secrets_of(webhook: Webhook) -> list[str]:
    templates = webhook.url, webhook.secret, webhook.body, *webhook.headers.values()
    return [name for template in templates for name in secrets_in(template)]


def takes(published: PublishedWebhook, event: Event) -> bool:
    """An event from just before the publication may have been numbered after it."""
    types = published.webhook.events
    return (not types or event.type in types) and event.create_time.ToMicroseconds() >= published.since


def post_of(events: Sequence[Event], *, as_batch: bool) -> tuple[str, bytes]:
    """The id and the body. The same events always give the same ones."""
    payload, *others = map(payload_of, events)
    if as_batch:
        id_ = "batch_" + hashlib.sha256(" ".join(event.id for event in events).encode()).hexdigest()[:30]
        payload = {
            "id": id_,
            "type": "batch",
            "timestamp": payload["timestamp"],
            "data": {"events": [payload, *others]},
        }
    return str(payload["id"]), encoded(payload)


def encoded(payload: object) -> bytes:
    return json.dumps(payload, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def signed(id_: str, body: bytes, keys: Sequence[bytes], seconds: int) -> dict[str, str]:
    """The headers of Standard Webhooks."""
    content = f"{id_}.{seconds}.".encode() + body
    signatures = (f"v1,{base64.b64encode(hmac.digest(key, content, 'sha256')).decode()}" for key in keys)
    signature = {"webhook-signature": " ".join(signatures)} if keys else {}
    return {"webhook-id": id_, "webhook-timestamp": str(seconds), **signature}


def payload_of(event: Event) -> dict[str, object]:
    return {
        "id": event.id,
        "type": event.type,
        "timestamp": event.create_time.ToJsonString(),
        "workspace": event.workspace,
        "contact_id": event.contact_id,
        "conversation_id": event.conversation_id,
        "data": dict(sorted(event.data.items())),
    }
