"""Checks funnels and their stages."""

from repasse.v1 import workspace_pb2 as pb

from ...team.folding import fold
from .checks import Checks, each


def check_funnels(checks: Checks) -> None:
    funnels = list(each("funnels", checks.file.funnels))
    checks.unique(((f"{at}.name", funnel.name) for at, funnel in funnels), fold)
    for at, funnel in funnels:
        checks.name(f"{at}.name", funnel.name)
        if not funnel.stages:
            checks.fault(f"{at}.stages", "is required: a new deal starts in the first stage", "REQUIRED")
        elif funnel.stages[0].kind in (pb.STAGE_KIND_WON, pb.STAGE_KIND_LOST):
            checks.fault(
                f"{at}.stages[0].kind", "must be open, because a new deal starts here; put an open stage first"
            )
        stages = [*each(f"{at}.stages", funnel.stages), *each(f"{at}.vocabulary", funnel.vocabulary)]
        names = [(f"{field}.name", stage.name) for field, stage in stages]
        checks.unique(names, fold)
        for field, name in names:
            checks.name(field, name)
            if fold(name).endswith("*"):
                checks.fault(field, "cannot end in '*', which marks a pattern; write the stage's whole name")
