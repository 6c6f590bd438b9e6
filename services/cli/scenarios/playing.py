"""Plays a scenario once, with a contact of its own, up to the first step that goes wrong."""

import asyncio
import mimetypes
import secrets
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from google.protobuf.duration_pb2 import Duration

from repasse.internal.v1.router_service_pb2 import SetStandInsRequest
from repasse.internal.v1.scenario_pb2 import AI_SWITCH_PAUSED, StandIns, Step
from repasse.v1 import crm_pb2 as crm
from repasse.v1 import router_pb2 as router
from repasse.v1.turn_pb2 import (
    APPROVAL_STATE_APPROVED,
    FAILURE_REASON_NO_STAND_IN,
    TURN_STATUS_FAILED,
    TURN_STATUS_PAUSED,
    Turn,
    TurnError,
    Usage,
)

from ...client.client import MessageFields
from ...client.files import format_duration
from ...runtime.errors import FailedPrecondition, RepasseError
from ...runtime.times import timestamp
from ...team.outcomes import as_seen
from ...team.stand_ins import take
from ..transcript import describe
from .checks import Outcome, misses
from .engine import BURST_SECONDS, Engine, has_a_burst
from .judge import Entry, NoVerdict, evidence, verdict_of
from .reading import Case
from .stand_ins import for_step, stand_ins_of

_POLL_SECONDS = 0.05


@dataclass
class Run:
    failures: list[str] = field(default_factory=list)
    """The expectations that did not hold."""
    errors: list[str] = field(default_factory=list)
    """What kept the run from showing anything about the team."""
    transcript: list[str] = field(default_factory=list)
    usage: list[Usage] = field(default_factory=list)
    judge_usage: list[Usage] = field(default_factory=list)
    seconds: float = 0

    @property
    def passed(self) -> bool:
        return not (self.failures or self.errors)


async def play(engine: Engine, case: Case) -> Run:
    player, start, at = _Player(engine, case), time.monotonic(), "contact"
    run = player.run
    try:
        await player.set_up()
        for index, step in enumerate(case.scenario.steps):
            await player.take(at := f"steps[{index}]", step)
            if not run.passed:
                break
    except RepasseError as error:
        run.errors.append(f"{case.place(at)}: {error.message}")
    run.seconds = time.monotonic() - start
    return run


