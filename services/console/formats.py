"""Times, phone numbers, money and lists of stages, as the console shows them."""

import re
from datetime import date, datetime
from decimal import Decimal

import phonenumbers
from babel.dates import format_date, format_time, format_timedelta
from babel.numbers import format_currency, format_percent
from babel.units import format_unit
from google.protobuf.duration_pb2 import Duration
from google.protobuf.timestamp_pb2 import Timestamp

from repasse.v1.workspace_pb2 import STAGE_KIND_OPEN, Funnel, WorkspaceFile

from ..runtime.times import now_at, seconds_in
from ..team import agents, phones
from ..translation import ENGLISH, PORTUGUESE, language, locale, number

# Without the year, and with it.
_DAYS = {ENGLISH: ("MMM d", "MMM d, y"), PORTUGUESE: ("dd/MM", "dd/MM/y")}
_PHONE = re.compile(r"(\+)?([0-9]{8,15})((?::[0-9]+)?@(?:s\.whatsapp\.net|c\.us))?")


def now_in(workspace: WorkspaceFile) -> datetime:
    return now_at(agents.zone_of(workspace))


def day(when: Timestamp | date, now: datetime) -> str:
    """With the year, unless it is this one."""
    local = when.ToDatetime(now.tzinfo).date() if isinstance(when, Timestamp) else when
    return format_date(local, _DAYS[language()][local.year != now.year], locale())


def day_and_year(when: date) -> str:
    return format_date(when, _DAYS[language()][1], locale())


def moment(time: Timestamp, now: datetime, style: str = "") -> str:
    """The day and the hour. The `brief` style leaves the day out if it is today."""
    local = time.ToDatetime(now.tzinfo)
    hour = format_time(local.time(), "short", locale=locale())
    return hour if style == "brief" and local.date() == now.date() else f"{day(time, now)}, {hour}"


def ago(time: Timestamp, now: datetime) -> str:
    return format_timedelta(time.ToDatetime(now.tzinfo) - now, threshold=1, add_direction=True, locale=locale())


def span(length: Duration) -> str:
    seconds = seconds_in(length)
    if seconds >= 120:
        return format_timedelta(length.ToTimedelta(), threshold=2, locale=locale())
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{number(round(seconds, 1))} s"


def stay(length: Duration) -> str:
    """In whole days, hours or minutes: the largest that fits once it is rounded."""
    minutes = seconds_in(length) / 60
    for unit, size, least in (("day", 1440, 23.5 * 60), ("hour", 60, 59.5), ("minute", 1, 1)):
        if minutes >= least:
            return format_unit(round(minutes / size), f"duration-{unit}", locale=locale())
    return "< " + format_unit(1, "duration-minute", locale=locale())


def stage_names(funnel: Funnel | None) -> list[str]:
    """In the board's order, where the vocabulary's open stages come before the closed ones."""
    funnel = funnel or Funnel()
    cut = max((place for place, stage in enumerate(funnel.stages, 1) if stage.kind <= STAGE_KIND_OPEN), default=0)
    opening = [stage for stage in funnel.vocabulary if stage.kind <= STAGE_KIND_OPEN]
    closing = [stage for stage in funnel.vocabulary if stage.kind > STAGE_KIND_OPEN]
    return [stage.name for stage in (*funnel.stages[:cut], *opening, *funnel.stages[cut:], *closing)]


def percent(share: float) -> str:
    return format_percent(share, locale=locale())


def money(micros: int, workspace: WorkspaceFile) -> str:
    """Millionths of a US dollar, in the workspace's currency. Less than a cent keeps its digits."""
    amount = Decimal(micros) * Decimal(str(workspace.currency.per_dollar or 1)) / 1_000_000
    tiny = 0 < abs(amount) < Decimal("0.01")
    code = workspace.currency.code or "USD"
    return format_currency(round(amount, 6), code, locale=locale(), decimal_quantization=not tiny)


def phone(address: str, workspace: WorkspaceFile) -> str:
    """With no country code if it is of the workspace's country. An address that is no phone number stays as it is."""
    if not (found := _PHONE.fullmatch(address)):
        return address
    plus, digits, whatsapp = found.groups()
    if not phones.is_valid(digits):
        return f"+{digits}" if plus or whatsapp else address
    region = workspace.default_region or ("BR" if language() == PORTUGUESE else "")
    parsed, forms = phonenumbers.parse(f"+{phones.forms_of(digits)[0]}"), phonenumbers.PhoneNumberFormat
    return phonenumbers.format_number(parsed, forms.NATIONAL if phones.is_of(digits, region) else forms.INTERNATIONAL)
