"""Whether an agent's prompt is worth caching, and so how much history it gets."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from repasse.v1.router_pb2 import AUTHOR_AGENT
from repasse.v1.workspace_pb2 import AGENT_MODE_SINGLE_TURN

from ...runtime.settings import Settings
from ...team.profiles import profile_of
from ...team.templates import keys_in
from ..agents.context import Context
from ..agents.inputs import TurnInputs
from ..agents.member import Member
from .window import Shown, block_of, since_last_gap


class AgentHistory(NamedTuple):
    shown: Shown
    may_cache: bool = False
    """Whether the agent's next prompt can start as this one does."""
    is_quick: bool = False
    """Whether this turn came before the cache of the agent's last expired. The guess is that the next will too."""


def cache_seconds_in(settings: Settings) -> Callable[[str], int]:
    return lru_cache(maxsize=4096)(lambda model: profile_of(model, settings).cache_seconds)


def history_for(member: Member, context: Context) -> AgentHistory:
    inputs = context.inputs
    if member.agent.mode == AGENT_MODE_SINGLE_TURN:
        return AgentHistory(Shown())
    seconds = inputs.cache_seconds_of(member.model)
    if seconds and inputs.record is not None and block_of(inputs.root) and _has_a_steady_instruction(member, context):
        is_quick = bool(inputs.history) and _idle_seconds(member, inputs) < seconds
        shown = inputs.shown_history(since_last_gap(inputs.history, seconds) if is_quick else 0)
        if not shown.overflows:
            return AgentHistory(shown, may_cache=True, is_quick=is_quick)
    return AgentHistory(inputs.shown_history())


def _has_a_steady_instruction(member: Member, context: Context) -> bool:
    changing_keys = {"message", "now", *context.outputs}.difference(context.inputs.variables)
    return changing_keys.isdisjoint(keys_in(member.agent.instruction))


def _idle_seconds(member: Member, inputs: TurnInputs) -> float:
    """Since the agent's last reply, or else since the last message."""
    own = (one for one in reversed(inputs.history) if one.author == AUTHOR_AGENT and member.holds(one.agent_path))
    return inputs.now.timestamp() - next(own, inputs.history[-1]).create_time.seconds
