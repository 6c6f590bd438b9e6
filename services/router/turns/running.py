"""Part of step 3. Runs the team on what a turn has read, and stores nothing. A replay takes this same path."""

import json
from collections.abc import Callable, Sequence

from repasse.internal.v1.crm_pb2 import ContactRecord
from repasse.internal.v1.scenario_pb2 import StandIns
from repasse.v1.config_pb2 import Version
from repasse.v1.crm_pb2 import Deal
from repasse.v1.workspace_pb2 import Agent

from ...runtime.workspaces import is_sandbox
from ..agents.context import Context
from ..agents.inputs import TurnInputs
from ..agents.member import Member
from ..agents.results import Answer
from ..agents.walk import run_team
from ..approvals import rules as approvals
from ..follow_ups import schedule
from ..follow_ups.proactive_turns import ProactiveResult, after_silence, at_set_time
from ..follow_ups.rules import rule_for
from ..teams import connection_for
from .claim import Claim
from .load_history import History


def inputs_of(
    claim: Claim,
    version: Version,
    root: Agent,
    record: ContactRecord | None,
    history: History,
    cache_seconds_of: Callable[[str], int],
) -> TurnInputs:
    state = claim.state
    return TurnInputs(
        workspace=state.workspace,
        turn_id=claim.turn_id,
        file=version.file,
        root=root,
        messages=[pending.message for pending in claim.pending],
        history=history.messages,
        record=record,
        address=claim.pending[-1].address if claim.pending else state.address,
        variables={**root.variables, **json.loads(state.variables or "{}")},
        scheduled=schedule.waiting(state),
        channel=state.channel,
        connection=connection_for(version, root, state),
        memory=approvals.recalled(state, history.memory),
        time=state.now,
        stand_ins=None if state.stand_ins is None else StandIns.FromString(state.stand_ins),
        skips_writing_tools=is_sandbox(state.workspace) and not state.calls_writing_tools,
        room_for_approvals=approvals.room_in(state),
        cache_seconds_of=cache_seconds_of,
    )


async def run_turn(claim: Claim, context: Context, earlier_deals: Sequence[Deal]) -> ProactiveResult:
    record, root = context.inputs.record, context.inputs.root
    if claim.pending or record is None:
        return ProactiveResult(await run_team(context))
    if scheduled := claim.scheduled:
        return await at_set_time(claim.state, scheduled, record, earlier_deals, context)
    if rule := rule_for(root, record):
        return await after_silence(claim.state, rule, record, context)
    return ProactiveResult(Answer("", Member.of_root(root)))
