"""Takes conversations from someone whose last key was revoked. A job does it, so the router may be down meanwhile."""

from contextlib import suppress

from repasse.v1.config_pb2 import ApiKey
from repasse.v1.router_pb2 import AssignConversationRequest, ConversationPrecondition, ListConversationsRequest

from ...runtime.database import Database
from ...runtime.errors import Aborted, NotFound
from ...runtime.ids import new_id
from ...runtime.jobs import Job, JobKind, Runner
from ...runtime.rpc.peers import Peers
from ..storage import api_keys
from ..storage.tables import JOBS

_JOB = "departure"


class Departures:
    def __init__(self, database: Database, peers: Peers, runner: Runner) -> None:
        self._database, self._peers, self._runner = database, peers, runner
        runner.register(_JOB, JobKind(self._unassign_some, seconds=60, longest_wait=60))

    async def revoke(self, workspace: str, key_id: str) -> ApiKey:
        async with self._database.transaction() as transaction:
            if (key := await api_keys.revoke(transaction, workspace, key_id)).name:
                await JOBS.add(transaction, new_id("job"), workspace, _JOB, subject=key.name)
        self._runner.wake(workspace)
        return key

    async def _unassign_some(self, job: Job) -> float | None:
        workspace, name, router = job.workspace, job.subject, self._peers.router
        if name in await api_keys.people(self._database, workspace):
            return None
        page = await router.ListConversations(ListConversationsRequest(workspace=workspace, assignee=name))
        request = AssignConversationRequest(workspace=workspace, precondition=ConversationPrecondition(assignee=name))
        for conversation in page.conversations:
            request.conversation_id = conversation.id
            with suppress(Aborted, NotFound):
                await router.AssignConversation(request)
        return 0 if page.next_page_token else None
