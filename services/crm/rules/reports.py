"""What a funnel's report counts as one stage, over which period, and at what cost."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from google.protobuf.timestamp_pb2 import Timestamp

from repasse.v1.sales_pb2 import GetFunnelReportRequest, GetFunnelReportResponse
from repasse.v1.usage_pb2 import UsageRow
from repasse.v1.workspace_pb2 import WorkspaceFile

from ...runtime.errors import InvalidArgument
from ...team import agents
from .names import key_of

Place = tuple[str, str]
"""The keys of a funnel and of a stage in it."""


_LATEST = datetime(9999, 12, 1, tzinfo=UTC).timestamp()


def period_of(request: GetFunnelReportRequest, time_zone: str, now: int) -> tuple[int, int]:
    end = _microseconds("end_time", request.end_time) if request.HasField("end_time") else now + 1
    if request.HasField("start_time"):
        start = _microseconds("start_time", request.start_time)
        end = end if request.HasField("end_time") else max(end, start)
    else:
        local = datetime.fromtimestamp(min(max(end - 1, 0) // 10**6, _LATEST), ZoneInfo(time_zone or agents.TIME_ZONE))
        start = int(local.replace(day=1, hour=0, minute=0, second=0).timestamp()) * 10**6
    if end < start:
        raise InvalidArgument.at("end_time", "is before the start of the period")
    return start, end


def renamed_to(place: Place, successors: Mapping[Place, Place]) -> Place:
    """Follows a stage through each of its renames."""
    for _ in successors:
        place = successors.get(place, place)
    return place


def add_cost(report: GetFunnelReportResponse, rows: Iterable[UsageRow], file: WorkspaceFile) -> None:
    """What no team spent, such as a transcription, counts for every funnel."""
    own = {root.name for root in file.agents if key_of(root.funnel) == key_of(report.funnel)}
    others = tuple(f"{root.name}/" for root in file.agents if root.name not in own)
    rows = [row for row in rows if not (row.sandbox or f"{row.agent}/".startswith(others))]
    report.cost_micros = sum(row.cost_micros for row in rows)
    report.unpriced_calls = sum(row.unpriced_calls for row in rows)
    if report.won:
        report.cost_per_win_micros = round(report.cost_micros / report.won)


def _microseconds(field: str, moment: Timestamp) -> int:
    try:
        return moment.ToMicroseconds()
    except ValueError:
        raise InvalidArgument.at(field, "must be in the years 1 to 9999") from None
