"""Turns a team's result into a `TurnResult`: the outcome, the CRM changes, and what the backend is told."""

from repasse.internal.v1.crm_pb2 import ApplyChangesRequest, ContactRecord
from repasse.internal.v1.router_pb2 import TurnResult
from repasse.v1 import turn_pb2 as pb
from repasse.v1.router_pb2 import NOTICE_KIND_HANDED_TO_HUMAN, NOTICE_KIND_TURN_FAILED
from repasse.v1.workspace_pb2 import Agent

from ...runtime.ids import new_id
from ...team import agents
from ...team.causes import in_english
from ...team.reminders import is_reminder
from ..agents.member import Member
from ..agents.results import Answer
from ..agents.trail import Trail
from ..conversations.state import State
from ..replies.parts import replies_of, template_reply
from .claim import Claim

# With the largest reply and the largest trail, this keeps a turn under the 4 MB that a gRPC client accepts by default.
_CHANNEL_TEXT_BYTES = 500_000


async def result_of(
    claim: Claim,
    root: Agent | None,
    result: Answer | pb.TurnError,
    trail: Trail,
    record: ContactRecord | None,
    *,
    wrote: bool = False,
) -> TurnResult:
    """`wrote`: a tool that writes has succeeded in the turn."""
    state, scheduled = claim.state, claim.scheduled
    # The last message decides where the replies go. A follow-up has no call to answer.
    last = claim.pending[-1] if claim.pending else None
    turn_result = TurnResult(
        turn=pb.Turn(id=claim.turn_id, version=state.turn_version, trail=trail.steps, usage=trail.usage()),
        address=last.address if last else state.address,
        to_outbox=last.to_outbox if last else True,
        after=state.answered_through,
        record=record,
        examples=trail.examples.values(),
        proactive=not last and (scheduled is None or is_reminder(scheduled)),
        scheduled_id=scheduled.id if scheduled else "",
    )
    turn = turn_result.turn
    if isinstance(result, pb.TurnError):
        turn.MergeFrom(pb.Turn(status=pb.TURN_STATUS_FAILED, error=result))
        if root is not None and last:
            await _add_replies(turn, Answer(agents.failure_reply(root), Member.of_root(root)), state)
        if turn_result.to_outbox:
            turn_result.notices.add(kind=NOTICE_KIND_TURN_FAILED, detail=result.message)
        return turn_result

    turn.status = pb.TURN_STATUS_COMPLETED
    if result.faults:
        result = _hold(turn_result, result, wrote=wrote)
    turn_result.approvals.extend(result.approvals)
    turn.outputs.update(result.outputs)
    await _add_replies(turn, result, state)
    for follow_up in result.follow_ups:
        turn_result.follow_ups.add(id=new_id("followup")).MergeFrom(follow_up)
    if result.human is not None:
        turn.handed_to_human = True
        turn_result.notices.add(kind=NOTICE_KIND_HANDED_TO_HUMAN, detail=result.human.reason)
    # A follow-up goes to the CRM even with nothing to change, to learn of a move or an opt-out meanwhile.
    if root is not None and record is not None and (result.changes or not last):
        turn_result.changes.CopyFrom(
            ApplyChangesRequest(
                workspace=state.workspace,
                contact_id=record.contact_id,
                funnel=root.funnel,
                version=state.turn_version,
                turn_id=claim.turn_id,
                last_move=record.deal.move_time.ToMicroseconds(),
                changes=result.changes,
                only_if_unmoved=not (last or scheduled),
            )
        )
    return turn_result


def _hold(turn_result: TurnResult, answer: Answer, *, wrote: bool) -> Answer:
    """Fails the turn, and gives what stands of the answer. The record must agree with what a tool has done."""
    faults = [in_english(fault) for fault in answer.faults]
    turn, speaker, why = turn_result.turn, answer.speaker, f"the reply was held. {' '.join(faults)}"
    draft = pb.Reply(
        text=answer.text,
        agent=speaker.agent.name,
        agent_path=speaker.path,
        attachments=answer.files,
        choices=answer.choices,
    )
    turn.status = pb.TURN_STATUS_FAILED
    turn.error.CopyFrom(pb.TurnError(reason=pb.FAILURE_REASON_CHECK, message=why, agent_path=speaker.path))
    turn.held_reply.CopyFrom(pb.HeldReply(draft=draft, faults=faults, causes=answer.faults, turn_id=turn.id))
    if turn_result.to_outbox:
        turn_result.notices.add(kind=NOTICE_KIND_TURN_FAILED, detail=why)
    return Answer(
        "" if turn_result.proactive else speaker.checks.holding_reply or agents.HOLDING_REPLY,
        speaker,
        changes=tuple(change for change in answer.changes if wrote or change.opt_out),
        follow_ups=answer.follow_ups if wrote else (),
        human=answer.human,
        approvals=answer.approvals,
    )


async def capped_result(claim: Claim, why: str, trail: Trail) -> TurnResult:
    """The contact gets no apology, which would ask them to try again in vain. Staff are told instead."""
    turn_result = await result_of(claim, None, pb.TurnError(reason=pb.FAILURE_REASON_BUDGET, message=why), trail, None)
    turn_result.capped = True
    if claim.state.contact_id and not turn_result.notices:
        turn_result.notices.add(kind=NOTICE_KIND_TURN_FAILED, detail=why)
    return turn_result


async def _add_replies(turn: pb.Turn, answer: Answer, state: State) -> None:
    if answer.template:
        replies = [template_reply(answer.template)]
    elif state.contact_id:
        replies = await replies_of(answer.text, state.channel, files=answer.files, choices=answer.choices)
    else:
        replies = [pb.Reply(text=answer.text)] if answer.text.strip() else []
    room = _CHANNEL_TEXT_BYTES
    for reply in replies:
        # Beside a file, an empty one would mean that there are no words.
        if (room := room - len(reply.channel_text.encode())) < 0 and not reply.attachments:
            reply.ClearField("channel_text")
        reply.id, reply.agent, reply.agent_path = new_id("reply"), answer.speaker.agent.name, answer.speaker.path
    turn.replies.extend(replies)
