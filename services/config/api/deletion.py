"""Deletes a workspace from every service. A job does it, so a crash or an outage only delays it."""

import asyncio
from contextlib import suppress

from repasse.internal.v1.crm_pb2 import PurgeContactsRequest
from repasse.internal.v1.router_service_pb2 import PurgeConversationsRequest
from repasse.v1.config_pb2 import DeleteWorkspaceRequest, DeleteWorkspaceResponse

from ...runtime.database import Database
from ...runtime.errors import InvalidArgument, NotFound, Unavailable
from ...runtime.jobs import Job, JobKind, Runner
from ...runtime.rpc.peers import Peers
from ...runtime.workspaces import SLUG, SLUG_RULE, with_sandbox
from ..storage import ownership, tables, workspaces

_JOB = "deletion"
_NOBODY = ""
"""The job's workspace, since the deleted one's jobs go with it."""
_SETTLING_SECONDS = 2.5
"""By then every cache has dropped the workspace, what was counted in memory is written, and channels has heard."""
_PURGE_SECONDS = 600
_POLL_SECONDS = 0.2


class Deletions:
    def __init__(self, database: Database, peers: Peers, runner: Runner) -> None:
        self._database, self._peers, self._runner = database, peers, runner
        runner.register(_JOB, JobKind(self._purge, seconds=None, first_wait=1, longest_wait=5))

    async def DeleteWorkspace(self, request: DeleteWorkspaceRequest) -> DeleteWorkspaceResponse:
        if not SLUG.fullmatch(name := request.workspace):
            raise InvalidArgument.at("workspace", SLUG_RULE)
        async with self._database.transaction() as transaction:
            if (is_deleted := (await workspaces.names(transaction)).get(name)) is None:
                raise NotFound(f"there is no workspace {name!r}", reason="WORKSPACE_NOT_FOUND")
            if not is_deleted:
                for each in with_sandbox(name):
                    await ownership.mark_deleted(transaction, each)
                await tables.JOBS.add(transaction, f"{_JOB} {name}", _NOBODY, _JOB, subject=name)
        while await workspaces.is_being_deleted(self._database, name):
            self._runner.wake(_NOBODY)
            await asyncio.sleep(_POLL_SECONDS)
        with suppress(Unavailable):  # Only its name is still in the log.
            await self._database.overwrite_deleted()
        return DeleteWorkspaceResponse()

    async def _purge(self, job: Job) -> float | None:
        """Work that was under way may write a little more, so it goes on until a late round finds nothing."""
        name, router, crm = job.subject, self._peers.router_internal, self._peers.crm_internal
        found = (
            await router.PurgeConversations(PurgeConversationsRequest(workspace=name), timeout=_PURGE_SECONDS)
        ).found
        found |= (await crm.PurgeContacts(PurgeContactsRequest(workspace=name), timeout=_PURGE_SECONDS)).found
        found |= await ownership.OWNERSHIP.purge(self._database, name, sparing=[tables.workspaces])
        if found or job.age < _SETTLING_SECONDS:
            return max(0, _SETTLING_SECONDS - job.age)
        await self._database.overwrite_deleted()
        async with self._database.transaction() as transaction:
            for each in with_sandbox(name) if await tables.JOBS.finish(transaction, job) else ():
                await ownership.forget(transaction, each)
        return None
