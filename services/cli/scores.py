"""How well a team routed the labelled messages."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from repasse.v1.router_pb2 import RouteResponse
from repasse.v1.turn_pb2 import TransferReason

from ..runtime.settings import SCRIPTED
from .cases import Case

NOBODY = "(nobody)"


@dataclass(frozen=True)
class Miss:
    line: int
    message: str
    expected: str
    chosen: str
    reason: str


@dataclass(frozen=True)
class Scores:
    cases: int
    correct: int
    accuracy: float
    confusion: dict[str, dict[str, int]]
    """How often each agent was chosen, by the agent that was expected."""
    misses: list[Miss]
    reasons: dict[str, int]
    model_calls_per_decision: float
    input_tokens_per_decision: float
    output_tokens_per_decision: float
    model_errors: dict[str, int]
    """A failed call sends a message to the fallback, which says nothing of how the model routes."""
    scripted: bool


def score(decisions: Sequence[tuple[Case, RouteResponse]], root: str) -> Scores:
    """Agents are shown by their path below `root`."""

    def label(path: str) -> str:
        return path.removeprefix(f"{root}/") or NOBODY

    confusion: dict[str, Counter[str]] = {}
    for case, decision in decisions:
        confusion.setdefault(label(case.expected), Counter())[label(decision.agent_path)] += 1
    misses = [
        Miss(case.line, case.messages[-1].text, label(case.expected), label(decision.agent_path), _reason(decision))
        for case, decision in decisions
        if decision.agent_path != case.expected
    ]
    total, responses = len(decisions), [decision for _, decision in decisions]
    calls = [step.model_call for decision in responses for step in decision.trail if step.HasField("model_call")]
    errors = Counter(call.error for call in calls if call.error)
    return Scores(
        cases=total,
        correct=total - len(misses),
        accuracy=(total - len(misses)) / total,
        confusion={expected: dict(chosen) for expected, chosen in confusion.items()},
        misses=misses,
        reasons=dict(Counter(map(_reason, responses)).most_common()),
        model_calls_per_decision=sum(decision.usage.model_calls for decision in responses) / total,
        input_tokens_per_decision=sum(decision.usage.input_tokens for decision in responses) / total,
        output_tokens_per_decision=sum(decision.usage.output_tokens for decision in responses) / total,
        model_errors=dict((errors or Counter(r.error.message for r in responses if r.HasField("error"))).most_common()),
        scripted=any(call.model.startswith(f"{SCRIPTED}/") for call in calls),
    )


def _reason(decision: RouteResponse) -> str:
    if decision.HasField("error"):
        return "error"
    return TransferReason.Name(decision.reason).removeprefix("TRANSFER_REASON_").lower() if decision.reason else "root"
