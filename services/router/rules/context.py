"""What an agent is given to work with. Each agent passes a changed copy down to its children."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace

from repasse.internal.v1.executor_pb2 import Outcome, RunRequest
from repasse.v1.turn_pb2 import TrailStep

from .budget import Budget
from .place import Place
from .results import Answer, Result
from .scene import Scene
from .trail import Trail

Executor = Callable[[RunRequest, Callable[[TrailStep], None]], Awaitable[Outcome]]
"""Runs one agent's model-and-tool loop, reporting each step as it happens."""


@dataclass(frozen=True)
class Context:
    scene: Scene
    executor: Executor
    trail: Trail
    budget: Budget
    outputs: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    """What the agent reads after the contact's messages: briefs, earlier results and corrections."""
    handed: str | None = None
    """The brief or the previous step's result, if there is one."""
    result_schema: str = ""
    """The `output_schema` of the nearest agent above whose result this work's result will be."""
    rounds: tuple[int, ...] = ()
    may_exit_loop: bool = False
    tentative: bool = False
    """The work may be thrown away, so it must not call an outside tool."""

    def told(self, tag: str, text: str) -> "Context":
        return replace(self, notes=(*self.notes, f"<{tag}>\n{text}\n</{tag}>"))

    def briefed(self, brief: str) -> "Context":
        return replace(self.told("brief", brief), handed=brief) if brief else self

    def after(self, answer: Answer) -> "Context":
        """The context of the work that follows an answer."""
        told = self.told("result", f"From {answer.speaker.agent.name}:\n{answer.text}")
        return replace(told, handed=answer.text, outputs={**self.outputs, **answer.outputs})

    def for_a_part(self) -> "Context":
        """The context of work whose result is only a step towards the parent's."""
        return replace(self, result_schema="")

    def limited_to(self, calls: int) -> "Context":
        return replace(self, budget=self.budget.part(calls))


RunChild = Callable[[Place, Context], Awaitable[Result]]
"""Runs one of an agent's children, with the child's own `retry` and fallback."""
