"""Finds every fault in a workspace file, and what is allowed but probably not meant."""

from contextlib import suppress
from functools import cache
from zoneinfo import available_timezones

from repasse.v1.workspace_pb2 import WorkspaceFile

from ....runtime.workspaces import SLUG
from ....team.stages import funnel_named, stage_names
from ....translation import _
from ..tree import roots_of
from .agents import check_agent
from .checks import DAY, ID_RULE, Checks, Operator, Report, TooManyFaults
from .connections import check_connections
from .contacts import check_contacts
from .funnels import check_follow_ups, check_funnels
from .library import check_library
from .models import check_embedding_model, check_transcription_model
from .replies import check_reply_checks, check_wins
from .roots import check_root
from .routing import check_children, check_stage_owners
from .sizes import check_values, contents_of, documents_of, measure, oversize
from .spending import check_currency
from .template_keys import check_template_keys
from .tools import SECRET_NAME, check_tools
from .webhooks import check_webhooks

__all__ = ["SECRET_NAME", "Operator", "Report", "contents_of", "documents_of", "measure", "oversize", "validate"]


def validate(file: WorkspaceFile, operator: Operator | None = None) -> Report:
    """With no `operator`, nothing is said of providers, stdio commands, secrets, or documents given only by hash."""
    if faults := oversize(file):
        return Report(faults)
    checks = Checks(file, operator)
    with suppress(TooManyFaults):
        _check_file(checks)
    return checks.report


def _check_file(checks: Checks) -> None:
    file, roots = checks.file, roots_of(checks.file)
    if checks.operator and file.workspace and file.workspace != checks.operator.workspace:
        checks.fault(
            "workspace",
            f"is {file.workspace!r}, but the request is for {checks.operator.workspace!r}",
            sentence=_("The draft names another workspace. Discard its changes, or publish the right file."),
        )
    else:
        checks.form("workspace", file.workspace, SLUG, ID_RULE)
    if file.time_zone:
        checks.refers("time_zone", file.time_zone, _time_zones(), "IANA time zone")
    checks.span("", file, "trail_retention", limit=3_650 * DAY)
    _check_retention(checks)
    check_values(checks)
    check_embedding_model(checks)
    check_transcription_model(checks)
    check_contacts(checks)
    check_currency(checks)
    check_funnels(checks)
    if not roots:
        checks.fault(
            "agents",
            "is required; add a root agent with an `id`, a `name` and a `model`",
            "REQUIRED",
            sentence=_("Create an agent first."),
        )
    checks.unique((f"{root.field}.id", root.agent.id) for root in roots)
    for root in roots:
        # None where the root names a funnel that is missing, so that this one fault is not repeated at each stage.
        funnel = funnel_named(file, root.agent.funnel) if root.agent.funnel else None
        stages = None if root.agent.funnel and funnel is None else stage_names(funnel)
        check_root(checks, root)
        check_follow_ups(checks, root, stages)
        for node in root.subtree():
            check_agent(checks, node, stages)
            check_reply_checks(checks, node)
            check_wins(checks, node, funnel)
            check_children(checks, node, stages)
        check_stage_owners(checks, root, stages or [])
        check_template_keys(checks, root)
    check_tools(checks, roots)
    check_library(checks, roots)
    check_connections(checks)
    check_webhooks(checks)


def _check_retention(checks: Checks) -> None:
    retention = checks.file.retention
    for kept in ("messages", "media", "jobs", "events", "versions"):
        checks.span("retention", retention, kept, limit=3_650 * DAY)
    for kept in ("messages", "media", "versions"):
        if 0 < getattr(retention, kept).seconds < DAY:
            checks.warn(
                f"retention.{kept}",
                "deletes for good after less than a day; `m` is minutes, so write six months as 180d",
                sentence=_("This deletes for good after less than a day."),
            )


@cache
def _time_zones() -> list[str]:
    return sorted(available_timezones() - {"localtime"})
