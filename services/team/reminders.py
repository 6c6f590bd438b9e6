"""Reminders, which are the dated follow-ups that someone set: how one replaces or cancels another."""

import copy
import hashlib
from collections.abc import Iterable, Sequence

from repasse.v1.router_pb2 import ScheduledFollowUp

from .folding import fold

KEY_CHARS = 64
_JOINED_CHARS = 10_000


def is_reminder(follow_up: ScheduledFollowUp) -> bool:
    """The others answer a hand-back, or tell how an approval ended."""
    return bool(follow_up.instruction or follow_up.template) and not follow_up.approval_id


def key_of(reminder: ScheduledFollowUp) -> str:
    """One that was given none has one to be cancelled by. An agent's has it before it has an id."""
    known_by = str(reminder.due_time.seconds) if reminder.agent else reminder.id
    return reminder.key or f"r{hashlib.blake2b(known_by.encode(), digest_size=3).hexdigest()}"


def with_key(key: str, follow_ups: Iterable[ScheduledFollowUp]) -> list[ScheduledFollowUp]:
    return [one for one in follow_ups if is_reminder(one) and fold(key_of(one)) == fold(key)]


def after(change: ScheduledFollowUp, waiting: Sequence[ScheduledFollowUp]) -> list[ScheduledFollowUp]:
    """A change with no time only cancels its key."""
    same = with_key(key_of(change), waiting)
    others = [one for one in waiting if one not in same]
    if not change.HasField("due_time"):
        return others
    if same and not change.key:
        # A time that is set again may mean the same thing or a second one, so one message is written from both.
        earlier, later, change = same[0].instruction, change.instruction, copy.deepcopy(change)
        joined = earlier if earlier.endswith(later) else "\nAdded later: ".join(filter(None, (earlier, later)))
        change.instruction, change.template = joined[-_JOINED_CHARS:], change.template or same[0].template
    return [*others, change]


def subject_of(reminder: ScheduledFollowUp) -> str:
    return reminder.instruction or f"[template] {reminder.template}"
