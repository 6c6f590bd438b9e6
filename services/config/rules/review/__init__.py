"""A file's teams as trees, with how each agent works and what it costs in model calls."""

from collections.abc import Sequence

from repasse.v1.config_pb2 import AgentReview
from repasse.v1.workspace_pb2 import WorkspaceFile

from ....team import agents
from ..tree import AgentNode, roots_of
from ..validation import oversize
from .costs import Cost, cost_of
from .summaries import summary_of

_LARGEST_INT32 = 2**31 - 1


def review(file: WorkspaceFile) -> list[AgentReview]:
    """Works on a faulty draft too. A file that is too large to check has no review."""
    roots = [] if oversize(file) else roots_of(file)
    webhooks = [webhook.name for webhook in file.webhooks]
    return [_review(root, file, agents.max_model_calls(root.agent), webhooks) for root in roots]


def _review(node: AgentNode, file: WorkspaceFile, budget: int, webhooks: Sequence[str] = ()) -> AgentReview:
    children = [_review(child, file, budget) for child in node.children]
    cost = cost_of(node, [Cost(child.least_model_calls, child.most_model_calls) for child in children])
    least = min(cost.least, _LARGEST_INT32)
    return AgentReview(
        name=node.agent.name,
        field=node.field,
        summary=summary_of(node, file, webhooks),
        model=node.model if agents.is_llm(node.agent) else "",
        least_model_calls=least,
        most_model_calls=max(least, min(cost.most, budget)),
        sub_agents=children,
    )
