"""Limits on a file's size, and checks that hold for every value of a type."""

import hashlib
from collections.abc import Iterator
from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message
from google.protobuf.unknown_fields import UnknownFieldSet

from repasse.v1.config_pb2 import Finding
from repasse.v1.workspace_pb2 import Agent, Document, SharedFile, WorkspaceFile

from ....runtime.fields import is_map
from ....team import limits
from ....translation import _, number
from .checks import Checks, each

MAX_BYTES = 4_000_000
MAX_VALUES = 20_000
MAX_AGENTS = 500
MAX_STAGES = 500
MAX_ITEMS = 500
# A draft may be too deep to publish, but must stay within what protobuf can decode.
_MAX_DRAFT_LEVELS = 32

_PROMPT, _JSON, _SENTENCES = 100_000, 100_000, 4_000
MAX_CHARS = {
    "instruction": _PROMPT,
    "user_message_template": _PROMPT,
    "body": _PROMPT,
    "say": _PROMPT,
    "variables": _PROMPT,
    "input_schema": _JSON,
    "output_schema": _JSON,
    "parameters": _JSON,
    "arguments": _JSON,
    "when": _JSON,
    "rules": _SENTENCES,
    "holding_reply": _SENTENCES,
    "description": _SENTENCES,
    "failure_reply": _SENTENCES,
    "headers": _SENTENCES,
    "url": _SENTENCES,
    "api_url": _SENTENCES,
    "access_token": _SENTENCES,
    "text": 1_024,
    "role": 500,
    "intents": 500,
    "path": 500,
    "icon": 16,
}
"""By the field's name. Any other text is a name."""


def oversize(file: WorkspaceFile) -> list[Finding]:
    """Why a file is too large to check at all, or to keep as a draft."""
    if crowded := _crowded_field(file):
        return _too_many(crowded, f"{MAX_ITEMS} items")
    counts = dict.fromkeys(("values", "agents", "content"), 0)
    for path, field, value in _values(file, ""):
        counts["values"] += 1
        counts["agents"] += isinstance(value, Agent)
        counts["content"] += len(value) if isinstance(value, bytes) else 0
        if counts["values"] > MAX_VALUES:
            return _too_many("", f"{MAX_VALUES:,} values")
        if counts["agents"] > MAX_AGENTS:
            return _too_many("agents", f"{MAX_AGENTS} agents")
        if counts["content"] > limits.DOCUMENTS_BYTES:
            return _too_many(path.partition("[")[0], f"{limits.DOCUMENTS_BYTES:,} bytes of documents")
        if isinstance(value, Message) and (crowded := _crowded_field(value)):
            return _too_many(f"{path}.{crowded}", f"{MAX_ITEMS} items")
        if isinstance(value, Agent) and path.count(".sub_agents") >= _MAX_DRAFT_LEVELS:
            return _too_many(path.partition(".")[0], f"{limits.LEVELS} levels of agents")
        if isinstance(value, str) and field.name not in MAX_CHARS and len(value) > limits.DRAFT_NAME:
            sentence = _("Use at most %(limit)s characters.", limit=limits.NAME)
            return [Finding(field=path, message=_too_long(value, limits.NAME), sentence=sentence)]
    if sum(len(funnel.stages) + len(funnel.vocabulary) for funnel in file.funnels) > MAX_STAGES:
        return _too_many("funnels", f"{MAX_STAGES} stages")
    if file.ByteSize() - counts["content"] > MAX_BYTES:
        return _too_many("", f"{MAX_BYTES:,} bytes besides its documents")
    return []


def measure(file: WorkspaceFile) -> tuple[list[Finding], list[str]]:
    """Why the file is too large, or else the hash of each of `contents_of` it."""
    if faults := oversize(file):
        return faults, []
    return [], [hashlib.sha256(each.content).hexdigest() if each.content else each.sha256 for each in contents_of(file)]


def documents_of(file: WorkspaceFile) -> list[Document]:
    return [document for base in file.knowledge for document in base.documents]


def contents_of(file: WorkspaceFile) -> list[Document | SharedFile]:
    """All that is stored by hash."""
    return [*documents_of(file), *file.files]


def check_values(checks: Checks) -> None:
    _check_known(checks, "", checks.file)
    for path, field, value in _values(checks.file, ""):
        if isinstance(value, str) and len(value) > (limit := MAX_CHARS.get(field.name, limits.NAME)):
            checks.fault(
                path,
                _too_long(value, limit),
                "TOO_LONG",
                limit=limit,
                sentence=_("Use at most %(limit)s characters.", limit=number(limit)),
            )
        elif isinstance(value, Message):
            _check_known(checks, path, value)
        elif field.enum_type and (value not in field.enum_type.values_by_number or not value):
            prefix = field.enum_type.values[0].name.removesuffix("UNSPECIFIED")
            choices = ", ".join(choice.name.removeprefix(prefix).lower() for choice in field.enum_type.values[1:])
            checks.fault(path, f"is not one of: {choices}", sentence=_("Choose one of the options."))


def _check_known(checks: Checks, path: str, message: Message) -> None:
    if len(UnknownFieldSet(message)):
        checks.fault(
            path,
            "holds a field from a newer release of Repasse; remove it, or upgrade the server",
            sentence=_("This holds a setting from a newer release of Repasse. Ask for the server to be upgraded."),
        )


def _values(message: Message, prefix: str) -> Iterator[tuple[str, FieldDescriptor, Any]]:
    """Every value that is set, at any depth, with its path."""
    for field, value in message.ListFields():
        path = prefix + field.name
        if is_map(field):
            items: Any = ((f"{path}.{key[:100]}", value[key]) for key in sorted(value))
        else:
            items = each(path, value) if field.is_repeated else [(path, value)]
        for at, item in items:
            yield at, field, item
            if isinstance(item, Message):
                yield from _values(item, f"{at}.")


def _crowded_field(message: Message) -> str:
    return next(
        (field.name for field, items in message.ListFields() if field.is_repeated and len(items) > MAX_ITEMS), ""
    )


def _too_many(field: str, limit: str) -> list[Finding]:
    message = f"{'' if field else 'the file '}holds more than {limit}; make it smaller"
    return [
        Finding(field=field, message=message, sentence=_("This is more than a workspace can hold. Remove something."))
    ]


def _too_long(text: str, limit: int) -> str:
    return f"has {len(text):,} characters; the limit is {limit:,}"
