"""Remembers what is worked out from an agent's settings, within a bound on size: workspaces choose those sizes."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

MAX_CHARS = 4_000_000
_ENTRY_CHARS = 200


def memo(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """For a function of positional arguments, whose result is about their size. The oldest results go first."""
    kept: dict[Hashable, tuple[Result, int]] = {}
    chars = 0

    @wraps(function)
    def remembered(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        nonlocal chars
        if (entry := kept.get(arguments)) is None:
            entry = kept[arguments] = function(*arguments, **keywords), _ENTRY_CHARS + len(repr(arguments))
            chars += entry[1]
            while chars > MAX_CHARS:
                chars -= kept.pop(next(iter(kept)))[1]
        return entry[0]

    return remembered
