"""Whom a campaign reaches, how fast, and when it must stop."""

import hashlib
import re
from collections.abc import Sequence
from typing import NamedTuple
from zoneinfo import ZoneInfo

from repasse.v1.campaigns_pb2 import Audience, Campaign
from repasse.v1.crm_pb2 import Contact, Deal
from repasse.v1.workspace_pb2 import Connection, WhatsAppTemplate

from ...runtime.times import SECOND
from ...team.folding import fold
from ...team.message_templates import TemplateUnusable, filled_in
from ...team.phones import looks_like_a_number
from ...team.stages import matches
from ..conversations.state import State
from ..follow_ups.rules import defer
from ..replies.channel_formats import DEFAULT_CHANNEL

DAY = 86_400 * SECOND
JUDGED_MESSAGES = 100
EVOLUTION_PER_DAY = 50
EVOLUTION_GAP = 60 * SECOND
_TOO_MANY_FAILURES = 20
_METAS_OWN_CAP = "131049"
"""Meta holds marketing back from someone who gets much of it, which says nothing of the campaign."""
_IN_THE_OUTBOX = 48
"""Enough to keep a number busy between two looks, and few enough that each was judged a moment ago."""


class Target(NamedTuple):
    """The way by which a campaign goes."""

    connection: Connection
    connection_id: str
    agent_id: str


class Letter(NamedTuple):
    address: str
    template: WhatsAppTemplate
    conversation_id: str
    """Empty if one must be started."""


class Sent(NamedTuple):
    """The messages of the last 24 hours."""

    total: int = 0
    first_at: int = 0
    last_at: int = 0


def fits(contact: Contact, audience: Audience) -> bool:
    if not set(map(fold, audience.tags)) <= set(map(fold, contact.tags)):
        return False
    if (deal := _deal_of(contact, audience)) is None:
        return not audience.funnel
    moved = deal.move_time.ToMicroseconds()
    return (
        any(matches(pattern, deal.stage) for pattern in audience.stages or ["*"])
        and moved >= audience.moved_after.ToMicroseconds()
        and (not audience.HasField("moved_before") or moved < audience.moved_before.ToMicroseconds())
    )


def _deal_of(contact: Contact, audience: Audience) -> Deal | None:
    """A contact's first deal in a funnel is the open one, or else the latest."""
    return next((deal for deal in contact.deals if fold(deal.funnel) == fold(audience.funnel)), None)


def letter_to(contact: Contact, states: Sequence[State], campaign: Campaign, target: Target) -> Letter | str:
    """What the contact gets, or why they get nothing. `states` are their conversations."""
    if contact.opted_out:
        return "the contact has opted out"
    place = target.connection_id, target.agent_id, DEFAULT_CHANNEL
    there = (one for one in states if (one.connection, one.agent_id, one.channel) == place and not one.continued_in)
    if latest := max((one for one in there if one.address), key=lambda one: one.last_message_at, default=None):
        address = latest.address
    elif target.connection.HasField("chatwoot"):
        return "the contact has no WhatsApp conversation in Chatwoot"
    elif not (address := next(filter(looks_like_a_number, contact.addresses), "")):
        return "the contact has no phone number"
    fields = {**contact.fields, **(_deal_of(contact, campaign.audience) or Deal()).fields}
    try:
        return Letter(address, filled_in(campaign.template, contact.name, fields), latest.id if latest else "")
    except TemplateUnusable as why:
        return str(why)


def etag_of(campaign: Campaign, start: int, contact_ids: Sequence[str]) -> str:
    """`start` is as it was asked for, since "now" is another time at each call."""
    parts = campaign.audience, campaign.template, campaign.allowed_hours
    written = [part.SerializeToString(deterministic=True) for part in parts]
    whole = written, campaign.connection, campaign.per_day, start, sorted(contact_ids)
    return hashlib.sha256(repr(whole).encode()).hexdigest()[:32]


def is_with_staff(states: Sequence[State]) -> bool:
    return any(state.paused or state.queued_at for state in states if not state.continued_in)


def room_at(now: int, campaign: Campaign, target: Target, zone: str, in_the_outbox: int, sent: Sent) -> tuple[int, int]:
    """When more may go to the outbox, and how many may now."""
    opens, room = max(now, campaign.start_time.ToMicroseconds()), _IN_THE_OUTBOX - in_the_outbox
    if target.connection.HasField("evolution"):
        opens, room = max(opens, sent.last_at + EVOLUTION_GAP), 1 - in_the_outbox
    if campaign.per_day:
        room = min(room, campaign.per_day - sent.total)
        opens = max(opens, sent.first_at + DAY) if sent.total >= campaign.per_day else opens
    if campaign.HasField("allowed_hours"):
        opens = defer(opens, campaign.allowed_hours, ZoneInfo(zone))
    return opens, max(room, 0) if opens <= now else 0


def why_to_stop(failures: Sequence[str]) -> str:
    """From those among the latest messages, newest first. Empty if it may go on."""
    if len(telling := [one for one in failures if _METAS_OWN_CAP not in one]) < _TOO_MANY_FAILURES:
        return ""
    # A channel's words may hold a contact's number, and these outlast an erasure.
    words = re.sub(r"[0-9]{7,}", "…", telling[0])
    return f"{len(telling)} of the last {JUDGED_MESSAGES} messages failed, the latest with: {words}"
