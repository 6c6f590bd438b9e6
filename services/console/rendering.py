"""The Jinja environment, which escapes every value, and what its templates can call."""

import re
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from urllib.parse import quote, urlencode
from zoneinfo import ZoneInfo

import phonenumbers
from babel.dates import format_skeleton
from google.protobuf.duration_pb2 import Duration
from google.protobuf.timestamp_pb2 import Timestamp
from jinja2 import Environment, FileSystemLoader, StrictUndefined, pass_context
from jinja2.runtime import Context
from markupsafe import Markup, escape

from ..runtime.ids import new_id
from ..runtime.times import seconds_in
from ..team import agents
from ..team.stages import stage_names
from ..translation import LANGUAGES, N_, locale, number, translated, translated_plural
from .badges import badge_of
from .editor import wording
from .enums import enum_label, enum_name


def url(*segments: object, **query: object) -> str:
    """A path of the console. Empty parameters are left out."""
    given = urlencode({name: value for name, value in query.items() if value})
    return "/" + "/".join(quote(str(segment), safe="") for segment in segments) + (f"?{given}" if given else "")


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
    return format_skeleton({"hour": "Hm", "day": "MMMd", "moment": "yMd"}[style], local, locale=locale())


def _span(span: Duration) -> str:
    seconds = seconds_in(span)
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{number(round(seconds, 1))} s"


_DONE = {
    "saved": N_("Saved in the draft"),
    "removed": N_("Removed from the draft"),
    "discarded": N_("The draft's changes were discarded"),
    "published": N_("The version is published"),
    "rolled_back": N_("The earlier version is live again"),
    "moved": N_("Deal moved"),
    "secret_set": N_("Secret saved"),
    "secret_deleted": N_("Secret deleted"),
}


def _ngettext(singular: str, plural: str, count: int, /, **values: object) -> Markup:
    return escape(translated_plural(singular, plural, count)) % {"num": number(count), **values}


def _pgettext(context: str | None, text: str, /, **values: object) -> Markup:
    """Jinja's own would trust a catalogue's quotes and brackets."""
    return escape(translated(text, context)) % values


TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    extensions=["jinja2.ext.i18n"],
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.globals.update(url=url, badge_of=badge_of, new_id=new_id, stage_names=stage_names, languages=LANGUAGES)
TEMPLATES.globals.update(gettext=partial(_pgettext, None), pgettext=_pgettext, ngettext=_ngettext)
TEMPLATES.globals.update(done=_DONE, wording=wording.label, hint=wording.hint)
TEMPLATES.filters.update(label=enum_label, number=number, enum=enum_name, moment=_moment, span=_span, phone=_phone)
