"""The RPCs that create, show and stop campaigns."""

import time
from contextlib import suppress

from repasse.v1 import campaigns_pb2 as pb
from repasse.v1.config_pb2 import Version
from repasse.v1.crm_pb2 import GetFunnelRequest

from ...runtime.auth import CALLER
from ...runtime.database import Database
from ...runtime.errors import Aborted, AlreadyExists, FailedPrecondition, InvalidArgument, Unavailable
from ...runtime.fair_limiter import FairLimiter
from ...runtime.fields import check_text
from ...runtime.ids import new_id
from ...runtime.jobs import Runner
from ...runtime.paging import DEFAULT_SIZE, cut_page, page_size, read_token
from ...runtime.rpc.peers import Peers
from ...runtime.times import now_microseconds
from ...runtime.workspaces import is_sandbox
from ...team import limits
from ...team.agents import CLOCK
from ...team.names import id_of, name_of, root_with_id
from ...team.stages import matches, stage_names
from ..tables import JOBS
from ..teams import check_workspace, no_connection, template_named
from ..validation import check_count, check_time
from . import audience, recipients, storage
from .job import target_of
from .rules import EVOLUTION_PER_DAY, Target, etag_of

_MAX_STAGES, _MAX_TAGS = 100, 20


class CampaignRpcs:
    def __init__(self, database: Database, peers: Peers, runner: Runner) -> None:
        self._database, self._peers, self._runner = database, peers, runner
        self._limiter = FairLimiter("counts of an audience", slots=2, each=1, max_waiting=32)

    async def CreateCampaign(self, request: pb.CreateCampaignRequest) -> pb.CreateCampaignResponse:
        workspace, request.name = request.workspace, request.name.strip()
        _check(request)
        if earlier := await self._earlier(request):
            return earlier
        version = await self._peers.versions.current(workspace, fresh=True)
        target = _target(version, request)
        response = pb.CreateCampaignResponse(campaign=await self._planned(version, target, request))
        async with self._limiter.slot(workspace):
            ids = await audience.gather(self._database, self._peers, workspace, target, response)
        response.etag = etag_of(response.campaign, request.start_time.seconds, ids)
        if request.etag and request.etag != response.etag:
            raise Aborted("etag: the campaign is no longer as its dry run was; do that again", reason="ETAG_MISMATCH")
        if not (request.dry_run or await self._start(request, response.campaign, target, ids)):
            return await self._earlier(request) or response
        response.campaign.connection = target.connection.name
        return response

    async def GetCampaign(self, request: pb.GetCampaignRequest) -> pb.GetCampaignResponse:
        campaign = await self._shown(
            request.workspace, await storage.named(self._database, request.workspace, request.id)
        )
        if campaign.progress.skipped:
            campaign.skipped_because.update(await recipients.skipped_because(self._database, campaign.id))
        if not request.progress_only:
            async with self._limiter.slot(request.workspace):
                results = await audience.results_of(self._database, self._peers, request.workspace, campaign.id)
            campaign.results.CopyFrom(results)
        return pb.GetCampaignResponse(campaign=campaign)

    async def ListCampaigns(self, request: pb.ListCampaignsRequest) -> pb.ListCampaignsResponse:
        # Ids sort by age, and all of them before "z" in any collation.
        size, (before,) = min(page_size(request.page_size), DEFAULT_SIZE), read_token(request.page_token, ("z",))
        await check_workspace(self._peers, request.workspace)
        found = await storage.page(self._database, request.workspace, before, size + 1)
        page, token = cut_page(found, size, lambda campaign: (campaign.id,))
        shown = [await self._shown(request.workspace, campaign) for campaign in page]
        return pb.ListCampaignsResponse(campaigns=shown, next_page_token=token)

    async def StopCampaign(self, request: pb.StopCampaignRequest) -> pb.StopCampaignResponse:
        workspace, id_ = request.workspace, (await storage.named(self._database, request.workspace, request.id)).id
        await storage.end(self._database, id_, pb.CAMPAIGN_STATE_STOPPED)
        return pb.StopCampaignResponse(
            campaign=await self._shown(workspace, await storage.named(self._database, workspace, id_))
        )

    async def _earlier(self, request: pb.CreateCampaignRequest) -> pb.CreateCampaignResponse | None:
        """A name is taken once, so that a command that is run twice writes to nobody twice."""
        if not (request.name and (found := await storage.find(self._database, request.workspace, request.name))):
            return None
        if request.dry_run or not request.request_id or request.request_id != found.request_id:
            raise AlreadyExists(
                f"name: there is a campaign named {request.name!r}; choose another", reason="CAMPAIGN_EXISTS"
            )
        return pb.CreateCampaignResponse(campaign=await self._shown(request.workspace, found.campaign))

    async def _planned(self, version: Version, target: Target, request: pb.CreateCampaignRequest) -> pb.Campaign:
        template = template_named(version, target.agent_id, target.connection_id, request.template)
        if not template.text.strip():
            why = f"template: {template.name!r} needs its `text`, or no agent knows what a contact replies to"
            raise FailedPrecondition(why, reason="TEMPLATE_UNUSABLE")
        campaign = pb.Campaign(
            name=request.name,
            audience=request.audience,
            connection=target.connection_id,
            template=template,
            allowed_hours=request.allowed_hours if request.HasField("allowed_hours") else None,
            per_day=request.per_day or EVOLUTION_PER_DAY * target.connection.HasField("evolution"),
            author=CALLER.get().name,
        )
        campaign.create_time.FromMicroseconds(now_microseconds())
        campaign.start_time.FromMicroseconds(
            max(request.start_time.ToMicroseconds(), campaign.create_time.ToMicroseconds())
        )
        root, whom = root_with_id(version, target.agent_id), campaign.audience
        if {field.name for field, _ in whom.ListFields()} != {"tags"}:
            if not (name := whom.funnel or (root.funnel if root else "")):
                raise InvalidArgument.at("audience.funnel", "is required, as the connection's root has none")
            funnel = (await self._peers.crm.GetFunnel(GetFunnelRequest(workspace=request.workspace, name=name))).funnel
            whom.funnel, stages = funnel.name, stage_names(funnel)
            for index, pattern in enumerate(whom.stages):
                if not any(matches(pattern, stage) for stage in stages):
                    why = f"{pattern!r} is not in the funnel {funnel.name!r}; use one of: {', '.join(stages)}"
                    raise InvalidArgument.at(f"audience.stages[{index}]", why)
        return campaign

    async def _start(
        self, request: pb.CreateCampaignRequest, campaign: pb.Campaign, target: Target, ids: list[str]
    ) -> bool:
        """False if its name has been taken meanwhile."""
        workspace, campaign.id, campaign.state = request.workspace, new_id("campaign"), pb.CAMPAIGN_STATE_RUNNING
        in_turn = {"ordering_key": f"{workspace}/{target.connection_id}", "position": campaign.start_time.seconds}
        async with self._database.transaction() as transaction:
            if not await storage.add(transaction, workspace, campaign, request.request_id):
                return False
            await recipients.add(transaction, campaign.id, ids)
            columns = {"subject": campaign.id, **(in_turn if target.connection.HasField("evolution") else {})}
            await JOBS.add(transaction, storage.job_id(campaign.id), workspace, storage.JOB, 0, **columns)
        self._runner.wake(workspace)
        return True

    async def _shown(self, workspace: str, campaign: pb.Campaign) -> pb.Campaign:
        campaign.progress.CopyFrom(await recipients.progress(self._database, campaign.id))
        with suppress(Unavailable):
            names = (await self._peers.versions.current(workspace)).names.connections
            campaign.connection = name_of(names, campaign.connection) or campaign.connection
        return campaign


