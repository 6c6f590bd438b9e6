"""Checks funnels, their stages, and the follow-ups that move deals between them."""

from repasse.v1 import workspace_pb2 as pb
from repasse.v1.workspace_pb2 import FollowUp

from ....team.agents import CLOCK
from ....team.folding import canonical, fold
from ....team.message_templates import connections_of, templates_of
from ....team.stages import owner_of
from ....translation import N_, _
from ..tree import AgentNode
from .checks import DAY, NEEDS_FUNNEL, Checks, each, needs_funnel
from .routing import cycles


def check_funnels(checks: Checks) -> None:
    funnels = list(each("funnels", checks.file.funnels))
    keys = ["name", "email", *(field.key for field in checks.file.contact_fields)]
    checks.unique(((f"{at}.name", funnel.name) for at, funnel in funnels), fold)
    for at, funnel in funnels:
        checks.name(f"{at}.name", funnel.name)
        for kind in ("lost", "won"):
            checks.span(f"{at}.new_deal_after", funnel.new_deal_after, kind, limit=3_650 * DAY, zero=True)
        if not funnel.stages:
            checks.fault(
                f"{at}.stages",
                "is required: a new deal starts in the first stage",
                "REQUIRED",
                sentence=_("Add a stage: a new deal starts in the first."),
            )
        elif funnel.stages[0].kind in (pb.STAGE_KIND_WON, pb.STAGE_KIND_LOST):
            checks.fault(
                f"{at}.stages[0].kind",
                "must be open, because a new deal starts here; put an open stage first",
                sentence=_("The first stage must be “Open”, as a new deal starts in it."),
            )
        stages = [*each(f"{at}.stages", funnel.stages), *each(f"{at}.vocabulary", funnel.vocabulary)]
        names = [(f"{field}.name", stage.name) for field, stage in stages]
        checks.unique(names, fold)
        for field, name in names:
            checks.name(field, name)
            if fold(name).endswith("*"):
                checks.fault(
                    field,
                    "cannot end in '*', which marks a pattern; write the stage's whole name",
                    sentence=_("A stage's name cannot end in *."),
                )
        for field, stage in stages:
            checks.unique(each(f"{field}.requires", stage.requires))
            for where, key in each(f"{field}.requires", stage.requires):
                checks.refers(where, key, keys, "declared field")


def check_follow_ups(checks: Checks, root: AgentNode, stages: list[str] | None) -> None:
    rules = list(each(f"{root.field}.follow_ups", root.agent.follow_ups))
    if not rules:
        return
    if stages == []:
        checks.fault(f"{root.field}.follow_ups", NEEDS_FUNNEL, "NEEDS_FUNNEL", sentence=needs_funnel())
    for at, rule in rules:
        _check_rule(checks, at, rule, stages or None)
        # The silence may be on any of them.
        for connection in (connections_of(checks.file, root.agent) or [pb.Connection()]) if rule.template else ():
            names = [template.name for template in templates_of(connection)]
            checks.refers(
                f"{at}.template", rule.template, names, f"template of {connection.name or 'a connection'} named"
            )
    checks.unique((pattern for at, rule in rules for pattern in each(f"{at}.stages", rule.stages)), fold)
    _check_cycles(checks, rules, stages or [])


def _check_rule(checks: Checks, at: str, rule: FollowUp, stages: list[str] | None) -> None:
    if not rule.stages:
        checks.fault(
            f"{at}.stages",
            "is required: the stages in which the silence counts",
            "REQUIRED",
            sentence=_("Tick the stages in which the silence counts."),
        )
    checks.patterns(f"{at}.stages", rule.stages, stages)
    if not rule.HasField("after"):
        checks.fault(
            f"{at}.after",
            "is required: the length of the silence, such as 4h",
            "REQUIRED",
            sentence=_("Say how long the silence is, such as 4h."),
        )
    checks.span(at, rule, "after", limit=365 * DAY)
    if not (rule.move_to or rule.instruction.strip() or rule.template):
        checks.fault(
            at,
            "does nothing; give it `move_to`, `instruction` or `template`",
            "IDLE_FOLLOW_UP",
            sentence=_("This follow-up does nothing. Say what to write, where to move the deal, or both."),
        )
    if rule.move_to and stages:
        checks.refers(f"{at}.move_to", rule.move_to, stages, "stage", fold)
    for edge in ("start", "end") if rule.HasField("allowed_hours") else ():
        clock = getattr(rule.allowed_hours, edge)
        checks.form(f"{at}.allowed_hours.{edge}", clock, CLOCK, N_("use HH:MM, from 00:00 to 23:59"))


def _check_cycles(checks: Checks, rules: list[tuple[str, FollowUp]], stages: list[str]) -> None:
    """Each move starts a new stay, so a ring of moves would write to a silent contact for ever."""
    targets = {at: canonical(rule.move_to, stages) for at, rule in rules}
    owners = {stage: owner_of(stage, ((at, rule.stages) for at, rule in rules)) or "" for stage in stages}
    # A move to where the deal already is changes nothing, and so starts no new stay.
    moves = {stage: target for stage, at in owners.items() if (target := targets.get(at)) and target != stage}
    for ring in cycles(moves):
        route = " → ".join((*ring, ring[0]))
        checks.fault(
            f"{owners[ring[-1]]}.move_to",
            f"makes the follow-ups go round for ever; move to a stage that no earlier follow-up matches: {route}",
            sentence=_("The follow-ups would go round for ever: %(route)s. Choose another stage.", route=route),
        )
