"""The RPCs by which people see and decide approvals."""

from collections.abc import Sequence
from dataclasses import dataclass

from repasse.v1 import router_pb2 as pb

from ...runtime.auth import CALLER
from ...runtime.database import Database
from ...runtime.errors import NotFound
from ...runtime.fields import check_text
from ...runtime.jobs import Runner
from ...runtime.paging import cut_page, page_size, read_token
from ..conversations import storage as conversations
from ..conversations.state import State
from ..queue.assignment import changing
from ..turns.scheduler import Scheduler
from . import rules, steps, storage

_MAX_PAGE = 50
_NOTE_CHARS = 2_000


@dataclass(frozen=True)
class ApprovalRpcs:
    database: Database
    scheduler: Scheduler
    runner: Runner

    async def ListApprovals(self, request: pb.ListApprovalsRequest) -> pb.ListApprovalsResponse:
        states: Sequence[State]
        if request.conversation_id:
            states, token = await conversations.named(self.database, request.workspace, request.conversation_id), ""
        else:
            size, (since, after) = min(page_size(request.page_size), _MAX_PAGE), read_token(request.page_token, (0, ""))
            found = await storage.waiting(self.database, request.workspace, since, after, size + 1)
            states, token = cut_page(found, size, lambda one: (one.approval_at or 0, one.id))
        pending = [approval for state in states for approval in rules.pending_in(state)]
        return pb.ListApprovalsResponse(approvals=pending, next_page_token=token)

    async def DecideApproval(self, request: pb.DecideApprovalRequest) -> pb.DecideApprovalResponse:
        check_text("id", request.id, _NOTE_CHARS, required=True)
        check_text("note", request.note, _NOTE_CHARS)
        conversation_id = rules.conversation_of(request.id) or "?"
        try:
            async with changing(self.database, request.workspace, conversation_id) as (_, family):
                approval = steps.decide(family[0], request, CALLER.get())
        except NotFound:
            raise steps.not_found(request.id) from None
        self.scheduler.act_on([change.state for change in family])
        self.runner.wake(request.workspace)
        return pb.DecideApprovalResponse(approval=approval)