class _Player:
    def __init__(self, engine: Engine, case: Case) -> None:
        self.run = Run()
        self._engine, self._client, self._case, self._scenario = engine, engine.client, case, case.scenario
        self._workspace, self._address = engine.sandboxes[case.path], f"scenario-{secrets.token_hex(8)}"
        self._conversation_id = ""
        self._said: list[Entry] = []
        self._stand_ins = StandIns()

    async def set_up(self) -> None:
        workspace, address, contact = self._workspace, self._address, self._scenario.contact
        request = router.SkipTimeRequest(
            workspace=workspace,
            contact=router.Sender(address=address),
            agent_id=self._case.team_names.root.id,
            channel=self._scenario.channel,
            end_time=timestamp(int((self._case.start or datetime.now(UTC)).timestamp() * 1e6)),
        )
        self._conversation_id = (await self._client.router.SkipTime(request)).conversation.id
        if (known := crm.Contact(name=contact.name, email=contact.email, fields=contact.fields)).ListFields():
            update = crm.UpdateContactRequest(workspace=workspace, address=address, contact=known)
            await self._client.crm.UpdateContact(update)
        for tag in contact.tags:
            await self._client.crm.AddTag(crm.AddTagRequest(workspace=workspace, address=address, tag=tag))
        if contact.stage:
            await self._move(contact.stage)

    async def take(self, at: str, step: Step) -> None:
        run, place = self.run, self._case.place
        self._stand_ins = for_step(step, self._scenario.tools)
        await self._engine.peers.router_internal.SetStandIns(
            SetStandInsRequest(
                workspace=self._workspace, conversation_id=self._conversation_id, stand_ins=self._stand_ins
            )
        )
        turns = await self._act(step)
        found = await self._client.crm.GetContact(
            crm.GetContactRequest(workspace=self._workspace, address=self._address)
        )
        outcome, earlier = Outcome(turns, found.contact), len(self._said)
        for turn in turns:
            self._note(turn)
        offered = {*self._case.team_names.outside_tools, *(one.tool for one in stand_ins_of(self._scenario))}
        for call in outcome.calls:
            # The model was not offered it, so the call never got as far as a stand-in.
            if self._case.team_names.is_outside(call.tool) and call.tool not in offered:
                run.errors.append(f"{place(at)}: {_no_stand_in(f'{call.tool}({call.arguments})')}")
        failed = (turn for turn in turns if turn.status == TURN_STATUS_FAILED and not turn.HasField("held_reply"))
        run.errors += [f"{place(at)}: {_why(turn.error)}" for turn in failed]
        if run.errors:
            return
        run.failures += [f"{place(f'{at}.expect.{key}')}: {why}" for key, why in misses(step.expect, outcome)]
        if step.expect.judge and not run.failures:
            await self._judge(place(f"{at}.expect.judge"), step.expect.judge, earlier)

    async def _act(self, step: Step) -> list[Turn]:
        client, workspace, id_ = self._client, self._workspace, self._conversation_id
        match step.WhichOneof("action"):
            case "say" | None:
                return await self._say(step)
            case "wait":
                self._tell("time_passed", span := format_duration(step.wait), f"({span} pass)")
                return await self._wait(step.wait)
            case "approve":
                self.run.transcript.append(f"(a person says {'yes' if step.approve else 'no'})")
                return await self._decide(approve=step.approve)
            case "template":
                request = router.RecordMessageRequest(
                    workspace=workspace, conversation_id=id_, template=step.template, automatic=True
                )
                text = (await client.router.RecordMessage(request)).message.text
                self._tell("staff", text, f"Template: {text}")
            case "staff":
                self._tell("staff", step.staff, f"Staff: {step.staff}")
                message = router.RecordMessageRequest(workspace=workspace, conversation_id=id_, text=step.staff)
                await client.router.RecordMessage(message)
            case "move":
                self.run.transcript.append(f"(a person moves the deal to {step.move})")
                await self._move(step.move)
            case "ai" if step.ai == AI_SWITCH_PAUSED:
                self.run.transcript.append("(a person takes over)")
                await client.router.PauseConversation(
                    router.PauseConversationRequest(workspace=workspace, conversation_id=id_)
                )
            case "ai":
                self.run.transcript.append("(a person hands back)")
                await client.router.ResumeConversation(
                    router.ResumeConversationRequest(workspace=workspace, conversation_id=id_)
                )
        return []

    async def _say(self, step: Step) -> list[Turn]:
        fields = MessageFields(
            contact=self._address,
            agent_id=self._case.team_names.root.id,
            channel=self._scenario.channel,
            variables=self._scenario.variables,
        )
        for index, text in enumerate(step.burst or [step.say]):
            self._tell("contact", text, f"> {text}")
            fields["quoted_text"] = "" if index else step.quoting
            files = [self._case.path.parent / step.file] if step.file and not index else []
            fields["attachments"] = [await self._uploaded(path) for path in files]
            if not has_a_burst(self._scenario):
                return [await self._client.send(self._workspace, text, **fields)]
            last = await self._client.enqueue(self._workspace, text, **fields)
        turns = await self._wait(Duration(seconds=BURST_SECONDS))
        asked = router.GetTurnRequest(workspace=self._workspace, request_id=last.request_id)
        # In a pause a message has its outcome at once.
        return turns or [(await self._client.router.GetTurn(asked)).turn]

    async def _uploaded(self, path: Path) -> router.Attachment:
        self.run.transcript.append(f"  [file] {path.name}")
        kind = (mime_type := mimetypes.guess_type(path)[0] or "").partition("/")[0]
        request = router.UploadMediaRequest(workspace=self._workspace, mime_type=mime_type, file_name=path.name)
        request.content = await asyncio.to_thread(path.read_bytes)
        media_id = (await self._client.router.UploadMedia(request)).media_id
        return router.Attachment(kind=kind if kind in ("audio", "image", "video") else "document", media_id=media_id)

    async def _decide(self, *, approve: bool) -> list[Turn]:
        """Gives the turns that tell the contact the outcome."""
        client, workspace, id_ = self._client, self._workspace, self._conversation_id
        asking = router.GetConversationRequest(workspace=workspace, conversation_id=id_)
        listing = router.ListMessagesRequest(workspace=workspace, conversation_id=id_, newest_first=True)
        known = {message.turn_id for message in (await client.router.ListMessages(listing)).messages}
        waiting = await client.router.ListApprovals(
            router.ListApprovalsRequest(workspace=workspace, conversation_id=id_)
        )
        if not waiting.approvals:
            raise FailedPrecondition("no call waits for approval")
        for approval in waiting.approvals:
            if approve and take(self._stand_ins, approval.tool, approval.arguments) is None:
                raise FailedPrecondition(_no_stand_in(f"{approval.tool}({approval.arguments})"))
            await client.decide(workspace, approval.id, approve=approve)
        while _is_settling((await client.router.GetConversation(asking)).conversation):  # noqa: ASYNC110
            await asyncio.sleep(_POLL_SECONDS)
        # This returns only once no turn is under way.
        await self._wait(Duration(nanos=1_000))
        messages = reversed((await client.router.ListMessages(listing)).messages)
        new = dict.fromkeys(one.turn_id for one in messages if one.turn_id and one.turn_id not in known)
        return [(await client.router.GetTurn(router.GetTurnRequest(workspace=workspace, id=one))).turn for one in new]

    async def _wait(self, span: Duration) -> list[Turn]:
        workspace, id_ = self._workspace, self._conversation_id
        turns: list[Turn] = []
        before = await self._client.router.GetConversation(
            router.GetConversationRequest(workspace=workspace, conversation_id=id_)
        )
        request = router.SkipTimeRequest(workspace=workspace, conversation_id=id_, duration=span)
        while True:
            skipped = await self._client.router.SkipTime(request)
            turns += skipped.turns
            if not skipped.cut_short:
                return turns
            done = skipped.conversation.skipped.ToMicroseconds() - before.conversation.skipped.ToMicroseconds()
            request.duration.FromMicroseconds(max(span.ToMicroseconds() - done, 1))

    async def _move(self, stage: str) -> None:
        funnel = self._case.team_names.root.funnel
        await self._client.crm.MoveDeal(
            crm.MoveDealRequest(workspace=self._workspace, address=self._address, funnel=funnel, stage=stage)
        )

    async def _judge(self, place: str, criterion: str, earlier: int) -> None:
        workspace, text = (
            self._engine.judges[self._scenario.judge_model],
            evidence(self._said[:earlier], self._said[earlier:]),
        )
        turn = await self._client.send(workspace, text, variables={"criterion": criterion})
        self.run.judge_usage.append(turn.usage)
        try:
            verdict = verdict_of(turn)
        except NoVerdict as error:
            self.run.errors.append(f"{place}: the judge gave no verdict: {error}")
            return
        if not verdict.passed:
            self.run.failures.append(f"{place}: the judge finds that the reply fails “{criterion}”: {verdict.reason}")

    def _note(self, turn: Turn) -> None:
        self.run.usage.append(turn.usage)
        for step in turn.trail:
            if line := describe(step, verbose=step.HasField("tool_call")):
                self.run.transcript.append(f"  {line}")
            if (call := step.tool_call).tool:
                self._said.append({"tool_called": call.tool, "arguments": call.arguments, "result": call.result})
        for reply in turn.replies:
            self._tell(
                "reply",
                as_seen(reply),
                f"{'Template' if reply.HasField('template') else reply.agent}: {as_seen(reply)}",
            )
        if turn.status == TURN_STATUS_PAUSED:
            self.run.transcript.append("  no reply: the AI is paused in this conversation")

    def _tell(self, kind: str, text: str, line: str) -> None:
        self._said.append({kind: text})
        self.run.transcript.append(line)


def _no_stand_in(call: str) -> str:
    return f"no stand-in answers {call}; add one under `tools`"


def _why(error: TurnError) -> str:
    is_unanswered = error.reason == FAILURE_REASON_NO_STAND_IN
    return _no_stand_in(error.message) if is_unanswered else f"the turn failed: {error.message}"


def _is_settling(conversation: router.Conversation) -> bool:
    return any(one.state == APPROVAL_STATE_APPROVED for one in conversation.approvals) or any(
        one.approval_id for one in conversation.scheduled_follow_ups
    )
