"""Step 3. What a claimed turn comes to. Only an opt-out is stored here, so any of it may be done twice."""

import asyncio
import json
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from repasse.internal.v1.crm_pb2 import ApplyChangesRequest, ContactRecord
from repasse.internal.v1.executor_pb2 import Outcome, RunRequest
from repasse.internal.v1.router_pb2 import Checkpoint, TurnResult
from repasse.v1 import turn_pb2 as pb
from repasse.v1.config_pb2 import Version
from repasse.v1.crm_pb2 import Deal, GetContactRequest
from repasse.v1.router_pb2 import ScheduledFollowUp
from repasse.v1.workspace_pb2 import Agent, WorkspaceFile

from ...runtime.database import Database
from ...runtime.errors import NotFound, Unavailable
from ...runtime.retry import while_unavailable
from ...runtime.rpc.peers import Peers
from ...runtime.settings import Settings
from ...runtime.times import SECOND
from ...team import agents
from ...team.causes import cause
from ...team.names import root_with_id
from ...team.stand_ins import NoStandIn
from .. import metrics
from ..agents.context import Budget, Context
from ..agents.inputs import TurnInputs
from ..agents.member import Member
from ..agents.trail import Trail
from ..conversations import storage as conversations
from ..conversations.state import State
from ..deliveries.rules import conditions_of
from ..follow_ups import schedule
from ..follow_ups.rules import next_follow_up, rule_for
from ..learning.rules import RoutePredictor
from ..media.transcription import TranscriptionFailure, says_stop
from ..media.vision import wanted
from ..prompts.caching import cache_seconds_in
from ..replay.recording import add_recording
from ..summaries.rules import wants_summary
from ..usage.ledger import Ledger
from .attachments import Attachments
from .checkpoint import CheckpointedExecutor, add_cost, checkpoint_of
from .claim import MAX_EXPIRED_LEASES, Claim
from .executor import Capped, RunKeepsDying, executor_over
from .load_history import History, load_history
from .records import Records
from .result import capped_result, result_of
from .running import inputs_of, run_turn

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class NotDue:
    """The follow-up that the turn was claimed for is due later, or never."""

    until: int | None


@dataclass(frozen=True)
class Outage:
    """The turn met only a provider's outage, and waits for it to pass."""

    model: str
    until: int
    checkpoint: bytes


