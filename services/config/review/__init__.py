"""A file's teams as trees, with how each agent works and what it costs in model calls."""

from repasse.v1.config_pb2 import AgentReview
from repasse.v1.workspace_pb2 import WorkspaceFile

from ...team import agents
from ..languages import Language, language_of
from ..places import Place, roots_of
from ..validation import oversize
from .costs import Cost, cost_of
from .summaries import summary_of

_LARGEST_INT32 = 2**31 - 1


def review(file: WorkspaceFile, language_code: str = "") -> list[AgentReview]:
    """Works on a faulty draft too. A file that is too large to check has no review."""
    language = language_of(language_code)
    roots = [] if oversize(file) else roots_of(file)
    return [_review(root, agents.max_model_calls(root.agent), language) for root in roots]


def _review(place: Place, budget: int, language: Language) -> AgentReview:
    children = [_review(child, budget, language) for child in place.children]
    cost = cost_of(place, [Cost(child.least_model_calls, child.most_model_calls) for child in children])
    least = min(cost.least, _LARGEST_INT32)
    return AgentReview(
        name=place.agent.name,
        field=place.field,
        summary=summary_of(place, language),
        model=place.model if agents.is_llm(place.agent) else "",
        least_model_calls=least,
        most_model_calls=max(least, min(cost.most, budget)),
        sub_agents=children,
    )
