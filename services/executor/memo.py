"""Remembers what is worked out from an agent's settings, within a bound on size: workspaces choose those sizes."""

import threading
from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

from cachetools import LRUCache, cached

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

MAX_CHARS = 4_000_000
_ENTRY_CHARS = 200


def memo(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """For a function of positional arguments, whose result is about their size."""
    sized = cached(LRUCache(MAX_CHARS, getsizeof=lambda entry: entry[1]), lock=threading.Lock())(
        lambda *arguments: (function(*arguments), _ENTRY_CHARS + len(repr(arguments)))  # type: ignore[call-arg]
    )
    return cast(Callable[Arguments, Result], lambda *arguments: sized(*arguments)[0])
