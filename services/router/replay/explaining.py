"""Gives a past turn its whole results and its prompts. Prompts are not stored, so they are built again."""

from collections.abc import Callable

from repasse.internal.v1.executor_pb2 import AgentTransfer, Outcome, RunRequest
from repasse.internal.v1.router_pb2 import Recording
from repasse.v1.crm_pb2 import Contact
from repasse.v1.replay_pb2 import AgentPrompt
from repasse.v1.turn_pb2 import REMARK_KIND_FAILURE, TRANSFER_REASON_FALLBACK, TrailStep, Turn, TurnError

from ...runtime.rpc.peers import Peers
from ...team import limits
from ...team.outcomes import calls_in, speaker_of

_NOT_KEPT = "(What an agent wrote here was not kept.)"
_MAX_PROMPTS = 20


def make_whole(turn: Turn, recording: Recording) -> None:
    unused = list(recording.answers)
    for call in calls_in([turn]):
        for answer in unused if len(call.result) >= limits.TRAIL_TEXT else ():
            whole = f"Error: {answer.text}" if answer.failed else answer.text
            if answer.tool == call.tool and whole.strip().startswith(call.result.strip()):
                call.result, call.facts = whole, ""
                unused.remove(answer)
                break


def contact_in(recording: Recording) -> Contact | None:
    if not recording.HasField("record"):
        return None
    record = recording.record
    about = {name: getattr(record, name) for name in ("name", "email", "fields", "tags", "opted_out")}
    return Contact(id=record.contact_id, deals=[record.deal] * record.HasField("deal"), **about)


class PromptCollector:
    """An `Executor` that calls no model: it notes each agent's first prompt, and transfers as the trail did."""

    def __init__(self, peers: Peers, turn: Turn) -> None:
        self.prompts: list[AgentPrompt] = []
        self._peers = peers
        self.unshown = {step.agent_path for step in turn.trail if step.HasField("model_call")}
        self._failed = {step.agent_path for step in turn.trail if step.remark.kind == REMARK_KIND_FAILURE}
        self._failed.discard(speaker_of([turn]))
        self._transfers = [
            step
            for step in turn.trail
            if step.HasField("transfer") and step.transfer.reason != TRANSFER_REASON_FALLBACK
        ]

    async def __call__(self, request: RunRequest, record: Callable[[TrailStep], None]) -> Outcome:
        if (path := request.agent_path) in self.unshown and len(self.prompts) < _MAX_PROMPTS:
            self.unshown.remove(path)
            shown = await self._peers.executor.ShowPrompt(request, timeout=60)
            self.prompts.append(AgentPrompt(agent_path=path, text=shown.prompt))
        targets = {target.name: target for target in request.targets}
        for step in self._transfers:
            if step.agent_path == path and (target := targets.get(step.transfer.to)):
                self._transfers.remove(step)
                return Outcome(transfer=AgentTransfer(to=target.name, brief=_NOT_KEPT if target.task else ""))
        return Outcome(failure=TurnError(message=_NOT_KEPT)) if path in self._failed else Outcome(text=_NOT_KEPT)
