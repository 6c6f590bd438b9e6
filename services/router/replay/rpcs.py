"""`ListTurns`, `ExplainTurn` and `ReplayTurn`."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import lru_cache, partial

from repasse.v1 import replay_pb2 as pb
from repasse.v1.config_pb2 import Version
from repasse.v1.turn_pb2 import REMARK_KIND_OUTAGE, Turn
from repasse.v1.workspace_pb2 import Agent

from ...runtime.database import Database
from ...runtime.errors import InvalidArgument, ResourceExhausted
from ...runtime.fair_limiter import FairLimiter
from ...runtime.paging import LARGEST_NUMBER, cut_page, page_size, read_token
from ...runtime.rpc.peers import Peers
from ...runtime.settings import Settings
from ...team.faults import refuse
from ...team.names import root_with_id
from ...team.prices import price_of
from ...team.stages import funnel_named
from ...team.stand_ins import NoStandIn
from ...translation import ENGLISH, LANGUAGES, _, speaking
from ..agents.context import Executor
from ..agents.trail import Trail
from ..conversations import storage as conversations
from ..flags.rules import quoted
from ..teams import check_workspace, prepare_file
from ..turns import storage as turns
from ..turns.scheduler import Scheduler
from . import past as pasts
from . import rules
from .explaining import PromptCollector, contact_in, make_whole
from .past import NotReplayable, Past
from .recording import moved_to
from .replayer import Replayer


class ReplayRpcs:
    def __init__(
        self,
        database: Database,
        peers: Peers,
        settings: Settings,
        executor: Executor,
        scheduler: Scheduler,
        replayer: Replayer,
    ) -> None:
        self._database, self._peers, self._executor = database, peers, executor
        self._scheduler, self._replayer = scheduler, replayer
        self._price_of = lru_cache(maxsize=256)(partial(price_of, work="chat", settings=settings))
        # Fewer than the places for turns with large files, so that a live turn always finds one.
        self._limiter = FairLimiter("replays", slots=6, each=3, max_waiting=1_000)

    async def ListTurns(self, request: pb.ListTurnsRequest) -> pb.ListTurnsResponse:
        size, start = page_size(request.page_size), read_token(request.page_token, (LARGEST_NUMBER, ""))
        if not (found := await turns.newest(self._database, request.workspace, start, size + 1)):
            await check_workspace(self._peers, request.workspace)
        page, token = cut_page(found, size, lambda turn: (turn.end_time.ToMicroseconds(), turn.id))
        return pb.ListTurnsResponse(turns=page, next_page_token=token)

    async def ExplainTurn(self, request: pb.ExplainTurnRequest) -> pb.ExplainTurnResponse:
        stored, response = await self._stored(request.workspace, request.turn_id), pb.ExplainTurnResponse()
        if request.show_prompts:
            try:
                async with self._slot(request.workspace):
                    await self._add_prompts(request.workspace, stored, response)
            except NotReplayable as why:
                response.caveats.append(f"Its prompts cannot be built again: {why}.")
        if stored.recording:
            make_whole(stored.turn, stored.recording)
            response.MergeFrom(pb.ExplainTurnResponse(contact=contact_in(stored.recording)))
        response.turn.CopyFrom(stored.turn)
        return response

    async def ReplayTurn(self, request: pb.ReplayTurnRequest) -> pb.ReplayTurnResponse:
        if (language := request.language_code or ENGLISH) not in LANGUAGES:
            raise InvalidArgument.at("language_code", "use en or pt-BR")
        async with self._slot(request.workspace):
            stored = await self._stored(request.workspace, request.turn_id)
            with speaking(language):
                response = await self._compare(request, stored)
        state = await conversations.get(self._database, stored.turn.conversation_id)
        if state and state.contact_id:
            response.conversation_id, response.contact_id = state.id, state.contact_id
        return response

    async def _compare(self, request: pb.ReplayTurnRequest, stored: turns.StoredTurn) -> pb.ReplayTurnResponse:
        prepared = await prepare_file(self._peers, request, embed=not request.dry_run)
        refuse(prepared.faults)
        if prepared.embedding:
            why = "the new documents are still being embedded; try again shortly"
            raise ResourceExhausted(why, reason="EMBEDDING", retry_after=1)
        try:
            past = await pasts.load(self._database, self._peers, stored)
            root = _root_for(past, prepared.version)
        except NotReplayable as why:
            return pb.ReplayTurnResponse(status=pb.REPLAY_STATUS_NOT_REPLAYABLE, reason=str(why))
        response = pb.ReplayTurnResponse(
            question=quoted(one.message for one in past.claim.pending),
            before=rules.summary_of(past.turn, past.recording.moved_to or past.recording.record.deal.stage),
        )
        ran_on = await self._peers.versions.numbered(request.workspace, past.turn.version)
        pasts.follow_renamed_fields(past, ran_on, prepared.version)
        pasts.enter_funnel(past, funnel_named(prepared.version.file, root.funnel))
        if request.dry_run:
            estimate = partial(rules.estimate, past.turn, prepared.version.file, root, self._price_of)
            usage, unpriced = await asyncio.to_thread(estimate)
            response.MergeFrom(
                pb.ReplayTurnResponse(status=pb.REPLAY_STATUS_READY, usage=usage, unpriced_models=unpriced)
            )
        else:
            await self._replay(past, prepared.version, root, response)
        response.caveats.extend(past.caveats)
        response.approximate = bool(response.caveats)
        return response

    @asynccontextmanager
    async def _slot(self, workspace: str) -> AsyncIterator[None]:
        """A replay takes no turn's slot, and does not start while a live message would have to wait for one."""
        async with self._limiter.slot(workspace):
            if self._scheduler.is_full_for(workspace):
                why = "live turns come first, and the router is busy with them; try again shortly"
                raise ResourceExhausted(why, reason="LIVE_TURNS_WAITING", retry_after=1)
            yield

    async def _stored(self, workspace: str, turn_id: str) -> turns.StoredTurn:
        if (stored := await turns.with_recording(self._database, workspace, turn_id)) is None:
            raise turns.not_found(turn_id)
        return stored

    async def _replay(self, past: Past, version: Version, root: Agent, response: pb.ReplayTurnResponse) -> None:
        trail, stage = Trail(), past.recording.record.deal.stage
        try:
            result = await self._replayer.run(past, version, root, self._executor, trail)
        except NoStandIn as call:
            response.status, response.reason = (
                pb.REPLAY_STATUS_DIVERGED,
                _("the turn recorded no call %(call)s", call=call),
            )
            response.after.CopyFrom(rules.summary_of(Turn(trail=trail.steps), stage))
        else:
            response.after.CopyFrom(rules.summary_of(result.turn, moved_to(result.changes.changes) or stage))
            # An older trail has its faults in English alone.
            with speaking(ENGLISH):
                before = rules.summary_of(past.turn, response.before.stage)
                after = rules.summary_of(result.turn, response.after.stage)
            response.differences.extend(rules.differences(before, after))
            response.status = pb.REPLAY_STATUS_CHANGED if response.differences else pb.REPLAY_STATUS_SAME
            if result.turn.HasField("error") and not result.turn.HasField("held_reply"):
                response.status, response.reason = pb.REPLAY_STATUS_FAILED, result.turn.error.message
        outages = rules.remarks_in(trail.steps, REMARK_KIND_OUTAGE)
        past.caveats.extend(_("In the replay, %(outage)s.", outage=detail) for detail in outages)
        response.trail.extend(trail.steps)
        response.usage.CopyFrom(trail.usage())

    async def _add_prompts(self, workspace: str, stored: turns.StoredTurn, response: pb.ExplainTurnResponse) -> None:
        past = await pasts.load(self._database, self._peers, stored)
        version = await self._peers.versions.numbered(workspace, past.turn.version)
        if version.number != past.turn.version:
            raise NotReplayable(f"version {past.turn.version} has been deleted")
        collector = PromptCollector(self._peers, past.turn)
        await self._replayer.run(past, version, _root_for(past, version), collector, Trail(), checks_schemas=False)
        response.prompts.extend(collector.prompts)
        response.caveats.extend(past.caveats)
        response.caveats.extend(f"The prompt of {path} could not be built again." for path in sorted(collector.unshown))


def _root_for(past: Past, version: Version) -> Agent:
    if (root := root_with_id(version, past.claim.state.agent_id)) is None:
        raise NotReplayable(_("the team has no root agent %(id)s", id=repr(past.claim.state.agent_id)))
    return root
