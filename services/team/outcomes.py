"""What turns came to, as scenarios and replays both read it."""

import json
from collections.abc import Sequence
from contextlib import suppress

from repasse.v1.turn_pb2 import REMARK_KIND_FOLLOW_UP, Reply, ToolCall, Turn

AFTER_SILENCE, AT_A_SET_TIME, TO_ANSWER_WAITING = "silence in", "at the time that was set", "to answer what was waiting"
"""The trail says by these what started a follow-up. Stored trails have them, so `causes.py` must keep to them."""
CANCELLED = "cancelled"
"""The error of a model call that was a wrong guess, or whose sibling failed. The call itself had no fault."""


def why_followed_up(turn: Turn) -> str:
    """A turn that has lost its trail counts as one after silence."""
    return next((step.remark.detail for step in turn.trail if step.remark.kind == REMARK_KIND_FOLLOW_UP), AFTER_SILENCE)


def as_seen(reply: Reply) -> str:
    """All that the contact reads in it."""
    return "\n".join([reply.text, *reply.choices, *(file.file_name for file in reply.attachments)])


def calls_in(turns: Sequence[Turn]) -> list[ToolCall]:
    return [step.tool_call for turn in turns for step in turn.trail if step.HasField("tool_call")]


def arguments_of(call: ToolCall) -> dict[str, object]:
    with suppress(ValueError, RecursionError):
        if isinstance(arguments := json.loads(call.arguments), dict):
            return arguments
    return {}


def speaker_of(turns: Sequence[Turn]) -> str:
    """The path of who answered last, or else of who chose to write nothing."""
    if written := [reply for turn in turns for reply in turn.replies if not reply.HasField("template")]:
        return written[-1].agent_path
    callers = [step.agent_path for turn in turns for step in turn.trail if step.HasField("tool_call")]
    return callers[-1] if callers else ""
