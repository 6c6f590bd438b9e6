"""The period of a report: whole days in the workspace's time zone."""

from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from google.protobuf.timestamp_pb2 import Timestamp

from ...translation import N_, _
from .. import formats
from ..endpoints import RequestContext

MAX_DAYS = 366
PRESETS = {"7": N_("7 days"), "30": N_("30 days"), "month": N_("This month"), "last-month": N_("Last month")}
_DAY = timedelta(days=1)
_YEARS = range(2000, 3000)


class Period(NamedTuple):
    first: date
    last: date
    preset: str = ""
    fault: str = ""
    """Why this is not the period that was asked for."""

    @property
    def days(self) -> list[date]:
        return [self.first + offset * _DAY for offset in range((self.last - self.first).days + 1)]

    @property
    def query(self) -> dict[str, object]:
        return {"period": self.preset} if self.preset else {"from": self.first, "to": self.last}

    def times(self, context: RequestContext) -> tuple[Timestamp, Timestamp]:
        """Its start, and the end that is not part of it."""
        zone = formats.now_in(context.outline).tzinfo
        start, end = (datetime.combine(day, time(), zone) for day in (self.first, self.last + _DAY))
        return Timestamp(seconds=int(start.timestamp())), Timestamp(seconds=int(end.timestamp()))


def period_of(preset: str, first: str, last: str, today: date) -> Period:
    if not (first or last):
        return _preset(preset, today)
    try:
        ends = [date.fromisoformat(day) if day else today for day in (first, last)]
        period = Period(min(ends), max(ends))
    except ValueError:
        period = Period(date.min, date.max)
    if period.first.year in _YEARS and period.last.year in _YEARS and (period.last - period.first).days < MAX_DAYS:
        return period
    fault = _("Choose two dates at most a year apart. These are the last 30 days.")
    return _preset("30", today)._replace(fault=fault)


def asked_period(context: RequestContext) -> Period:
    return period_of(
        context.text("period"), context.text("from"), context.text("to"), formats.now_in(context.outline).date()
    )


def _preset(name: str, today: date) -> Period:
    month = today.replace(day=1)
    match name:
        case "7":
            return Period(today - 6 * _DAY, today, name)
        case "month":
            return Period(month, today, name)
        case "last-month":
            return Period((month - _DAY).replace(day=1), month - _DAY, name)
    return Period(today - 29 * _DAY, today, "30")
