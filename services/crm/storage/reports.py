"""A funnel's report. The database adds it up, so what comes back does not grow with the number of deals."""

from collections.abc import Iterator, Mapping, Sequence

from sqlalchemy import BigInteger, ClauseElement, ColumnElement, Float, and_, bindparam, case, cast, func, select

from repasse.v1 import sales_pb2 as pb
from repasse.v1.crm_pb2 import MessageSource
from repasse.v1.workspace_pb2 import STAGE_KIND_LOST, STAGE_KIND_OPEN, STAGE_KIND_WON

from ...runtime.database import NOW, Queries, Row
from ...runtime.times import SECOND, duration, timestamp
from ..rules.funnels import KnownFunnel
from ..rules.names import key_of
from ..rules.reports import period_of, renamed_to
from .tables import contacts, deals, moves, stages

_MAX_SOURCES = 1_000

_start, _end = bindparam("start", type_=BigInteger), bindparam("end", type_=BigInteger)
_NOW = select(NOW)
_SUCCESSORS = select(*stages.c["funnel", "key", "successor_funnel", "successor"]).where(
    stages.c.workspace == bindparam("workspace"),
    stages.c.successor.is_not(None),
    stages.c.version < bindparam("version"),
)
_in_period = moves.alias("in_period")
_moved_in_period = select(_in_period.c.deal_id).where(
    _in_period.c.workspace == bindparam("workspace"), _in_period.c.move_time >= _start, _in_period.c.move_time < _end
)
# Going by the period's deals, an old period reads none of the moves that other deals have made since.
_since = and_(moves.c.deal_id.in_(_moved_in_period), moves.c.move_time >= _start, ~moves.c.uncounted)
_NAMES = select(moves.c.funnel, moves.c.stage).where(_since).distinct()

_by_source = select(contacts.c.source, func.count()).join_from(deals, contacts).group_by(contacts.c.source)
_in_funnel = and_(deals.c.workspace == bindparam("workspace"), deals.c.funnel == bindparam("funnel"))
_OPENED = _by_source.where(_in_funnel, deals.c.create_time >= _start, deals.c.create_time < _end, ~deals.c.imported)
_closed_in = and_(_in_funnel, deals.c.close_time >= _start, deals.c.close_time < _end)
_WON = _by_source.add_columns(cast(func.sum(deals.c.value_cents), BigInteger)).where(
    _closed_in, deals.c.kind == STAGE_KIND_WON
)
_LOST = select(func.count()).where(_closed_in, deals.c.kind == STAGE_KIND_LOST)


async def report(
    queries: Queries, funnel: KnownFunnel, request: pb.GetFunnelReportRequest, version: int, time_zone: str
) -> pb.GetFunnelReportResponse:
    start, end = period_of(request, time_zone, (await queries.one(_NOW))[0])
    period = {"workspace": funnel.workspace, "start": start, "end": end}
    opened = await queries.rows(_OPENED, **period, funnel=funnel.key)
    won = await queries.rows(_WON, **period, funnel=funnel.key)
    return pb.GetFunnelReportResponse(
        funnel=funnel.name,
        stages=await _stages(queries, funnel, version, period),
        sources=_sources(opened, won),
        opened=sum(row[1] for row in opened),
        won=sum(row[1] for row in won),
        revenue_cents=sum(row[2] for row in won),
        lost=(await queries.one(_LOST, **period, funnel=funnel.key))[0],
        start_time=timestamp(start),
        end_time=timestamp(end),
    )


async def _stages(
    queries: Queries, funnel: KnownFunnel, version: int, period: Mapping[str, object]
) -> list[pb.StageReport]:
    """A move holds the names of its day, so each pair of names is first given the rank of today's stage."""
    renames = await queries.rows(_SUCCESSORS, workspace=funnel.workspace, version=version)
    successors = {(row[0], row[1]): (row[2], row[3]) for row in renames}
    named = {
        (row["funnel"], row["stage"]): renamed_to((key_of(row["funnel"]), key_of(row["stage"])), successors)
        for row in await queries.rows(_NAMES, **period)
    }
    entered = set(named.values())
    listed = [*funnel.stages, *(stage for stage in funnel.retired if (funnel.key, stage.key) in entered)]
    places = {(funnel.key, stage.key): rank for rank, stage in enumerate(listed)}
    reports = [pb.StageReport(stage=stage.name, kind=stage.kind) for stage in listed]
    if ranks := {names: places[place] for names, place in named.items() if place in places}:
        for rank, arrivals, advanced, stay in await queries.rows(_totals(ranks, reports), **period):
            reports[rank].arrivals, reports[rank].conversion = arrivals, advanced / arrivals
            if stay is not None:
                reports[rank].time_in_stage.CopyFrom(duration(stay / SECOND))
    return reports


def _totals(ranks: Mapping[tuple[str, str], int], listed: Sequence[pb.StageReport]) -> ClauseElement:
    """For each rank: the deals that entered it in the period, those that have got further, and their mean stay."""

    def rank_if(*kinds: int) -> ColumnElement[int]:
        whens = [
            (and_(moves.c.stage == stage, moves.c.funnel == funnel), rank)
            for (funnel, stage), rank in ranks.items()
            if listed[rank].kind in kinds
        ]
        return case(*whens, else_=-1) if whens else cast(-1, BigInteger)

    backwards = {"partition_by": moves.c.deal_id, "order_by": moves.c.move_time.desc(), "rows": (None, 0)}
    steps = (
        select(
            moves.c.deal_id,
            moves.c.move_time,
            rank_if(STAGE_KIND_OPEN, STAGE_KIND_WON, STAGE_KIND_LOST).label("place"),
            func.lag(moves.c.move_time).over(**backwards).label("left_time"),  # type: ignore[arg-type]
            func.max(rank_if(STAGE_KIND_OPEN)).over(**backwards).label("furthest"),  # type: ignore[arg-type]
            func.first_value(rank_if(STAGE_KIND_WON)).over(**backwards).label("won_in"),  # type: ignore[arg-type]
        )
        .where(_since)
        .subquery()
    )
    advanced = (steps.c.furthest > steps.c.place) | ((steps.c.won_in >= 0) & (steps.c.won_in != steps.c.place))
    visits = (
        select(
            steps.c.place,
            func.max(case((advanced, 1), else_=0)).label("advanced"),
            func.sum(cast(steps.c.left_time - steps.c.move_time, Float)).label("stay"),
        )
        .where(steps.c.place >= 0, steps.c.move_time < _end)
        .group_by(steps.c.deal_id, steps.c.place)
        .subquery()
    )
    return select(visits.c.place, func.count(), func.sum(visits.c.advanced), func.avg(visits.c.stay)).group_by(
        visits.c.place
    )


def _sources(opened: Sequence[Row], won: Sequence[Row]) -> Iterator[pb.SourceReport]:
    """An ad is one source, whatever its headline or address was for each contact."""
    found: dict[tuple[str, str], pb.SourceReport] = {}

    def line_of(stored: bytes | None) -> pb.SourceReport:
        source = MessageSource.FromString(stored or b"")
        line = found.setdefault(
            (source.kind, source.id or source.title), pb.SourceReport(kind=source.kind, id=source.id)
        )
        line.title = max(line.title, source.title)
        return line

    for stored, count in opened:
        line_of(stored).opened += count
    for stored, count, revenue in won:
        (line := line_of(stored)).won += count
        line.revenue_cents += revenue
    yield from sorted(found.values(), key=lambda line: (-line.won, -line.opened, line.kind, line.id, line.title))[
        :_MAX_SOURCES
    ]
