"""What the workspace may spend. The operator sets it, and the others see it."""

from decimal import Decimal

from starlette.exceptions import HTTPException
from starlette.responses import Response

from repasse.v1.config_pb2 import GetWorkspaceRequest, SetWorkspaceLimitsRequest
from repasse.v1.usage_pb2 import GetUsageRequest, WorkspaceLimits

from ...runtime import errors
from ...translation import _, number
from ..editor.quantities import read_number, written
from ..endpoints import RequestContext, get, post

_PATH = "/settings/limits"
_MICROS = 1_000_000
_MAX_AMOUNT = 1_000_000_000


async def show(context: RequestContext, error: errors.RepasseError | None = None) -> Response:
    workspace, spent = context.workspace, None
    limits = (await context.api.config.GetWorkspace(GetWorkspaceRequest(workspace=workspace))).workspace.limits
    if context.can("GetUsage"):
        spent = (await context.api.router.GetUsage(GetUsageRequest(workspace=workspace))).month_cost_micros
    dollars = written(f"{Decimal(limits.monthly_cost_micros) / _MICROS:f}") if limits.monthly_cost_micros else ""
    return context.page("settings/limits.html", error, limits=limits, spent=spent, dollars=dollars)


async def save(context: RequestContext) -> Response:
    limits = WorkspaceLimits(
        monthly_cost_micros=_amount(context.text("dollars"), _("Monthly cap"), _MICROS),
        max_model_calls=_amount(context.text("calls"), _("Model calls in a turn")),
        max_tokens=_amount(context.text("tokens"), _("Tokens in a response")),
    )
    request = SetWorkspaceLimitsRequest(workspace=context.workspace, limits=limits, seen_limits=_seen(context))
    try:
        await context.api.config.SetWorkspaceLimits(request)
    except errors.Aborted:
        why = _(
            "Someone else changed that limit meanwhile, so nothing was saved. Check it, and save again to replace it."
        )
        return await show(context, errors.Aborted(why, reason="LIMIT_CHANGED"))
    return context.done(_("Limits saved"), _PATH)


def _seen(context: RequestContext) -> WorkspaceLimits:
    try:
        return WorkspaceLimits(**{name: int(context.text(name)) for name in WorkspaceLimits.DESCRIPTOR.fields_by_name})
    except ValueError:
        raise HTTPException(400) from None


def _amount(text: str, label: str, units: int = 1) -> int:
    """Only a blank lifts a limit: the API reads 0 as none, which is not what someone who types it means."""
    if not text.strip():
        return 0
    try:
        amount = read_number(text.strip())
        if amount.is_finite() and 0 < amount <= _MAX_AMOUNT and int(amount * units) == amount * units > 0:
            return int(amount * units)
    except ValueError:
        pass
    why = _(
        "%(label)s: give a number above 0 and up to %(most)s, or leave it blank.", label=label, most=number(_MAX_AMOUNT)
    )
    raise errors.InvalidArgument(why, reason="NOT_A_LIMIT")


ROUTES = [get(_PATH, show), post(_PATH, save)]
