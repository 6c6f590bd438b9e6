"""The types of event, what a webhook's `body` can say of them, and the secrets with which webhooks sign them."""

import base64
from collections.abc import Iterable

from .templates import keys_in

_DATA = {
    "contact.created": "",
    "contact.updated": "changed",
    "contact.opted_out": "",
    "contact.merged": "merged_id",
    "contact.erased": "merged_ids",
    "deal.moved": "deal_id funnel from_stage stage actor turn_id undo",
    "message.received": "message_id",
    "message.recorded": "message_id",
    "message.updated": "message_id",
    "turn.ended": "turn_id status replies agent",
    "conversation.needs_person": "reason assignee",
    "conversation.overdue": "reason assignee minutes",
    "conversation.updated": "changed pause_reason assignee waiting_reason continued_in",
    "reply.held": "turn_id agent",
    "approval.updated": "approval_id tool state",
    "flag.updated": "flag_id state",
    "tool.unavailable": "turn_id detail",
    "model.refused": "turn_id model reason",
    "delivery.updated": "message_id delivery_id state",
    "delivery.failed": "message_id",
    "campaign.ended": "campaign_id state by_itself",
    "limit.near": "month cap_micros cost_micros",
    "limit.reached": "month cap_micros cost_micros",
}
TYPES = tuple(_DATA)
_CONTACT_KEYS = ("contact.name", "contact.address")
LINK_KEY = "link"
_OF_ANY_EVENT = ("id", "type", "timestamp", "workspace", "contact_id", "conversation_id", *_CONTACT_KEYS, LINK_KEY)
MAX_WEBHOOKS = 20
SECRET_PREFIX = "secret."
_KEY_PREFIX = "whsec_"
_MIN_BYTES, _MAX_BYTES = 16, 64


def body_keys(types: Iterable[str]) -> list[str]:
    return [*_OF_ANY_EVENT, *dict.fromkeys(f"data.{key}" for type_ in types for key in _DATA.get(type_, "").split())]


def names_the_contact(body: str) -> bool:
    return any(key in _CONTACT_KEYS for key in keys_in(body))


def secrets_in(template: str) -> list[str]:
    return [key.removeprefix(SECRET_PREFIX) for key in keys_in(template) if key.startswith(SECRET_PREFIX)]


def signing_keys(secret: str) -> list[bytes]:
    """Several, apart by spaces, let a secret be changed with no post refused. A ValueError quotes none of it."""
    try:
        return [_key_in(word) for word in secret.split() or [""]]
    except ValueError as fault:
        raise ValueError(f"{fault}; make one with `echo whsec_$(openssl rand -base64 32)`") from None


def _key_in(word: str) -> bytes:
    if not word.startswith(_KEY_PREFIX):
        raise ValueError(f"does not start with {_KEY_PREFIX}")
    try:
        key = base64.b64decode(word.removeprefix(_KEY_PREFIX), validate=True)
    except ValueError:
        raise ValueError(f"is not padded, standard base64 after {_KEY_PREFIX}") from None
    if not _MIN_BYTES <= len(key) <= _MAX_BYTES:
        raise ValueError(f"holds {len(key)} bytes, and needs {_MIN_BYTES} to {_MAX_BYTES}")
    return key
