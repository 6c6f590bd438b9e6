"""Step 5. Makes a turn's outcome visible, and frees the conversation. With no CRM changes, this is the commit too."""

import copy
import json
from typing import NamedTuple

from repasse.internal.v1.router_pb2 import SendConditions, TurnResult
from repasse.internal.v1.scenario_pb2 import StandIns
from repasse.v1.config_pb2 import Version
from repasse.v1.router_pb2 import (
    AUTHOR_AGENT,
    AUTHOR_OPERATOR,
    NOTICE_KIND_HANDED_TO_HUMAN,
    NOTICE_KIND_WINDOW_CLOSED,
    PAUSE_REASON_HANDED_TO_HUMAN,
    PAUSE_REASON_OPERATOR,
    WAITING_REASON_FAILED,
    WAITING_REASON_HANDED_OVER,
    Attachment,
    Delivery,
    Message,
)
from repasse.v1.turn_pb2 import TURN_STATUS_PAUSED, Turn

from ...team import stand_ins
from ...team.names import name_of
from ..approvals import steps as approvals
from ..conversations.changes import Change
from ..conversations.state import State
from ..flags.rules import raised_by
from ..follow_ups import schedule
from ..follow_ups.turn_steps import plan_next
from ..queue import rules as queue
from ..summaries import rules as summary_rules
from .answer import Outage
from .claim import Claim
from .commit import mark_answered


class Released(NamedTuple):
    state: State
    turn: Turn


def release(claim: Claim, turn_result: TurnResult, version: Version, change: Change) -> Released:
    state, turn = change.state, turn_result.turn
    taken_over = state.pause_reason == PAUSE_REASON_OPERATOR
    if withdrawn := (taken_over or state.replies_are_withdrawn) and not turn_result.conditions.goes_in_a_pause:
        turn = copy.deepcopy(turn)
        turn.status = TURN_STATUS_PAUSED
        turn.ClearField("replies")
        turn.ClearField("held_reply")
    if state.turn_result is None:
        mark_answered(claim, turn_result, state)
    state.end_turn()
    if turn_result.approvals:
        # This step may be built again, from the same result.
        turn = copy.deepcopy(turn)
        turn.approvals.extend(approvals.add(change, turn_result.approvals))
    recording = turn_result.recording if turn_result.HasField("recording") else None
    change.add_turn(turn, turn_result.after, state.turn_through, recording)
    for flag in raised_by(turn, [one.message for one in claim.pending]) if state.contact_id else ():
        change.add_flag(flag, state.turn_through)
    if state.stand_ins:
        left = stand_ins.left_after(StandIns.FromString(state.stand_ins), turn_result.recording.answers)
        state.stand_ins = left.SerializeToString()
    _add_replies(change, turn_result, withdrawn=withdrawn)
    for notice in turn_result.notices:
        stands_for_a_message = notice.kind == NOTICE_KIND_WINDOW_CLOSED
        change.notify(notice, turn.id, _conditions(turn_result) if stands_for_a_message else None)
    if turn.outputs:
        state.outputs = json.dumps({**json.loads(state.outputs or "{}"), **turn.outputs})
    for follow_up in turn_result.follow_ups:
        schedule.change(state, follow_up)
    queue.after_turn(state, turn, capped=turn_result.capped, answers_contact=not claim.state.turn_follows_up)
    if turn.handed_to_human and not taken_over:
        reasons = (notice.detail for notice in turn_result.notices if notice.kind == NOTICE_KIND_HANDED_TO_HUMAN)
        state.hand_over_reason = next(reasons, None)
        change.pause(PAUSE_REASON_HANDED_TO_HUMAN)
        queue.join(state, WAITING_REASON_HANDED_OVER)
    for labelled in turn_result.examples:
        change.add_example(name_of(version.names.agents, state.agent_id), labelled)
    if turn_result.wants_summary and summary_rules.ask_for_summary(state):
        change.add_job(summary_rules.SUMMARY_JOB)
    plan_next(turn_result, version, state, answered_messages=bool(claim.pending))
    return Released(state, turn)


def park(claim: Claim, outage: Outage, refusals: dict[str, str], change: Change) -> State:
    """Frees the turn's slot while it waits for a model."""
    state = change.state
    if state.awaited_model is None:
        change.report_refusals(claim.turn_id, refusals)
        if outage.model in refusals and claim.pending:
            # This does not pass by itself, so staff need not wait for the turn to fail.
            queue.join(state, WAITING_REASON_FAILED)
    state.park(outage.model, outage.until, outage.checkpoint)
    if state.pending > claim.state.pending:
        # A call may be waiting for a message that came meanwhile, which the next claim finds out.
        state.end_wait()
    return state


def _add_replies(change: Change, turn_result: TurnResult, *, withdrawn: bool) -> None:
    state, turn = change.state, turn_result.turn
    for reply in turn.replies:
        state.add_message(reply.text)
        # A model must not take a template for its own way of writing, nor routing for the last speaker's word.
        is_template = reply.HasField("template")
        state.business_wrote |= not (withdrawn or is_template)
        message = Message(
            id=reply.id,
            author=AUTHOR_OPERATOR if is_template else AUTHOR_AGENT,
            automatic=is_template,
            template=reply.template.name,
            text=reply.text,
            turn_id=turn.id,
            agent=reply.agent,
            agent_path=reply.agent_path,
            choices=reply.choices,
            attachments=[
                Attachment(kind=file.kind, mime_type=file.mime_type, file_name=file.file_name, media_id=file.media_id)
                for file in reply.attachments
            ],
        )
        if is_template:
            message.agent = message.agent_path = ""
        if turn_result.to_outbox and not withdrawn:
            delivery = Delivery(id=reply.id, address=turn_result.address, reply=reply, turn_id=turn.id)
            change.send(message, [delivery], place=state.turn_through, conditions=_conditions(turn_result))
        else:
            change.add_message(message, place=state.turn_through, withdrawn=withdrawn)


def _conditions(turn_result: TurnResult) -> SendConditions | None:
    return turn_result.conditions if turn_result.HasField("conditions") else None
