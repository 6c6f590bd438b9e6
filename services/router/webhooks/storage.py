"""How far each webhook has got, and the job that takes it further."""

from collections.abc import Collection
from dataclasses import fields

from sqlalchemy import BigInteger, Column, Table, Text, bindparam, delete, func, select, update

from repasse.internal.v1.config_pb2 import PublishedWebhook

from ...runtime.database import NOW, Queries, among, insert
from ...runtime.database.columns import flag_column, number_column, text_column
from ...runtime.times import SECOND
from ..tables import JOBS, metadata
from .rules import WebhookState, id_of

# How far each webhook has got. A name that is removed and published again has another id.
webhooks = Table(
    "router_webhooks",
    metadata,
    Column("id", Text, primary_key=True),
    *map(number_column, ("since", "edited_at", "revision", "router_position", "crm_position")),
    *map(number_column, ("failures", "failing_since", "retry_at", "succeeded_at")),
    text_column("failure"),
    flag_column("disabled"),
)


JOB = "webhook"
_GRACE = 60 * SECOND
"""Longer than any replica's list of webhooks can be out of date as it arrives."""

c = webhooks.c
_NAMES = [field.name for field in fields(WebhookState) if field.name in c]
_SAVED = _NAMES[_NAMES.index("edited_at") :]
_GET = select(*c[*_NAMES], NOW).where(among(c.id, "ids"))
_ADD = insert(webhooks).on_conflict_do_nothing()
_SAVE = update(webhooks).where(c.id == bindparam("own_id"), c.revision == bindparam("as_read")).returning(c.id)
_OLD = select(c.id).where(c.since < NOW - bindparam("grace", type_=BigInteger))
_DELETE = delete(webhooks).where(among(c.id, "ids"))
_COUNT = select(func.count().filter(c.failure != "", ~c.disabled), func.count().filter(c.disabled)).where(
    among(c.id, "ids")
)


async def states(queries: Queries, wanted: Collection[PublishedWebhook]) -> list[WebhookState]:
    """In the order asked. A new webhook starts at its publication, and one that was edited is tried afresh."""
    ids = [id_of(each) for each in wanted]
    while True:
        found, settled = {row["id"]: WebhookState(*row) for row in await queries.rows(_GET, ids=ids)}, True
        for id_, published in zip(ids, wanted, strict=True):
            if id_ not in found:
                start = dict.fromkeys(("since", "router_position", "crm_position"), published.since)
                await queries.run(_ADD, id=id_, edited_at=published.edited_at, **start)
                settled = False
            elif (own := found[id_]).edited_at < published.edited_at:
                own.edited_at = published.edited_at
                own.switch_on()
                settled &= await save(queries, own)
        if settled:
            return [found[id_] for id_ in ids]


async def save(queries: Queries, own: WebhookState) -> bool:
    """False, with nothing stored, if someone has saved it since it was read."""
    own.revision += 1
    values = {name: getattr(own, name) for name in _SAVED}
    return await queries.row(_SAVE, own_id=own.id, as_read=own.revision - 1, **values) is not None


async def keep_only(queries: Queries, ids: Collection[str]) -> None:
    if removed := [id_ for (id_,) in await queries.rows(_OLD, grace=_GRACE) if id_ not in ids]:
        await queries.run(_DELETE, ids=removed)


async def add_job(queries: Queries, published: PublishedWebhook) -> None:
    """A job has its webhook's id, so a webhook never has two."""
    await JOBS.add(queries, id_of(published), published.workspace, JOB, subject=id_of(published))


async def count_troubled(queries: Queries, ids: Collection[str]) -> tuple[int, int]:
    """How many are being retried, and how many are switched off."""
    failing, disabled = await queries.one(_COUNT, ids=list(ids))
    return failing, disabled
