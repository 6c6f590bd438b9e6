"""Fills the templates of a URL, headers and a JSON body, so that every value stays data.

A key with no value is never sent as an empty text, which a server may take for "any" or store as it is.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from urllib.parse import quote

from ..runtime.outside.failures import CallFailed
from .templates import PLACEHOLDER, as_text, keys_in, render

Values = Mapping[str, object]
"""By template key."""

MAX_FILLED_CHARS = 4_000_000
# Escaping does not help with these: servers decode them, and then take them as another path.
_ANOTHER_PATH = re.compile(r"^$|(^|%2F|%5C)\.\.?($|%2F|%5C|%3B)")
CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


class Unset(CallFailed):
    def __init__(self, key: str) -> None:
        super().__init__(f"{key} has no value")
        self.key = key


def check_size(templates: Iterable[str], values: Values) -> None:
    """A template can repeat a key thousands of times."""
    uses = Counter(key for template in templates for key in PLACEHOLDER.findall(template))
    if sum(count * len(as_text(values.get(key, ""))) for key, count in uses.items()) > MAX_FILLED_CHARS:
        raise CallFailed(f"the request would hold more than {MAX_FILLED_CHARS:,} characters")


def fill_url(template: str, values: Values) -> str:
    def fill(part: str) -> str:
        return render(part, lambda key: quote(_text(values, key), safe=""))

    path, mark, query = template.partition("#")[0].partition("?")
    for segment in path.split("/"):
        if (keys := keys_in(segment)) and _ANOTHER_PATH.search(fill(segment)):
            raise CallFailed(f"{keys[0]} goes in the URL's path, so it cannot be empty or hold a '.' or '..' step")
    kept = [pair for pair in query.split("&") if not _is_omitted(pair.partition("=")[2], values)]
    return fill(path + (mark if kept else "") + "&".join(kept))


def fill_headers(templates: Mapping[str, str], values: Values) -> dict[bytes, bytes]:
    headers = {}
    for name, template in sorted(templates.items()):
        if _is_omitted(template, values):
            continue
        value = render(template, lambda key: _text(values, key)).strip()
        if CONTROL_CHARACTER.search(value):
            raise CallFailed(f"{' or '.join(keys_in(template))} goes in a header, so it cannot hold a line break")
        headers[name.lower().encode()] = value.encode()
    return headers


def fill_json(template: object, values: Values) -> object:
    """A string that is one key and nothing else takes the value with its type."""
    if isinstance(template, dict):
        filled = {}
        for name, item in template.items():
            if _is_omitted(item, values, unless_null=True):
                continue
            field = render(name, lambda key: _text(values, key))
            # A name that a value makes cannot displace one that the template spells out.
            if field == name or field not in template:
                filled[field] = fill_json(item, values)
        return filled
    if isinstance(template, list):
        return [fill_json(item, values) for item in template if not _is_omitted(item, values, unless_null=True)]
    if key := _sole_key(template):
        if key not in values:
            raise Unset(key)
        return values[key]
    return render(template, lambda key: _text(values, key)) if isinstance(template, str) else template


def _is_omitted(template: object, values: Values, *, unless_null: bool = False) -> bool:
    """Whether it is only an argument that the model left out, so that its place can be left out too."""
    key = _sole_key(template) or ""
    return key.startswith("args.") and (key not in values if unless_null else values.get(key) is None)


def _sole_key(template: object) -> str | None:
    match = PLACEHOLDER.fullmatch(template) if isinstance(template, str) else None
    return match[1] if match else None


def _text(values: Values, key: str) -> str:
    if (value := values.get(key)) is None:
        raise Unset(key)
    return as_text(value)
