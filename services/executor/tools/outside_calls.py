"""What becomes of a call to an outside tool: it is made, was made already, waits, is only shown or has a stand-in."""

import json
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from repasse.internal.v1.executor_pb2 import RunRequest, ToolAnswer, WaitingCall
from repasse.v1.turn_pb2 import CAUSE_KIND_CALL_DROPPED, REMARK_KIND_NOT_CALLED, Approval
from repasse.v1.workspace_pb2 import ApprovalRule

from ...runtime.outside.failures import CallFailed
from ...runtime.workspaces import is_sandbox
from ...team import stand_ins
from ...team.causes import cause
from ...team.schemas import may_match
from ...team.stand_ins import NoStandIn
from ...team.tools import AWAITS_APPROVAL
from ..models.dialogue import Json
from ..steps import StepRecorder
from ..text import clean
from .tool import ToolError, within_limit

MAX_APPROVAL_CHARS = 10_000
_KEPT_CHARS = 1_000_000
_NOT_AGAIN = "This very call has just succeeded, so it was not made again. Its answer was:"
_IN_A_SANDBOX = "Done. This is a test, so the call was not really made: go on as if it had succeeded."


class OutsideCall(NamedTuple):
    tool: str
    arguments: Json
    writes: bool
    approval: ApprovalRule | None
    send: Callable[[], Awaitable[str]]
    describe: Callable[[], str]
    """What would be sent, with no secret in it."""
    source: RunRequest
    """Holds the tool, and nothing else."""


def sandbox_headers(workspace: str) -> dict[str, str]:
    return {"Repasse-Sandbox": "true"} if is_sandbox(workspace) else {}


class OutsideCalls:
    def __init__(self, request: RunRequest, steps: StepRecorder) -> None:
        self._request, self._steps, self._room = request, steps, _KEPT_CHARS
        self.answers: list[ToolAnswer] = []
        """This run's. The request has the turn's earlier ones."""
        self.approvals: list[WaitingCall] = []
        self.undone = ""
        """A tool that failed, or that waits, in the response that is being acted on."""
        self.repeating = False
        """That response makes the same calls as the one before it."""
        self.mending = False
        """A reply is being mended, so nothing that has finished runs again."""
        self._stand_ins = (
            stand_ins.left_after(request.stand_ins, request.answers) if request.HasField("stand_ins") else None
        )

    def keep(self, answer: ToolAnswer) -> None:
        if (room := self._room - len(answer.text) - len(answer.arguments)) < 0:
            answer.text, answer.arguments = answer.text[:100], ""
        else:
            self._room = room
        self.answers.append(answer)

    def refuse_after_a_failure(self) -> None:
        if self.undone:
            raise ToolError(
                f"This was dropped, because {self.undone} was not done. Call it again only if it still holds.",
                cause=cause(CAUSE_KIND_CALL_DROPPED, tool=clean(self.undone)),
            )

    async def make(self, call: OutsideCall) -> str:
        """Raises ToolError."""
        answer = ToolAnswer(tool=call.tool, arguments=_canonical(call.arguments), writes=call.writes)
        if call.writes:
            self.refuse_after_a_failure()
        if earlier := self._repeated(answer):
            return f"{_NOT_AGAIN}\n{earlier.text}"
        rule = call.approval
        if rule is not None and (
            not rule.when or await may_match(self._request.workspace, rule.when, answer.arguments)
        ):
            self._ask(call, rule, answer.arguments)
            return AWAITS_APPROVAL
        try:
            answer.text = told = clean(await self._send(call, answer.arguments))
        except (ToolError, CallFailed) as failure:
            error = failure if isinstance(failure, ToolError) else ToolError.of(failure)
            answer.text, answer.failed = clean(str(error)), True
            self.keep(answer)
            raise error from None
        self.keep(answer)
        return told

    async def _send(self, call: OutsideCall, arguments: str) -> str:
        if self._stand_ins is not None:
            if (stand_in := stand_ins.take(self._stand_ins, call.tool, arguments)) is None:
                raise NoStandIn(f"{call.tool}({arguments})")
            # What was recorded has been cut already.
            text = stand_in.fails or stand_in.returns
            text = text if self._stand_ins.exact else within_limit(text)
            if stand_in.HasField("fails"):
                raise ToolError(text)
            return text
        if call.writes and self._request.skips_writing_tools:
            self._steps.remark(REMARK_KIND_NOT_CALLED, call.describe())
            return _IN_A_SANDBOX
        return await call.send()

    def _repeated(self, asked: ToolAnswer) -> ToolAnswer | None:
        """Many look-ups are POSTs, and must be made anew after another call has changed something."""
        answers = [*self._request.answers, *self.answers]
        if not (self.mending or (self.repeating and asked.writes)):
            answers = [answer for answer in answers if answer.writes][-1:]
        same = (one for one in reversed(answers) if (one.tool, one.arguments) == (asked.tool, asked.arguments))
        return next((one for one in same if not one.failed), None)

    def _ask(self, call: OutsideCall, rule: ApprovalRule, arguments: str) -> None:
        request = self._request
        if all((one.approval.tool, one.approval.arguments) != (call.tool, arguments) for one in self.approvals):
            if len(self.approvals) >= request.room_for_approvals:
                raise ToolError("This call needs a person's approval, which cannot be asked for now. Promise nothing.")
            if len(arguments) > MAX_APPROVAL_CHARS:
                raise ToolError(
                    f"A person must read the arguments, so keep them under {MAX_APPROVAL_CHARS} characters."
                )
            # The first four make its idempotency key.
            run = RunRequest(
                workspace=request.workspace,
                turn_id=request.turn_id,
                agent_path=request.agent_path,
                rounds=request.rounds,
                tool_values=request.tool_values,
                skips_writing_tools=request.skips_writing_tools,
            )
            run.MergeFrom(call.source)
            for tool in run.http_tools:
                tool.ClearField("approval")
            asked = Approval(agent=request.agent, tool=call.tool, arguments=arguments)
            self.approvals.append(WaitingCall(approval=asked, run=run, within=rule.within))
        self.undone = call.tool


def _canonical(arguments: Json) -> str:
    """`20` and `20.0` are one call."""
    plain = json.loads(
        json.dumps(arguments), parse_float=lambda text: int(text[:-2]) if text.endswith(".0") else float(text)
    )
    return json.dumps(plain, sort_keys=True, ensure_ascii=False)
