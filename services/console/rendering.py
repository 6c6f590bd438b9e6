"""The Jinja environment, which escapes every value, and what its templates can call."""

from datetime import date
from functools import partial
from pathlib import Path
from urllib.parse import quote, urlencode

from google.protobuf.timestamp_pb2 import Timestamp
from jinja2 import Environment, FileSystemLoader, StrictUndefined, pass_context
from jinja2.runtime import Context
from markupsafe import Markup, escape

from ..runtime.ids import new_id
from ..team.causes import worded
from ..team.outcomes import CANCELLED
from ..team.reminders import is_reminder
from ..translation import LANGUAGES, number, translated, translated_plural
from . import formats, messages, trails
from .badges import badge_of
from .editor import wording
from .enums import enum_label, enum_name


def url(*segments: object, **query: object) -> str:
    """A path of the console. Empty parameters are left out."""
    given = urlencode({name: value for name, value in query.items() if value})
    return "/" + "/".join(quote(str(segment), safe="") for segment in segments) + (f"?{given}" if given else "")


@pass_context
def _moment(page: Context, time: Timestamp, style: str = "") -> str:
    return formats.moment(time, formats.now_in(page["context"].outline), style)


@pass_context
def _day(page: Context, when: Timestamp | date) -> str:
    return formats.day(when, formats.now_in(page["context"].outline))


@pass_context
def _ago(page: Context, time: Timestamp) -> str:
    return formats.ago(time, formats.now_in(page["context"].outline))


@pass_context
def _phone(page: Context, address: str) -> str:
    return formats.phone(address, page["context"].outline)


@pass_context
def _money(page: Context, micros: int) -> str:
    return formats.money(micros, page["context"].outline)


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
TEMPLATES.globals.update(url=url, badge_of=badge_of, new_id=new_id, languages=LANGUAGES)
TEMPLATES.globals.update(stage_names=formats.stage_names)
TEMPLATES.globals.update(gettext=partial(_pgettext, None), pgettext=_pgettext, ngettext=_ngettext)
TEMPLATES.globals.update(wording=wording.label, hint=wording.hint)
TEMPLATES.filters.update(enum=enum_name, label=enum_label, number=number, percent=formats.percent, span=formats.span)
TEMPLATES.filters.update(worded=worded, faults=trails.faults_of, why_failed=trails.why_failed)
TEMPLATES.tests.update(reminder=is_reminder, cancelled=CANCELLED.__eq__)
TEMPLATES.filters.update(moment=_moment, day=_day, ago=_ago, phone=_phone, money=_money)
TEMPLATES.filters.update(
    kind=messages.kind,
    untagged=messages.untagged,
    notice=messages.notice,
    note=messages.note,
    failure=messages.failure,
    arguments=messages.arguments,
)
