"""What a role may not ask for or see, within the RPCs that it may call. The team's prompts are for builders."""

import copy

from repasse.v1.roles_pb2 import ROLE_BUILDER
from repasse.v1.router_pb2 import SendMessageRequest
from repasse.v1.turn_pb2 import REMARK_KIND_NOT_CALLED, TrailStep, Turn

from ..runtime.auth import CALLER


def sees_the_team() -> bool:
    return CALLER.get().role >= ROLE_BUILDER


def check_message(request: SendMessageRequest) -> None:
    if request.show_prompts:
        CALLER.get().require(ROLE_BUILDER, "`show_prompts`")
    if request.variables:
        CALLER.get().require(ROLE_BUILDER, "`variables`")


def shown_turn(turn: Turn) -> Turn:
    if not sees_the_team():
        # Other calls may be waiting for the same object.
        turn = copy.deepcopy(turn)
        if turn.HasField("usage"):
            turn.usage.cost_micros = 0
        for step in turn.trail:
            _blank(step)
    return turn


def shown_step(step: TrailStep) -> TrailStep:
    if not sees_the_team():
        _blank(step := copy.deepcopy(step))
    return step


def _blank(step: TrailStep) -> None:
    """A tool's result may be a skill's instructions, a document, or what the team's secrets fetched."""
    if step.HasField("model_call"):
        step.model_call.prompt, step.model_call.cost_micros = "", 0
    elif step.HasField("tool_call"):
        step.tool_call.result = step.tool_call.facts = ""
    elif step.remark.kind == REMARK_KIND_NOT_CALLED:
        step.remark.detail = ""
