"""Stores fields' values by ids that no renaming changes. A call reads and writes them by its own version's keys."""

import json
from collections.abc import Mapping, MutableMapping
from contextvars import ContextVar

from repasse.v1.config_pb2 import Version

from ...team.names import FieldKeys

_AS_STORED = FieldKeys(Version())
KEYS = ContextVar("field_keys", default=_AS_STORED)
"""`Funnels` sets it, as the call follows a version."""


def stored_fields(fields: Mapping[str, str]) -> str:
    return json.dumps(KEYS.get().stored(fields), ensure_ascii=False, sort_keys=True)


def fields_in(stored: str) -> dict[str, str]:
    return KEYS.get().shown(json.loads(stored))


def use_latest_keys(fields: MutableMapping[str, str]) -> None:
    """A backend may still write a field's former key, beside the latest one that it read."""
    latest = KEYS.get().latest
    for key in [key for key in fields if latest(key) != key]:
        fields[latest(key)] = fields.pop(key)
