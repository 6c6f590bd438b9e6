"""What the deciders need of learned routing: an example, the prediction for it, and the label that the model gives."""

import hashlib
import json
from typing import NamedTuple, Protocol

from repasse.internal.v1.router_pb2 import TrainingExample
from repasse.v1.router_pb2 import AUTHOR_CONTACT
from repasse.v1.routing_pb2 import RoutingExample
from repasse.v1.workspace_pb2 import Agent, WorkspaceFile

from ...team import agents
from ...team.templates import keys_in
from ..agents.inputs import TurnInputs
from ..agents.member import Member
from ..prompts.history import readable

TRAINING_JOB = "training"
TEXT_CHARS, PREVIOUS_CHARS = 500, 200
MAX_EXAMPLES, MAX_OF_A_CONTACT = 5_000, 50
CONFIDENCE_UNIT = 1_000_000
"""A confidence is stored in millionths."""


class Comparison(NamedTuple):
    """A decision of the model's, beside what the classifier had predicted."""

    source: str
    """The contact, or the one-off job."""
    setup: str
    choice: str
    predicted: str
    """Empty with no classifier."""
    confidence: float
    weight: int
    """How many predictions it stands for."""
    stays: bool
    """Whether the predicted child is the one that spoke last."""


def comparison_of(
    source: str, setup: str, choice: str, predicted: str, confidence: int, weight: int, stays: int
) -> Comparison:
    """From its stored columns."""
    return Comparison(source, setup, choice, predicted, confidence / CONFIDENCE_UNIT, weight, bool(stays))


class Prediction(NamedTuple):
    child: str = ""
    confidence: float = 0
    decides: bool = False
    audits: int = 0
    """In an audit, the confident predictions since the last one, with this one."""


class RoutePredictor(Protocol):
    async def predict(
        self, member: Member, inputs: TurnInputs, example: RoutingExample, *, teaches: bool
    ) -> Prediction:
        """Without `teaches`, nothing is audited."""


def learner_id(workspace: str, agent_id: str, path: str) -> str:
    return _hash(workspace, agent_id, path)


def learners_in(file: WorkspaceFile) -> dict[tuple[str, str], tuple[Agent, Member]]:
    """Each orchestrator that learns, with its root, by the root's id and its own path."""
    return {
        (root.id, member.path): (root, member)
        for root in file.agents
        for member in Member.of_root(root).with_descendants()
        if member.agent.shortcuts.learn
    }


def setup_of(member: Member, root: Agent) -> str:
    """A hash of what the model chooses by, apart from the conversation."""
    agent = member.agent
    texts = [agent.instruction, agent.user_message_template]
    variables = [root.variables.get(key) for text in texts if root.variables for key in keys_in(text)]
    children = [
        (child.name, child.role, child.description, child.mode, child.act_when.SerializeToString().hex())
        for child in agents.offered_children(agent)
    ]
    return _hash(member.model, texts, variables, sorted(children))


def example_of(member: Member, inputs: TurnInputs, handed: str | None) -> RoutingExample:
    text, half = inputs.text, TEXT_CHARS // 2
    before = inputs.history[-1] if inputs.history and inputs.history[-1].author != AUTHOR_CONTACT else None
    offered = map(member.below, agents.offered_children(member.agent))
    return RoutingExample(
        agent_path=member.path,
        text=text if len(text) <= TEXT_CHARS else f"{text[:half]} {text[1 - half :]}",
        previous_text=(handed or (readable(before) if before else ""))[-PREVIOUS_CHARS:],
        last_speaker=next((child.agent.name for child in offered if child.holds(inputs.last_speaker)), ""),
        stage=inputs.stage,
    )


def training_example(
    member: Member, inputs: TurnInputs, example: RoutingExample, prediction: Prediction, choice: str
) -> TrainingExample:
    labelled = TrainingExample(
        example=example,
        setup=setup_of(member, inputs.root),
        predicted=prediction.child,
        confidence=prediction.confidence,
        audits=prediction.audits,
        message_id=(inputs.history[-1] if example.previous_text and inputs.history else inputs.messages[0]).id,
    )
    labelled.example.choice = choice
    return labelled


def _hash(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:24]
