"""The ways to choose a sub-agent that need no model."""

from dataclasses import dataclass

from repasse.v1.turn_pb2 import TRANSFER_REASON_KEYWORD, TRANSFER_REASON_STAGE, TransferReason

from ...common.agents import offered_children
from ...common.folding import words
from ...common.stages import owner_of
from .place import Place
from .scene import Scene


@dataclass(frozen=True)
class Choice:
    child: Place
    reason: TransferReason.ValueType
    detail: str = ""
    brief: str = ""


def by_stage(place: Place, scene: Scene) -> Choice | None:
    owner = owner_of(scene.stage, ((child, child.act_when.stages) for child in place.agent.sub_agents))
    return None if owner is None else Choice(place.below(owner), TRANSFER_REASON_STAGE, scene.stage)


def by_keyword(place: Place, scene: Scene) -> Choice | None:
    """The child whose keywords appear in what the contact said, if there is exactly one."""
    if not place.agent.shortcuts.keywords:
        return None
    said = (text for message in scene.messages for text in (message.text, *(a.text for a in message.attachments)))
    text = _spaced(" ".join(said))
    choices = []
    for child in offered_children(place.agent):
        if keyword := next((word for word in child.act_when.keywords if words(word) and _spaced(word) in text), None):
            choices.append(Choice(place.below(child), TRANSFER_REASON_KEYWORD, keyword))
    return choices[0] if len(choices) == 1 else None


def _spaced(text: str) -> str:
    return f" {' '.join(words(text))} "
