"""The flag that someone came from to mend something, which the address carries."""

from contextlib import suppress

from repasse.v1.flags_pb2 import Flag, GetFlagRequest

from ...runtime import errors
from ..endpoints import RequestContext


async def complaint_in(context: RequestContext) -> Flag | None:
    """One that has gone does not stop the mending."""
    if id_ := context.text("flag"):
        with suppress(errors.NotFound, errors.InvalidArgument):
            return (await context.api.router.GetFlag(GetFlagRequest(workspace=context.workspace, id=id_))).flag
    return None
