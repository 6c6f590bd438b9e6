"""What an agent is given to work with. Each agent passes a changed copy down to its children."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from repasse.internal.v1.executor_pb2 import Outcome, RunRequest, ToolAnswer
from repasse.v1.crm_pb2 import Contact
from repasse.v1.turn_pb2 import REMARK_KIND_SKIPPED, TrailStep, TurnError
from repasse.v1.workspace_pb2 import ON_ERROR_CONTINUE

from ...team.prompt_tags import Handed
from ..learning.rules import RoutePredictor
from .inputs import TurnInputs
from .member import Member
from .results import Answer, Result
from .trail import Trail

Executor = Callable[[RunRequest, Callable[[TrailStep], None]], Awaitable[Outcome]]
"""Runs one agent's model-and-tool loop, reporting each step as it happens."""


class Budget:
    def __init__(self, calls: int, whole: "Budget | None" = None) -> None:
        self.left = calls
        self.fell_short = False
        """Whether some work under it failed for want of a call."""
        self._whole = whole

    def part(self, calls: int) -> "Budget":
        """A budget of at most `calls`, whose spending also comes out of this one."""
        return Budget(min(calls, self.left), self)

    def spend(self) -> None:
        self.left -= 1
        if self._whole:
            self._whole.spend()

    def fall_short(self) -> None:
        self.fell_short = True
        if self._whole:
            self._whole.fall_short()


class Note(NamedTuple):
    mark: Handed
    text: str
    answer: Answer | None = None
    """The one whose result it tells."""


@dataclass
class Evidence:
    """What a turn's agents have been given so far. Unlike an answer's effects, it outlasts work that fails."""

    instructions: dict[str, None] = field(default_factory=dict)
    answers: list[ToolAnswer] = field(default_factory=list)

    @property
    def wrote(self) -> bool:
        return any(answer.writes and not answer.failed for answer in self.answers)


@dataclass(frozen=True)
class Context:
    inputs: TurnInputs
    executor: Executor
    trail: Trail
    budget: Budget
    outputs: Mapping[str, str] = field(default_factory=dict)
    saved: tuple[Contact, ...] = ()
    """What earlier agents of the turn saved on the contact, which counts for `requires` and for tools' templates."""
    notes: tuple[Note, ...] = ()
    """What the agent reads after the contact's messages: briefs, earlier results and corrections."""
    handed: str | None = None
    """The brief or the previous step's result, if there is one."""
    result_schema: str = ""
    """The `output_schema` of the nearest agent above whose result this work's result will be."""
    evidence: Evidence = field(default_factory=Evidence)
    given: str = ""
    """A follow-up's instruction, if the business wrote it."""
    tells_outcome: bool = False
    """The turn tells the contact how an approval ended."""
    may_reply: bool = True
    """Whether this work's result can be the reply."""
    exit_may_reply: bool = False
    """Whether the result of the loop that it may leave can."""
    rounds: tuple[int, ...] = ()
    may_exit_loop: bool = False
    tentative: bool = False
    """The work may be thrown away, so it must not call an outside tool."""
    checks_schemas: bool = True
    """False where only the prompts are wanted, and results are placeholders."""
    may_wait: bool = False
    """If this work fails for an outage, the turn waits for the provider and tries again."""
    predictor: RoutePredictor | None = None
    """Asked by the orchestrators that learn."""
    predicted: str = ""
    """In an audit, the child that the classifier predicts, which is the one to start on a guess."""

    def with_note(self, mark: Handed, text: str, answer: Answer | None = None) -> "Context":
        return replace(self, notes=(*self.notes, Note(mark, text, answer)))

    def briefed(self, brief: str) -> "Context":
        return replace(self.with_note("brief", brief), handed=brief) if brief else self

    def after(self, answer: Answer) -> "Context":
        """The context of the work that follows an answer."""
        sent = "".join(f"\n(The file {file.file_name} will go to the contact with the reply.)" for file in answer.files)
        noted = self.with_saved_fields(answer).with_note(
            "result", f"From {answer.speaker.agent.name}:\n{answer.text}{sent}", answer
        )
        return replace(noted, handed=answer.text, outputs={**self.outputs, **answer.outputs})

    def with_saved_fields(self, answer: Answer | None) -> "Context":
        saved = [
            change.update_contact for change in (answer.changes if answer else ()) if change.HasField("update_contact")
        ]
        return replace(self, saved=(*self.saved, *saved)) if saved else self

    def for_a_part(self, *, may_reply: bool = False) -> "Context":
        """The context of work whose result is only a step towards the parent's, or `may_reply` in some way."""
        return replace(self, result_schema="", may_reply=self.may_reply and may_reply)

    def skips(self, child: Member, result: Result) -> bool:
        """Whether a workflow goes on without this child, by its `on_error`. If so, the trail says it."""
        if isinstance(result, TurnError) and child.agent.on_error == ON_ERROR_CONTINUE:
            self.trail.remark(child, REMARK_KIND_SKIPPED, result)
            return True
        return False

    def limited_to(self, calls: int) -> "Context":
        return replace(self, budget=self.budget.part(calls))


RunChild = Callable[[Member, Context], Awaitable[Result]]
"""Runs one of an agent's children, with the child's own `retry` and fallback."""
