"""Part of step 3. Reads contacts' records from the CRM, in one call for the turns that ask at about the same time."""

import asyncio
import copy
from functools import partial

from repasse.internal.v1.crm_pb2 import BatchGetContactRecordsRequest, ContactRecord, GetContactRecordRequest

from ...runtime.errors import RepasseError, Unavailable
from ...runtime.rpc.peers import Peers

MAX_CONTACTS = 25
"""So many of the largest records fit in one message."""
MAX_WAIT_SECONDS = 0.05
"""For the call under way, so a replica of the CRM that has frozen holds back only the turns that it was asked about."""

_Scope = tuple[str, str, int]
"""A workspace, a funnel and a version."""


class _Batch:
    def __init__(self, peers: Peers, request: BatchGetContactRecordsRequest, before: "_Batch | None") -> None:
        self.request, self._is_sent = request, False
        self.records = asyncio.create_task(self._read(peers, before))

    @property
    def has_room(self) -> bool:
        return not self._is_sent and len(self.request.contact_ids) < MAX_CONTACTS

    async def _read(self, peers: Peers, before: "_Batch | None") -> dict[str, ContactRecord]:
        if before:
            await asyncio.wait([before.records], timeout=MAX_WAIT_SECONDS)
        self._is_sent = True
        try:
            found = await peers.crm_internal.BatchGetContactRecords(self.request)
        except Unavailable:
            raise
        except RepasseError:
            return {}  # Each turn then reads alone, so that one contact's fault is not its neighbours' too.
        return {record.contact_id: record for record in found.records}


class Records:
    """A lone read leaves at once. One that meets a call under way goes in the next, so it is never stale."""

    def __init__(self, peers: Peers) -> None:
        self._peers = peers
        self._latest: dict[_Scope, _Batch] = {}

    async def get(self, workspace: str, contact_id: str, funnel: str, version: int) -> ContactRecord:
        batch = self._latest.get(scope := (workspace, funnel, version))
        if batch is None or not batch.has_room:
            request = BatchGetContactRecordsRequest(workspace=workspace, funnel=funnel, version=version)
            batch = self._latest[scope] = _Batch(self._peers, request, batch)
            batch.records.add_done_callback(partial(self._ended, scope, batch))
        batch.request.contact_ids.append(contact_id)
        if (record := (await asyncio.shield(batch.records)).get(contact_id)) is not None:
            # Two conversations of one contact may be in the batch, and their turns must not share a record.
            return copy.copy(record)
        alone = GetContactRecordRequest(workspace=workspace, contact_id=contact_id, funnel=funnel, version=version)
        return (await self._peers.crm_internal.GetContactRecord(alone)).record

    def _ended(self, scope: _Scope, batch: _Batch, records: asyncio.Task[dict[str, ContactRecord]]) -> None:
        # Reading the exception keeps asyncio from logging one whose turns were all cancelled.
        if not records.cancelled():
            records.exception()
        if self._latest.get(scope) is batch:
            del self._latest[scope]
