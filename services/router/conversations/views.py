"""A conversation as the API shows it."""

import json

from repasse.v1 import router_pb2 as pb
from repasse.v1.turn_pb2 import HeldReply

from ...runtime.rpc.peers import Peers
from ...runtime.times import SECOND, duration, timestamp
from .. import roles
from ..approvals import rules as approvals
from ..follow_ups import schedule
from ..queue import rules as queue
from ..replies.channel_formats import window_end
from ..summaries import rules as summary_rules
from ..teams import fill_from_version
from .state import State


def conversation(state: State, *merged: State, whole: bool = True) -> pb.Conversation:
    return pb.Conversation(
        id=state.id,
        agent_id=state.agent_id,
        channel=state.channel,
        connection=state.connection,
        thread=state.thread,
        window_end_time=window_end(state.channel, state.contact_sent_at),
        contact_id=state.contact_id or "",
        address=state.address,
        paused=state.paused,
        pause_reason=state.pause_reason,
        pending_messages=state.pending,
        preview=state.preview,
        last_message_time=timestamp(state.last_message_at) if state.last_message_at else None,
        follow_up_time=timestamp(state.follow_up_at) if state.follow_up_at else None,
        hand_over_reason=(state.paused and state.hand_over_reason) or "",
        paused_by=state.paused_by if state.paused else "",
        pause_key_id=state.pause_key_id if state.paused else "",
        assignee=state.assignee,
        waiting_since=timestamp(state.queued_at) if state.queued_at else None,
        waiting_reason=state.queue_reason,
        queue_etag=queue.etag_of(state, *merged) if whole else "",
        unread=state.unread,
        held_reply=HeldReply.FromString(state.held_reply) if state.held_reply and whole else None,
        approvals=[call.approval for call in approvals.calls_in(state)] if whole else None,
        scheduled_follow_ups=schedule.waiting(state),
        variables=json.loads(state.variables or "{}") if whole and roles.sees_the_team() else None,
        outputs=json.loads(state.outputs or "{}") if whole else None,
        summary=summary_rules.summary_of([state, *merged]) if whole else "",
        cost_micros=sum(one.cost_micros for one in (state, *merged)) if roles.sees_the_team() else 0,
        skipped=duration(state.own_clock.offset // SECOND) if state.skips else None,
    )


async def one_conversation(peers: Peers, family: list[State]) -> pb.Conversation:
    shown = conversation(*family)
    await fill_from_version(peers.versions, family[0].workspace, [shown])
    return shown
