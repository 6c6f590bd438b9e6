"""The types of event, and the secrets with which webhooks sign them."""

import base64

from .templates import keys_in

TYPES = (
    "contact.created",
    "contact.updated",
    "contact.opted_out",
    "contact.merged",
    "contact.erased",
    "deal.moved",
    "message.received",
    "message.recorded",
    "message.updated",
    "turn.ended",
    "conversation.needs_person",
    "conversation.updated",
    "reply.held",
    "approval.updated",
    "tool.unavailable",
    "model.refused",
    "delivery.updated",
    "delivery.failed",
    "campaign.ended",
    "limit.near",
    "limit.reached",
)
MAX_WEBHOOKS = 20
SECRET_PREFIX = "secret."
_KEY_PREFIX = "whsec_"
_MIN_BYTES, _MAX_BYTES = 16, 64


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