class Answerer:
    def __init__(
        self,
        database: Database,
        peers: Peers,
        ledger: Ledger,
        attachments: Attachments,
        predictor: RoutePredictor,
        settings: Settings,
    ) -> None:
        self._attachments, self._ledger, self._predictor = attachments, ledger, predictor
        self._database, self._peers, self._retry_seconds = database, peers, settings.turn_deadline_seconds
        self._executor = executor_over(peers, ledger, self._retry_seconds)
        self._cache_seconds_of, self._records = cache_seconds_in(settings), Records(peers)

    async def answer(self, claim: Claim, version: Version, trail: Trail) -> TurnResult | NotDue | Outage:
        state = claim.state
        root = root_with_id(version, state.agent_id)
        checkpoint = checkpoint_of(state.checkpoint)
        add_cost(checkpoint, trail)
        if root is None:
            reason, why = pb.FAILURE_REASON_CONFIGURATION, f"the root agent {state.agent_id!r} has been removed"
        elif state.turn_claims > MAX_EXPIRED_LEASES:
            reason, why = pb.FAILURE_REASON_ABANDONED, f"{MAX_EXPIRED_LEASES} leases expired on this turn"
        else:
            try:
                return await self._answer(claim, version, root, trail, checkpoint)
            except Capped as error:
                metrics.CAPPED_TURNS.inc()
                return await capped_result(claim, error.message, trail)
            except NoStandIn as call:
                reason, why = pb.FAILURE_REASON_NO_STAND_IN, str(call)
            except RunKeepsDying as error:
                reason, why = pb.FAILURE_REASON_ABANDONED, str(error)
            except Unavailable as error:
                if state.turn_follows_up and state.now < _last_moment(claim, root):
                    raise  # Nobody is waiting for it, so it is tried again.
                reason = pb.FAILURE_REASON_UNAVAILABLE
                why = f"unreachable for {self._retry_seconds:g}s: {error.message}"
            except Exception as error:
                if isinstance(error, NotFound) and error.reason == "CONTACT_NOT_FOUND":
                    raise
                log.exception("the turn met a fault")
                reason, why = pb.FAILURE_REASON_INTERNAL, "Repasse met a fault of its own; the router's log has it"
        return await result_of(claim, root, pb.TurnError(reason=reason, message=why), trail, None)

    async def _answer(
        self, claim: Claim, version: Version, root: Agent, trail: Trail, checkpoint: Checkpoint
    ) -> TurnResult | NotDue | Outage:
        state, file, member = claim.state, version.file, Member.of_root(root)
        if claim.restarted:
            trail.remark(member, pb.REMARK_KIND_RESTART)
        if state.awaited_model:
            why = cause(pb.CAUSE_KIND_MODEL_AWAITED, model=state.awaited_model, count=checkpoint.failed_calls)
            trail.remark(member, pb.REMARK_KIND_WAITED, why)
        untranscribed: dict[str, TranscriptionFailure] = {}
        if any(pending.message.attachments for pending in claim.pending):
            may_wait = _may_wait(claim, root)
            untranscribed = await self._attachments.transcribe_message(
                claim, file, member, trail, checkpoint, may_wait=may_wait
            )
            if may_wait and any(result.outage for result in untranscribed.values()):
                return Outage(file.transcription_model, _last_moment(claim, root), checkpoint.SerializeToString())
            if any(says_stop(pending.message, file) for pending in claim.pending):
                claim = replace(claim, record=None)
        look_up = partial(self._look_up, claim, file, root)
        record, history = await while_unavailable(look_up, self._retry_seconds)
        if record is not None and not (claim.pending or claim.scheduled):
            if (due := next_follow_up(file, root, record, state)) != state.now:
                return NotDue(due)
            if await self._goes_on_elsewhere(state, record):
                return NotDue(None)
        record = record and state.own_clock.record(record)
        inputs = inputs_of(claim, version, root, record, history, self._cache_seconds_of)
        if not wanted(inputs.messages, inputs.history):
            return await self._run_team_for(claim, inputs, history, trail, checkpoint)
        async with self._attachments.files_for_agents(claim, inputs.history, untranscribed, member, trail) as files:
            return await self._run_team_for(claim, replace(inputs, files=files), history, trail, checkpoint)

    async def _run_team_for(
        self, claim: Claim, inputs: TurnInputs, history: History, trail: Trail, checkpoint: Checkpoint
    ) -> TurnResult | Outage:
        state, root, record, scheduled = claim.state, inputs.root, inputs.record, claim.scheduled
        executor, until = CheckpointedExecutor(partial(self._run, state), checkpoint), _last_moment(claim, root)
        max_calls = partial(self._ledger.max_calls, state.workspace, agents.max_model_calls(root))
        budget, outputs = (
            Budget(await while_unavailable(max_calls, self._retry_seconds)),
            json.loads(state.outputs or "{}"),
        )
        context = Context(
            inputs, executor, trail, budget, outputs, may_wait=_may_wait(claim, root), predictor=self._predictor
        )
        earlier = await self._closed_since(scheduled, state, record) if scheduled and record else []
        result, notice, goes_in_a_pause = await run_turn(claim, context, earlier)

        if context.may_wait and isinstance(result, pb.TurnError) and result.passing:
            return Outage(
                trail.model_down or Member.of_root(root).model, until, executor.checkpoint().SerializeToString()
            )
        for step in executor.unused_steps():
            trail.add(step)
        turn_result = await result_of(claim, root, result, trail, record, wrote=context.evidence.wrote)
        turn_result.notices.extend(filter(None, [notice]))
        if turn_result.proactive:
            rule = rule_for(root, record) if record and not scheduled else None
            turn_result.conditions.CopyFrom(conditions_of(rule, inputs.file))
            turn_result.conditions.goes_in_a_pause = goes_in_a_pause
        add_recording(turn_result, state, history, context, earlier)
        turn_result.wants_summary = wants_summary(inputs, turn_result.turn)
        return turn_result

    async def _run(self, state: State, request: RunRequest, report: Callable[[pb.TrailStep], None]) -> Outcome:
        """An opt-out is applied at once, so that it stands if the turn then fails, waits or is discarded."""
        try:
            outcome = await self._executor(request, report)
        except Capped as capped:
            await self._apply_opt_out(state, request, capped.outcome)
            raise
        await self._apply_opt_out(state, request, outcome)
        return outcome

    async def _apply_opt_out(self, state: State, request: RunRequest, outcome: Outcome) -> None:
        if changes := [change for change in outcome.changes if change.opt_out]:
            turn_id, contact_id = f"{request.turn_id}/opt_out", state.contact_id or ""
            opt_out = ApplyChangesRequest(
                workspace=state.workspace, contact_id=contact_id, turn_id=turn_id, changes=changes
            )
            await while_unavailable(partial(self._peers.crm_internal.ApplyChanges, opt_out), self._retry_seconds)

    async def _closed_since(self, reminder: ScheduledFollowUp, state: State, record: ContactRecord) -> list[Deal]:
        """The funnel's closed deals, if a new one has opened since the reminder was set."""
        if record.deal.create_time.ToMicroseconds() > reminder.create_time.ToMicroseconds():
            request = GetContactRequest(workspace=state.workspace, contact_id=record.contact_id)
            with suppress(NotFound):
                found = await while_unavailable(partial(self._peers.crm.GetContact, request), self._retry_seconds)
                closed = (one for one in found.contact.deals if one.close_time.seconds)
                return [state.own_clock.deal(one) for one in closed if one.funnel == record.deal.funnel]
        return []

    async def _goes_on_elsewhere(self, state: State, record: ContactRecord) -> bool:
        """The channels share the deal, so the one on which the contact went on, or awaits a reminder, has the say."""
        ids = [record.contact_id, *record.merged_ids]
        return any(
            other.agent_id == state.agent_id
            and (other.contact_sent_at > state.last_message_at or schedule.reminds_soon(other))
            for other in await conversations.of_contacts(self._database, state.workspace, ids)
        )

    async def _look_up(self, claim: Claim, file: WorkspaceFile, root: Agent) -> tuple[ContactRecord | None, History]:
        state = claim.state
        loading = load_history(self._database, state, file, root)
        if claim.record is not None or state.contact_id is None:
            return claim.record, await loading
        reading = self._records.get(state.workspace, state.contact_id, root.funnel, state.turn_version)
        return await asyncio.gather(reading, loading)


def _may_wait(claim: Claim, root: Agent) -> bool:
    return not claim.awaited and claim.state.now < _last_moment(claim, root)


def _last_moment(claim: Claim, root: Agent) -> int:
    """Until when the turn may wait. A sequence number is also the time at which it was given."""
    since = claim.pending[0].sequence if claim.pending else claim.state.turn_through
    return since + int(agents.answer_within(root) * SECOND)
