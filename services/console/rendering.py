"""The Jinja environment, which escapes every value, and what its templates can call."""

import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from urllib.parse import quote, urlencode
from zoneinfo import ZoneInfo

import phonenumbers
from google.protobuf.duration_pb2 import Duration
from google.protobuf.message import Message
from google.protobuf.timestamp_pb2 import Timestamp
from jinja2 import Environment, FileSystemLoader, StrictUndefined, pass_context
from jinja2.runtime import Context

from ..runtime.ids import new_id
from ..runtime.times import seconds_in
from ..team import agents
from ..team.stages import stage_names
from .badges import badge_of
from .languages import LANGUAGES


def url(*segments: object, **query: object) -> str:
    """A path of the console. Empty parameters are left out."""
    given = urlencode({name: value for name, value in query.items() if value})
    return "/" + "/".join(quote(str(segment), safe="") for segment in segments) + (f"?{given}" if given else "")


def enum_name(message: Message, field: str) -> str:
    """The name of an enum field's value, which is also its key in a catalogue."""
    kind = message.DESCRIPTOR.fields_by_name[field].enum_type
    assert kind is not None
    # A newer service may send a value that this release does not know.
    return str(kind.values_by_number.get(getattr(message, field), kind.values[0]).name)


def _phone(address: str) -> str:
    """A phone number with its country's spacing. Any other address stays as it is."""
    with suppress(phonenumbers.NumberParseException):
        if re.fullmatch(r"\+[0-9]+|55[0-9]{10,11}", address):
            number = phonenumbers.parse(f"+{address.lstrip('+')}")
            return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.INTERNATIONAL)
    return address


@pass_context
def _moment(context: Context, time: Timestamp, style: str = "moment") -> str:
    """In the time zone of the page's `current` version. The `brief` style is the hour today, and else the day."""
    local = time.ToDatetime(ZoneInfo(context["current"].file.time_zone or agents.TIME_ZONE))
    if style == "brief":
        style = "hour" if local.date() == datetime.now(local.tzinfo).date() else "day"
    return local.strftime(context["t"](f"format.{style}"))


@pass_context
def _span(context: Context, span: Duration) -> str:
    seconds = seconds_in(span)
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{context['t'].number(round(seconds, 1))} s"


TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.globals.update(url=url, badge_of=badge_of, new_id=new_id, stage_names=stage_names, languages=LANGUAGES)
TEMPLATES.filters.update(enum=enum_name, moment=_moment, span=_span, phone=_phone)
