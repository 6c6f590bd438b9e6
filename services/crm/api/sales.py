"""The RPCs that work on many contacts at once: reports, moves of a whole stage, imports and exports."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

from repasse.v1 import crm_pb2
from repasse.v1 import sales_pb2 as pb
from repasse.v1.roles_pb2 import ROLE_BUILDER
from repasse.v1.usage_pb2 import GetUsageRequest

from ...runtime.auth import CALLER
from ...runtime.database import Database
from ...runtime.errors import InvalidArgument, NotFound, RepasseError
from ...runtime.fair_limiter import FairLimiter
from ...runtime.fields import check_text
from ...runtime.rpc.peers import Peers
from ...team import limits, phones
from ...team.imports import MAX_ROWS, Skip, in_batches
from ...team.stages import funnel_named, stage_names
from ..rules.deals import StageMove
from ..rules.funnels import KnownFunnel, KnownStage
from ..rules.imports import Reader, Wanted
from ..rules.names import key_of
from ..rules.reports import add_cost
from ..storage import bulk_moves, contacts, deal_fields, imports, reports
from ..storage.field_keys import use_latest_keys
from ..storage.funnels import Funnels
from .actors import actor_of

# A transaction holds its contacts, and on SQLite the database, so a live turn waits for this many rows at most.
_ROWS_AT_ONCE = 100
_EXPORTED_AT_ONCE = 200
_USAGE_SECONDS = 3


class SalesRpcs:
    def __init__(self, database: Database, funnels: Funnels, peers: Peers) -> None:
        self._database, self._funnels, self._peers = database, funnels, peers
        # These must leave connections for live turns.
        self._reports = FairLimiter("reports", slots=2, each=1, max_waiting=32)
        self._writes = FairLimiter("imports and moves of whole stages", slots=3, each=2, max_waiting=16)

    async def GetFunnelReport(self, request: pb.GetFunnelReportRequest) -> pb.GetFunnelReportResponse:
        workspace = request.workspace
        if not (name := request.funnel or await self._only_funnel(workspace)):
            raise NotFound("no funnel is published; declare one under `funnels`", reason="FUNNEL_NOT_FOUND")
        funnel = await self._funnel(workspace, name)
        version = await self._funnels.follow_current(workspace)
        file = await self._funnels.file(workspace, version)
        async with self._reports.slot(workspace):
            report = await reports.report(self._database, funnel, request, version, file.time_zone)
        if file.HasField("currency"):
            report.currency.CopyFrom(file.currency)
        if CALLER.get().role >= ROLE_BUILDER:
            period = GetUsageRequest(workspace=workspace, start_time=report.start_time, end_time=report.end_time)
            with suppress(RepasseError):
                add_cost(report, (await self._peers.router.GetUsage(period, timeout=_USAGE_SECONDS)).rows, file)
        return report

    async def MoveStageDeals(self, request: pb.MoveStageDealsRequest) -> pb.MoveStageDealsResponse:
        workspace, actor = request.workspace, actor_of(request.author, crm_pb2.ACTOR_KIND_STAGE_MOVE)
        check_text("from_stage", request.from_stage, limits.NAME, required=True)
        version = await self._funnels.follow_current(workspace, fresh=True)
        funnel = await self._funnel(workspace, request.funnel)
        to_funnel = await self._funnel(workspace, request.to_funnel) if request.to_funnel else funnel
        retired = next((stage for stage in funnel.retired if stage.key == key_of(request.from_stage)), None)
        source, to = retired or funnel.stage(request.from_stage, "from_stage"), to_funnel.stage(request.stage)
        if (funnel.key, source.key) == (to_funnel.key, to.key):
            raise InvalidArgument.at("stage", "is the stage that the deals are in")
        is_dropped = source.version < version
        is_rename = is_dropped and source.kind == to.kind and await self._is_newer(to_funnel, to, source)
        async with self._writes.slot(workspace):
            move = StageMove(funnel, source, to_funnel, to, is_dropped, is_rename)
            return await bulk_moves.empty_stage(self._database, move, actor)

    async def ImportContacts(self, request: pb.ImportContactsRequest) -> pb.ImportContactsResponse:
        if len(request.rows) > MAX_ROWS:
            raise InvalidArgument.at("rows", f"has {len(request.rows):,} rows; the limit is {MAX_ROWS:,}")
        actor, reader = actor_of(request.author, crm_pb2.ACTOR_KIND_IMPORT), await self._reader(request)
        per_deal = deal_fields.keys_in(await self._funnels.file(request.workspace))
        results: dict[int, pb.ImportResult] = {}
        wanted: list[tuple[int, Wanted]] = []
        async with self._writes.slot(request.workspace):
            for place, row in enumerate(request.rows):
                use_latest_keys(row.fields)
                try:
                    wanted.append((place, reader.read(row)))
                except Skip as skip:
                    results[place] = skip.result
                # Reading a number is slow, and turns share this loop.
                await asyncio.sleep(0)
            for some in in_batches([row.identities[0].keys[0] for _, row in wanted], _ROWS_AT_ONCE):
                done = await imports.run(self._database, request, [wanted[at][1] for at in some], actor, per_deal)
                results.update(zip((wanted[at][0] for at in some), done, strict=True))
        return pb.ImportContactsResponse(results=[results[place] for place in range(len(request.rows))])

    async def ExportContacts(
        self, request: crm_pb2.ExportContactsRequest
    ) -> AsyncIterator[crm_pb2.ExportContactsResponse]:
        await self._funnels.follow_current(request.workspace)
        listing = crm_pb2.ListContactsRequest(workspace=request.workspace, tag=request.tag, page_size=_EXPORTED_AT_ONCE)
        while True:
            page = await contacts.page(self._database, listing, "")
            yield crm_pb2.ExportContactsResponse(contacts=page.contacts)
            if not page.next_page_token:
                return
            listing.page_token = page.next_page_token

    async def _funnel(self, workspace: str, name: str, stage: str = "") -> KnownFunnel:
        check_text("funnel", name, limits.NAME, required=True)
        check_text("stage", stage, limits.NAME)
        return await self._funnels.current(workspace, name, stage=stage)

    async def _only_funnel(self, workspace: str) -> str:
        """Empty if none is published."""
        version = await self._funnels.follow_current(workspace, fresh=True)
        names = [funnel.name for funnel in (await self._funnels.file(workspace, version)).funnels]
        if len(names) > 1:
            raise InvalidArgument.at("funnel", f"is required; use one of: {', '.join(names)}")
        return "".join(names)

    async def _is_newer(self, funnel: KnownFunnel, stage: KnownStage, dropped: KnownStage) -> bool:
        """Whether the last version that had the dropped stage lacked this one."""
        try:
            file = await self._funnels.file(funnel.workspace, dropped.version)
        except NotFound:  # A sandbox's old versions are deleted.
            return False
        names = stage_names(funnel_named(file, funnel.name))
        return stage.version > dropped.version and stage.key not in map(key_of, names)

    async def _reader(self, request: pb.ImportContactsRequest) -> Reader:
        workspace, region = request.workspace, request.region.upper()
        if region and not phones.is_region(region):
            raise InvalidArgument.at("region", "must be a country's two letters, such as BR")
        funnels, name = await self._funnels.all(workspace), request.funnel
        if name:
            await self._funnel(workspace, name)
        elif any(row.stage.strip() for row in request.rows):
            name = await self._only_funnel(workspace)
        return Reader(await self._funnels.file(workspace), region, funnels, name)
