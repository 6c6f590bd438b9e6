"""Campaigns' rows."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Column, Index, LargeBinary, Table, Text, bindparam, or_, select, update

from repasse.v1.campaigns_pb2 import CAMPAIGN_STATE_RUNNING, Campaign, CampaignState

from ...runtime.database import Database, Queries, Row, insert
from ...runtime.database.columns import number_column, text_column
from ...runtime.errors import NotFound
from ..events import storage as events
from ..tables import JOBS, metadata

JOB = "campaign"

campaigns = Table(
    "router_campaigns",
    metadata,
    Column("id", Text, primary_key=True),
    *map(text_column, ("workspace", "name", "request_id", "connection", "stop_reason")),
    number_column("state"),
    Column("body", LargeBinary, nullable=False),
    Index("router_campaigns_name", "workspace", "name", unique=True),
)

c = campaigns.c
_OWN = select(campaigns).where(c.workspace == bindparam("workspace"))
_ADD = insert(campaigns).on_conflict_do_nothing().returning(c.id)
_FIND = _OWN.where(or_(c.id == bindparam("wanted"), c.name == bindparam("wanted"))).order_by(c.id)
_PAGE = _OWN.where(c.id < bindparam("before")).order_by(c.id.desc()).limit(bindparam("limit"))
_OF_CONNECTION = _OWN.where(c.connection == bindparam("of_connection")).with_only_columns(c.id)
_RUNNING = c.id == bindparam("campaign"), c.state == CAMPAIGN_STATE_RUNNING
_IS_RUNNING = select(c.id).where(*_RUNNING)
_END = update(campaigns).where(*_RUNNING).returning(c.workspace)


class Stored(NamedTuple):
    campaign: Campaign
    """Its `connection` is the id that no renaming changes."""
    request_id: str


async def add(transaction: Queries, workspace: str, campaign: Campaign, request_id: str) -> bool:
    """False if its name is taken."""
    columns = {name: getattr(campaign, name) for name in ("id", "name", "connection", "state")}
    body = campaign.SerializeToString()
    return bool(await transaction.row(_ADD, workspace=workspace, request_id=request_id, body=body, **columns))


async def find(queries: Queries, workspace: str, id_or_name: str) -> Stored | None:
    row = await queries.row(_FIND, workspace=workspace, wanted=id_or_name)
    return None if row is None else Stored(_campaign(row), row["request_id"])


async def named(queries: Queries, workspace: str, id_or_name: str) -> Campaign:
    if (found := await find(queries, workspace, id_or_name)) is None:
        raise NotFound(f"no campaign has the id or the name {id_or_name[:100]!r}", reason="CAMPAIGN_NOT_FOUND")
    return found.campaign


async def page(queries: Queries, workspace: str, before: str, limit: int) -> Sequence[Campaign]:
    return [_campaign(row) for row in await queries.rows(_PAGE, workspace=workspace, before=before, limit=limit)]


async def ids_on(queries: Queries, workspace: str, connection: str) -> list[str]:
    return [row[0] for row in await queries.rows(_OF_CONNECTION, workspace=workspace, of_connection=connection)]


async def is_running(queries: Queries, id_: str) -> bool:
    return await queries.row(_IS_RUNNING, campaign=id_) is not None


async def end(database: Database, id_: str, state: CampaignState.ValueType, reason: str = "") -> None:
    """Unless it has ended already."""
    async with database.transaction() as transaction:
        if row := await transaction.row(_END, campaign=id_, state=state, stop_reason=reason):
            how = CampaignState.Name(state).removeprefix("CAMPAIGN_STATE_").lower()
            events.add(
                transaction, row[0], "campaign.ended", campaign_id=id_, state=how, by_itself=str(bool(reason)).lower()
            )
            await JOBS.cancel(transaction, job_id(id_))


def job_id(campaign_id: str) -> str:
    return f"job_{campaign_id}"


def _campaign(row: Row) -> Campaign:
    campaign = Campaign.FromString(row["body"])
    campaign.state, campaign.stop_reason = row["state"], row["stop_reason"]
    return campaign