def _target(version: Version, request: pb.CreateCampaignRequest) -> Target:
    """A sandbox sends nothing."""
    names = [one.name for one in version.file.connections if not is_sandbox(request.workspace)]
    if not names or (len(names) > 1 and not request.connection):
        why = f"name one of: {', '.join(names)}" if names else "a campaign needs one, and the workspace has none"
        raise FailedPrecondition(f"connection: {why}", reason="CONNECTION_REQUIRED")
    if (target := target_of(version, id_of(version.names.connections, request.connection or names[0]))) is None:
        raise no_connection(version, request.connection)
    return target


def _check(request: pb.CreateCampaignRequest) -> None:
    whom, hours = request.audience, request.allowed_hours
    check_text("name", request.name, limits.NAME, required=not request.dry_run)
    check_text("request_id", request.request_id, limits.REQUEST_ID)
    check_text("template", request.template, limits.DRAFT_NAME, required=True)
    if not whom.ListFields():
        raise InvalidArgument.at("audience", "is required; give it a funnel, stages or tags")
    for field, names, limit in (("stages", whom.stages, _MAX_STAGES), ("tags", whom.tags, _MAX_TAGS)):
        check_count(f"audience.{field}", names, limit)
        for index, name in enumerate(names):
            check_text(f"audience.{field}[{index}]", name, limits.NAME, required=True)
    for field, moment in (
        ("audience.moved_after", whom.moved_after),
        ("audience.moved_before", whom.moved_before),
        ("start_time", request.start_time),
    ):
        check_time(field, moment)
    if request.HasField("start_time") and not -5 * 60 <= request.start_time.seconds - time.time() <= 366 * 86_400:
        raise InvalidArgument.at("start_time", "must be from five minutes ago to a year ahead")
    if request.per_day < 0:
        raise InvalidArgument.at("per_day", "cannot be negative")
    is_valid = CLOCK.fullmatch(hours.start) and CLOCK.fullmatch(hours.end) and all(1 <= day <= 7 for day in hours.days)
    if request.HasField("allowed_hours") and not is_valid:
        raise InvalidArgument.at(
            "allowed_hours", "needs a start and an end as HH:MM, and any days from Monday to Sunday"
        )
