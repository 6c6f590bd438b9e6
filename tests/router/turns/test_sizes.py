"""However much a team writes, a prompt fits its request and a turn fits a client with gRPC's default limit."""

from repasse.v1.turn_pb2 import FAILURE_REASON_MODEL, REMARK_KIND_TRAIL_FULL
from tests.router.office import agent, status, workflow
from tests.support.fake_model import Answer


async def test_a_template_that_multiplies_a_long_message_fails_before_any_call(open_team, model):
    office = await open_team(agent("Ana", instruction="{{message}}" * 9_000))
    error = (await office.job("x" * 500_000)).error
    assert (error.reason, model.calls) == (FAILURE_REASON_MODEL, [])
    assert error.message == "the prompt has more than 5,000,000 characters"


async def test_a_reply_and_outputs_past_the_limit_fail_the_turn(open_team, model):
    branches = [agent(f"A{number}", output_key=f"k{number}") for number in range(6)]
    office = await open_team(workflow("parallel", "Equipe", *branches))
    model.replay("ç" * 100_000)
    turn = await office.job()
    assert (status(turn), turn.outputs) == ("failed", {})
    assert turn.error.message == "the reply and the outputs have more than 2,000,000 bytes"


async def test_a_full_trail_says_so_and_usage_still_counts_every_call(open_team, model):
    office = await open_team(workflow("loop", "Volta", agent("Ana"), max_iterations=7))
    notes = Answer(calls=[("add_note", '{"other": "' + "語" * 2_000 + '"}')] * 32)
    model.play(Ana=lambda call: "ok" if call.tool_results else notes)
    events = [event async for event in office.StreamMessage(text="oi", contact={"address": "ana"})]
    turn = events[-1].turn
    assert (status(turn), turn.usage.model_calls) == ("completed", 14)
    assert turn.trail[-1].remark.kind == REMARK_KIND_TRAIL_FULL
    assert [event.step for event in events[:-1]] == list(turn.trail)
    assert turn.ByteSize() < 1_010_000
