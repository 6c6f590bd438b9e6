"""What a backup caught unfinished. It may have been finished after the backup, and a restore would then repeat it."""

from collections import Counter

from sqlalchemy import Select, func, select

from repasse.v1 import router_pb2 as pb
from repasse.v1.campaigns_pb2 import CAMPAIGN_STATE_RUNNING, CAMPAIGN_STATE_STOPPED
from repasse.v1.turn_pb2 import APPROVAL_STATE_APPROVED, APPROVAL_STATE_FAILED

from ..runtime.database import NOW, Database
from ..runtime.database.ownership import OWNER
from .approvals import rules as approvals
from .approvals import steps as approval_steps
from .campaigns import storage as campaigns
from .conversations import changes
from .conversations import storage as conversations
from .conversations.changes import Change
from .conversations.tables import conversations as table
from .deliveries import reports
from .deliveries.storage import deliveries
from .follow_ups import schedule
from .queue import rules as queue
from .tables import JOBS

_WHY = "not sent after a backup was restored, since it may have gone before"

c = table.c
_OWN = select(c.id).where(c.workspace == OWNER)
_IN_THE_OUTBOX = select(deliveries.c.id).where(deliveries.c.workspace == OWNER)
_RUNNING = select(campaigns.c.id).where(campaigns.c.workspace == OWNER, campaigns.c.state == CAMPAIGN_STATE_RUNNING)
_ANSWERING = _OWN.where(c.contact_id.is_not(None), (c.pending > 0) | c.turn_id.is_not(None))
_DUE = _OWN.where((c.follow_up_at <= NOW) | (c.scheduled_at <= NOW))
_APPROVED = select(JOBS.table.c.subject).where(
    JOBS.table.c.workspace == OWNER, JOBS.table.c.kind == approval_steps.CALL_JOB
)
_KINDS: dict[str, Select[tuple[str]]] = {
    "messages in the outbox": _IN_THE_OUTBOX,
    "conversations that were being answered": _ANSWERING,
    "conversations whose follow-up or reminder has fallen due": _DUE,
    "running campaigns": _RUNNING,
    "approved calls to tools": _APPROVED,
}
_BATCH = 200


async def count(database: Database, workspace: str) -> Counter[str]:
    counting = {kind: select(func.count()).select_from(ids.subquery()) for kind, ids in _KINDS.items()}
    return Counter({kind: (await database.one(each, owner=workspace))[0] for kind, each in counting.items()})


async def give_up(database: Database, workspace: str) -> None:
    """Nothing of it is sent. Whatever a contact was owed reaches the queue, where a person can see what they got."""
    for (id_,) in await database.rows(_RUNNING, owner=workspace):
        await campaigns.end(database, id_, CAMPAIGN_STATE_STOPPED, "a backup was restored")
    while rows := await database.rows(_IN_THE_OUTBOX.limit(_BATCH), owner=workspace):
        failures = [pb.DeliveryReport(id=id_, state=pb.DELIVERY_STATE_FAILED, detail=_WHY) for (id_,) in rows]
        await reports.record(database, workspace, failures, only_waiting=True)
    ids = {approvals.conversation_of(id_) for (id_,) in await database.rows(_APPROVED, owner=workspace)}
    ids.update(id_ for (id_,) in await database.rows(_ANSWERING.union(_DUE), owner=workspace))
    for id_ in ids:
        for state in await conversations.family(database, workspace, id_):
            await changes.make(database, state, _give_up)


def _give_up(change: Change) -> bool:
    state = change.state
    for call in approvals.calls_in(state):
        if call.approval.state == APPROVAL_STATE_APPROVED:
            approval_steps.end(change, call, APPROVAL_STATE_FAILED, "It may or may not have been done.")
    if state.pending or state.turn_id:
        # As when a person takes over and hands back: the waiting messages get their outcome, and later ones an answer.
        reason = state.pause_reason
        change.pause(pb.PAUSE_REASON_OPERATOR)
        state.pause_reason = reason
        queue.join(state, pb.WAITING_REASON_UNDELIVERABLE)
    while missed := schedule.due(state, state.now):
        schedule.remove(state, missed.id)
        detail = missed.instruction or missed.template or "an answer"
        change.notify(pb.Notice(kind=pb.NOTICE_KIND_FOLLOW_UP_MISSED, detail=detail, cause=_WHY))
    if (state.follow_up_at or 0) <= state.now:
        state.follow_up_at = None
    return True
