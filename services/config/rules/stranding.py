"""The stages that a new version drops, and the warning for one that holds deals."""

import shlex
from collections.abc import Iterator, Mapping

from repasse.v1.config_pb2 import FINDING_REASON_STRANDS_DEALS, Finding
from repasse.v1.workspace_pb2 import WorkspaceFile

from ...team.folding import fold
from ...team.stages import funnel_named, stage_names
from ...translation import _, number


def dropped_stages(current: WorkspaceFile, file: WorkspaceFile) -> dict[str, list[str]]:
    """By funnel, as the current version names them."""
    dropped = {}
    for funnel in current.funnels:
        kept = set(map(fold, stage_names(funnel_named(file, funnel.name))))
        if gone := [name for name in stage_names(funnel) if fold(name) not in kept]:
            dropped[funnel.name] = gone
    return dropped


def warnings(
    workspace: str, file: WorkspaceFile, funnel: str, gone: list[str], deals: Mapping[str, int]
) -> Iterator[Finding]:
    """`deals` has the funnel's counts, by stage."""
    place = next((at for at, one in enumerate(file.funnels) if fold(one.name) == fold(funnel)), None)
    target = "NEW_STAGE" if place is not None else "NEW_STAGE --to-funnel NEW_FUNNEL"
    for stage in gone:
        if count := deals.get(stage):
            command = f"repasse deals move {shlex.join((workspace, funnel, stage))} {target}"
            yield Finding(
                field="funnels" if place is None else f"funnels[{place}].stages",
                message=f"{count:,} {'deal is' if count == 1 else 'deals are'} in the stage {stage!r} of {funnel!r}, "
                f"which this version lacks; once it is published, run: {command}",
                sentence=_(
                    "This version lacks the stage “%(stage)s” of “%(funnel)s”. Deals there, to be moved: %(count)s.",
                    stage=stage,
                    funnel=funnel,
                    count=number(count),
                ),
                reason=FINDING_REASON_STRANDS_DEALS,
                details={"count": str(count), "stage": stage, "funnel": funnel},
            )
