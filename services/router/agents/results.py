"""How an agent's work ends. Outputs and CRM changes travel inside an answer, so failed work leaves none behind."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from repasse.internal.v1.crm_pb2 import CrmChange
from repasse.internal.v1.executor_pb2 import HumanCall, Outcome, WaitingCall
from repasse.v1.router_pb2 import ScheduledFollowUp
from repasse.v1.turn_pb2 import FAILURE_REASON_TIMEOUT, Cause, FailureReason, ReplyAttachment, TurnError
from repasse.v1.workspace_pb2 import WhatsAppTemplate

from .member import Member


@dataclass(frozen=True)
class Answer:
    text: str
    speaker: Member
    outputs: Mapping[str, str] = field(default_factory=dict)
    changes: tuple[CrmChange, ...] = ()
    exits_loop: bool = False
    human: HumanCall | None = None
    silent: bool = False
    follow_ups: tuple[ScheduledFollowUp, ...] = ()
    files: tuple[ReplyAttachment, ...] = ()
    choices: tuple[str, ...] = ()
    """They belong to `text`, so they count only if that is the reply."""
    faults: tuple[Cause, ...] = ()
    """What its checks found wrong with `text`, so they too count only if that is the reply."""
    approvals: tuple[WaitingCall, ...] = ()
    template: WhatsAppTemplate | None = None
    """Filled in. It is the reply, which no agent wrote."""
    parts: tuple[str, ...] = ()
    """The results that `text` joins, if it is a parallel agent's."""

    @property
    def ends_turn(self) -> bool:
        """A call for a person, or a silence. Its text is no result, to check or to save."""
        return self.silent or self.human is not None

    @property
    def interrupts(self) -> bool:
        """Whether the agents around it must stop too."""
        return self.exits_loop or self.ends_turn

    def following(self, earlier: Iterable["Answer"]) -> "Answer":
        """This answer, carrying the effects of the work that came before it."""
        answers = [*earlier, self]
        return replace(
            self,
            outputs={key: value for answer in answers for key, value in answer.outputs.items()},
            changes=tuple(change for answer in answers for change in answer.changes),
            follow_ups=tuple(follow_up for answer in answers for follow_up in answer.follow_ups),
            approvals=tuple(call for answer in answers for call in answer.approvals),
            files=tuple({file.media_id: file for answer in answers for file in answer.files}.values()),
        )


def answer_of(member: Member, outcome: Outcome, text: str = "") -> Answer:
    """An answer with the effects that a run asked for."""
    return Answer(
        text,
        member,
        changes=tuple(outcome.changes),
        follow_ups=tuple(outcome.follow_ups),
        files=tuple(outcome.files),
        choices=tuple(outcome.choices),
        faults=tuple(outcome.faults),
        approvals=tuple(outcome.approvals),
    )


class NeedsRealRun:
    """Tentative work stopped before an outside tool."""


Result = Answer | TurnError | NeedsRealRun


def would_recur(result: Result, calls_made: int) -> bool:
    """A failure that neither a model nor the clock had a part in comes out the same however often it is tried."""
    return isinstance(result, TurnError) and not calls_made and result.reason != FAILURE_REASON_TIMEOUT


def failure(member: Member, reason: FailureReason.ValueType, message: str, *, passing: bool = False) -> TurnError:
    return TurnError(reason=reason, message=message, agent_path=member.path, passing=passing)
