"""The webhooks of the current versions, and since when each has been published."""

from collections.abc import Sequence

from sqlalchemy import bindparam, delete, select

from repasse.internal.v1.config_pb2 import PublishedWebhook
from repasse.v1.workspace_pb2 import Webhook

from ...runtime.database import NOW, Queries, among, insert
from .tables import webhooks

c = webhooks.c
_NEW = insert(webhooks).values(since=NOW, edited_at=NOW)
_SET = _NEW.on_conflict_do_update(
    index_elements=[c.workspace, c.name],
    set_={"body": _NEW.excluded.body, "edited_at": NOW},
    where=c.body != _NEW.excluded.body,
)
_OF_WORKSPACE = select(c.name).where(c.workspace == bindparam("workspace"))
_DELETE = delete(webhooks).where(c.workspace == bindparam("workspace"), among(c.name, "names"))
_ALL = select(webhooks)


async def publish(transaction: Queries, workspace: str, wanted: Sequence[Webhook]) -> None:
    stored = {row["name"] for row in await transaction.rows(_OF_WORKSPACE, workspace=workspace)}
    if removed := stored.difference(webhook.name for webhook in wanted):
        await transaction.run(_DELETE, workspace=workspace, names=list(removed))
    for webhook in wanted:
        await transaction.run(_SET, workspace=workspace, name=webhook.name, body=webhook.SerializeToString())


async def published(queries: Queries) -> list[PublishedWebhook]:
    return [
        PublishedWebhook(
            workspace=row["workspace"],
            webhook=Webhook.FromString(row["body"]),
            since=row["since"],
            edited_at=row["edited_at"],
        )
        for row in await queries.rows(_ALL)
    ]
