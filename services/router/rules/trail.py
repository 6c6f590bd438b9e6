"""The record of what happens in a turn."""

from collections.abc import Callable

from repasse.v1.turn_pb2 import Remark, RemarkKind, TrailStep, Transfer, TransferReason, Usage

from ...common import limits
from .place import Place


class Trail:
    def __init__(self, watch: Callable[[TrailStep], None] | None = None) -> None:
        self.steps: list[TrailStep] = []
        self._watch = watch

    def add(self, step: TrailStep) -> None:
        self.steps.append(step)
        if self._watch:
            self._watch(step)

    def transfer(self, parent: Place, child: Place, reason: TransferReason.ValueType, detail: str = "") -> None:
        transfer = Transfer(to=child.agent.name, reason=reason, detail=detail[: limits.TRAIL_TEXT])
        self.add(TrailStep(agent=parent.agent.name, agent_path=parent.path, transfer=transfer))

    def remark(self, place: Place, kind: RemarkKind.ValueType, detail: str = "") -> None:
        remark = Remark(kind=kind, detail=detail[: limits.TRAIL_TEXT])
        self.add(TrailStep(agent=place.agent.name, agent_path=place.path, remark=remark))

    def usage(self) -> Usage:
        calls = [step.model_call for step in self.steps if step.HasField("model_call")]
        return Usage(
            model_calls=len(calls),
            input_tokens=sum(call.input_tokens for call in calls),
            output_tokens=sum(call.output_tokens for call in calls),
            cached_input_tokens=sum(call.cached_input_tokens for call in calls),
        )
