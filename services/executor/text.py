"""Makes text from models and tools safe to store and to send on."""

import re
from typing import Any

from ..team.schemas import parse_json

# PostgreSQL refuses NUL, and UTF-8 cannot encode half of a surrogate pair.
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)
_MAX_LEVELS = 64


def clean(text: str) -> str:
    return _UNSTORABLE.sub("", text)


def unfenced(text: str) -> str:
    return fenced[1].strip() if (fenced := _FENCED.fullmatch(text)) else text


def parse_arguments(text: str) -> dict[str, Any]:
    """A tool call's arguments, cleaned. Raises ValueError for anything but a JSON object."""
    arguments = parse_json(text) if text.strip() else {}
    if not isinstance(arguments, dict):
        raise ValueError("found another kind of value")
    cleaned: dict[str, Any] = _cleaned(arguments, _MAX_LEVELS)
    return cleaned


def parseable(arguments: str) -> str:
    """Servers that render earlier calls through a chat template refuse a request with broken arguments in it."""
    try:
        parse_arguments(arguments)
    except ValueError:
        return "{}"
    return arguments.strip() or "{}"


def _cleaned(value: object, levels: int) -> Any:
    if levels < 0:
        raise ValueError(f"it is nested more than {_MAX_LEVELS} levels deep")
    if isinstance(value, dict):
        return {clean(key): _cleaned(item, levels - 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_cleaned(item, levels - 1) for item in value]
    return clean(value) if isinstance(value, str) else value
