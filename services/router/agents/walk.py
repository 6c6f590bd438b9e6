"""The walk down the agent tree: what every agent gets, whatever its type, around its own work."""

import asyncio
from dataclasses import replace
from functools import partial

from repasse.v1 import turn_pb2 as pb
from repasse.v1 import workspace_pb2

from ...runtime.retry import backoff
from ...runtime.times import seconds_in
from ...team import agents
from ...team.schemas import text_mismatch_of
from . import llm, loop, parallel, routing_only, sequential
from .context import Context
from .member import Member
from .results import Answer, Result, failure, would_recur

_WORKFLOWS = {
    workspace_pb2.AGENT_TYPE_SEQUENTIAL: sequential.run,
    workspace_pb2.AGENT_TYPE_PARALLEL: parallel.run,
    workspace_pb2.AGENT_TYPE_LOOP: loop.run,
}
_LONGEST_DELAY_SECONDS = 60
RESULT_BYTES = 2_000_000
"""With the trail, it keeps a turn under the 4 MB that a gRPC client accepts by default."""


async def run_team(context: Context) -> Answer | pb.TurnError:
    """Every turn starts at the root."""
    root = Member.of_root(context.inputs.root)
    result = _with_output(root, await _run_with_retries(root, context))
    assert isinstance(result, Answer | pb.TurnError), "only tentative work needs a real run"
    if isinstance(result, Answer) and _bytes_in(result) > RESULT_BYTES:
        why = f"the reply and the outputs have more than {RESULT_BYTES:,} bytes"
        return failure(root, pb.FAILURE_REASON_MODEL, why)
    return result


async def _run_child(parent: Member, child: Member, context: Context) -> Result:
    # A failure that `on_error` takes over never reaches the turn, so nothing would wait for this child's provider.
    handled = child.agent.on_error in (workspace_pb2.ON_ERROR_CONTINUE, workspace_pb2.ON_ERROR_FALLBACK)
    result = await _run_with_retries(child, replace(context, may_wait=False) if handled else context)
    if isinstance(result, pb.TurnError) and child.agent.on_error == workspace_pb2.ON_ERROR_FALLBACK:
        sibling = parent.child(child.agent.fallback_agent)
        context.trail.fall_back(parent, child, sibling)
        result = await _run_child(parent, sibling, context)
    return _with_output(child, result)


async def _run_with_retries(member: Member, context: Context) -> Result:
    if refusal := await _check_input(member, context):
        context.trail.remark(member, pb.REMARK_KIND_FAILURE, refusal)
        return refusal
    if member.agent.output_schema:
        context = replace(context, result_schema=member.agent.output_schema)
    attempts, calls_before = agents.attempts(member.agent), context.budget.left
    waits = backoff(agents.initial_delay(member.agent), _LONGEST_DELAY_SECONDS, jitter=False)
    while isinstance(result := await _check_output(member, context, await _attempt(member, context)), pb.TurnError):
        if result.agent_path == member.path:
            context.trail.remark(member, pb.REMARK_KIND_FAILURE, result)
        attempts -= 1
        if not attempts or would_recur(result, calls_before - context.budget.left):
            break
        if (calls_before := context.budget.left) <= 0:
            context.budget.fall_short()
            break
        await asyncio.sleep(next(waits))
    return result


async def _attempt(member: Member, context: Context) -> Result:
    agent, run_child = member.agent, partial(_run_child, member)
    if agents.is_routing_only(agent):
        return await routing_only.run(member, context, run_child)
    if agents.is_llm(agent):
        return await llm.run(member, context, run_child)
    seconds = seconds_in(agent.timeout) or None
    try:
        async with asyncio.timeout(seconds):
            return await _WORKFLOWS[agent.type](member, context, run_child)
    except TimeoutError:
        why = f"the workflow did not finish within {seconds:g}s"
        return failure(member, pb.FAILURE_REASON_TIMEOUT, why, passing=context.trail.model_down is not None)


async def _check_input(member: Member, context: Context) -> pb.TurnError | None:
    """Each message of a burst is checked by itself, and a follow-up has none to check."""
    if not ((schema := member.agent.input_schema) and context.checks_schemas):
        return None
    for text in [message.text for message in context.inputs.messages] if context.handed is None else [context.handed]:
        if fault := await text_mismatch_of(context.inputs.workspace, schema, text):
            return failure(member, pb.FAILURE_REASON_SCHEMA, f"what it was handed does not match input_schema: {fault}")
    return None


async def _check_output(member: Member, context: Context, result: Result) -> Result:
    """The executor checks a model's own text. This also covers a result that came from a child."""
    schema = member.agent.output_schema
    if (
        schema
        and context.checks_schemas
        and isinstance(result, Answer)
        and not result.ends_turn
        and (fault := await text_mismatch_of(context.inputs.workspace, schema, result.text))
    ):
        return failure(member, pb.FAILURE_REASON_SCHEMA, f"the result does not match output_schema: {fault}")
    return result


def _bytes_in(answer: Answer) -> int:
    return sum(len(text.encode()) for text in (answer.text, *answer.outputs.values()))


def _with_output(member: Member, result: Result) -> Result:
    if member.agent.output_key and isinstance(result, Answer) and not result.ends_turn:
        return replace(result, outputs={**result.outputs, member.agent.output_key: result.text})
    return result
