"""`{{key}}` templates. Single braces are text, and a value goes in once and is never expanded again."""

import json
import re
from collections.abc import Callable

BUILT_IN_KEYS = ("message", "contact.name", "contact.tags", "deal.stage", "today", "contact.address")
YIELDING_KEYS = ("now", "weekday")
"""Built in too, but a team's own variable or output key of the same name wins."""
FIELD_PREFIX = "contact.fields."
PLACEHOLDER = re.compile(r"\{\{ *(\w[\w.-]*) *\}\}")


def keys_in(template: str) -> list[str]:
    return list(dict.fromkeys(PLACEHOLDER.findall(template)))


def render(template: str, value_of: Callable[[str], str]) -> str:
    return PLACEHOLDER.sub(lambda match: value_of(match[1]), template)


def as_text(value: object) -> str:
    """A string as it is, and any other value as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
