"""The record of what happens in a turn."""

from collections.abc import Callable

from repasse.internal.v1.router_pb2 import TrainingExample
from repasse.v1.turn_pb2 import (
    CAUSE_KIND_AGENT_FAILED,
    REMARK_KIND_TRAIL_FULL,
    TRANSFER_REASON_FALLBACK,
    Cause,
    ModelCall,
    Remark,
    RemarkKind,
    TrailStep,
    Transfer,
    TransferReason,
    TurnError,
    Usage,
)

from ...team import limits
from ...team.causes import cause, in_english, remark_of
from ...team.outcomes import CANCELLED
from .member import Member

TRAIL_BYTES = 1_000_000
_KEPT_FROM_PROMPTS = 300_000


class Trail:
    def __init__(self, watch: Callable[[TrailStep], None] | None = None, room: float = TRAIL_BYTES) -> None:
        self.steps: list[TrailStep] = []
        self._calls: list[ModelCall] = []
        self.unlisted_calls = 0
        """Requests that failed while the turn waited for a provider, which count and have no step."""
        self.examples: dict[str, TrainingExample] = {}
        """What the orchestrators that learn are to keep, by path."""
        self._watch, self._room = watch, room

    def add(self, step: TrailStep) -> None:
        """A step that finds no room is left out, but what it cost still counts."""
        if step.HasField("model_call"):
            self._calls.append(step.model_call)
        if self._room < 0:
            return
        if step.model_call.prompt and self._room - step.ByteSize() < _KEPT_FROM_PROMPTS:
            step.model_call.prompt = "(The trail has no room for more prompts.)"
        self._room -= step.ByteSize()
        if self._room < 0:
            step = TrailStep(agent=step.agent, agent_path=step.agent_path, remark=Remark(kind=REMARK_KIND_TRAIL_FULL))
        self.steps.append(step)
        if self._watch:
            self._watch(step)

    def transfer(
        self, parent: Member, child: Member, reason: TransferReason.ValueType, detail: str, why: Cause | None
    ) -> None:
        transfer = Transfer(to=child.agent.name, reason=reason, detail=detail[: limits.TRAIL_TEXT], cause=why)
        self.add(TrailStep(agent=parent.agent.name, agent_path=parent.path, transfer=transfer))

    def fall_back(self, parent: Member, failed: Member, sibling: Member) -> None:
        why = cause(CAUSE_KIND_AGENT_FAILED, agent=failed.agent.name)
        self.transfer(parent, sibling, TRANSFER_REASON_FALLBACK, in_english(why), why)

    def remark(self, member: Member, kind: RemarkKind.ValueType, about: str | Cause | TurnError = "") -> None:
        remark = remark_of(kind, about.message if isinstance(about, TurnError) else about)
        if isinstance(about, TurnError):
            remark.failure = about.reason
        self.add(TrailStep(agent=member.agent.name, agent_path=member.path, remark=remark))

    def last_model_of(self, member: Member) -> str:
        calls = (step for step in reversed(self.steps) if step.HasField("model_call"))
        return next((step.model_call.model for step in calls if step.agent_path == member.path), "")

    @property
    def model_down(self) -> str | None:
        """The model of the last request that was not cancelled, if that request met an outage."""
        last = next((call for call in reversed(self._calls) if call.error != CANCELLED), None)
        return last.model if last is not None and last.passing else None

    def usage(self) -> Usage:
        calls = self._calls
        return Usage(
            model_calls=len(calls) + self.unlisted_calls,
            input_tokens=sum(call.input_tokens for call in calls),
            output_tokens=sum(call.output_tokens for call in calls),
            cached_input_tokens=sum(call.cached_input_tokens for call in calls),
            cost_micros=sum(call.cost_micros for call in calls),
        )
