"""`on_error: continue`, which all workflows share."""

from repasse.v1.turn_pb2 import REMARK_KIND_SKIPPED, TurnError
from repasse.v1.workspace_pb2 import ON_ERROR_CONTINUE

from .context import Context
from .place import Place
from .results import Result


def skip(child: Place, result: Result, context: Context) -> bool:
    """Whether the workflow goes on without this child. If so, the trail says it."""
    if isinstance(result, TurnError) and child.agent.on_error == ON_ERROR_CONTINUE:
        context.trail.remark(child, REMARK_KIND_SKIPPED, result.message)
        return True
    return False
