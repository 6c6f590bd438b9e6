"""Pages of a list. A token holds the sort key of the last item, so a page costs the same anywhere in the list."""

import base64
import json
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any, TypeVar

from google.protobuf.message import Message

from .errors import InvalidArgument

Item = TypeVar("Item")
SortKey = tuple[int | str, ...]

DEFAULT_SIZE = 50
MAX_SIZE = 500
LARGEST_NUMBER = 2**63 - 1
# Under the 4 MB that a gRPC client accepts by default.
_PAGE_BYTES = 3_000_000


def page_size(requested: int) -> int:
    if requested < 0:
        raise InvalidArgument.at("page_size", "cannot be negative")
    return min(requested or DEFAULT_SIZE, MAX_SIZE)


def read_token(token: str, start: SortKey, field: str = "page_token") -> tuple[Any, ...]:
    """The sort key in a token, or `start` if the token is empty. The key must have the shape of `start`."""
    if not token:
        return start
    try:
        key = tuple(json.loads(base64.urlsafe_b64decode(token)))
        if all(type(part) is type(model) and _is_storable(part) for part, model in zip(key, start, strict=True)):
            return key
    except (ValueError, TypeError, RecursionError):
        pass
    raise InvalidArgument.at(field, "did not come from this list; leave it empty to start again")


def write_token(key: SortKey) -> str:
    return base64.urlsafe_b64encode(json.dumps(key).encode()).decode()


def cut_page(items: Sequence[Item], size: int, key_of: Callable[[Item], SortKey]) -> tuple[Sequence[Item], str]:
    """A page and the next one's token, from up to `size + 1` items."""
    return items[:size], write_token(key_of(items[size - 1])) if len(items) > size else ""


def fitting(items: Sequence[Message]) -> int:
    """How many of them one response has room for. It always has for one."""
    totals = accumulate(item.ByteSize() for item in items)
    return sum(total <= _PAGE_BYTES or not index for index, total in enumerate(totals))


def _is_storable(part: int | str) -> bool:
    return abs(part) <= LARGEST_NUMBER if isinstance(part, int) else b"\0" not in part.encode()
