"""Compares, merges and writes files in worker processes: a file's author chooses what those cost."""

from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

from ...runtime import errors
from ...runtime.workers.pool import OverLimit, Workers
from ...translation import _, language, spoken

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")

MAX_SECONDS = 20.0
_WORKERS = Workers("files to compare or export", slots=2, megabytes=512, max_waiting=16)


async def in_a_worker(workspace: str, function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
    try:
        return await _WORKERS.run(workspace, MAX_SECONDS, spoken, language(), function, *arguments)
    except OverLimit:
        why = _("The team is too large to compare or export. Make it smaller.")
        raise errors.FailedPrecondition(why, reason="TOO_LARGE_TO_COMPARE") from None
