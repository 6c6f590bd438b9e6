"""`Route` and `DraftInstruction` use the models and store nothing."""

import pytest

from repasse.runtime.errors import FailedPrecondition, InvalidArgument, NotFound
from repasse.v1.turn_pb2 import TRANSFER_REASON_MODEL, TRANSFER_REASON_STAGE
from tests.router.office import BROKEN, Office, agent, prompt, sales, transfer, triage

HELLO = [{"author": "AUTHOR_CONTACT", "text": "oi"}]


async def test_route_decides_without_letting_the_agent_speak(open_team, model):
    office = await open_team(triage(agent("Geral"), agent("Família")))
    model.play(Triagem=transfer("Família"))
    history = [*HELLO, {"author": "AUTHOR_AGENT", "text": "Olá.", "agent": "familia"}, *HELLO]
    decision = await office.Route(messages=history)
    assert (decision.agent_path, decision.reason) == ("Triagem/Família", TRANSFER_REASON_MODEL)
    assert (decision.usage.model_calls, model.callers) == (1, ["Triagem"])
    assert "spoke last: Família" in model.calls[0].situation
    assert not (await office.ListContacts()).contacts


async def test_route_reads_a_quote_and_a_source_as_a_turn_does(open_team, model):
    office = await open_team(triage(agent("Geral"), agent("Família")))
    model.play(Triagem=transfer("Família"))
    extras = {"quoted_text": "Pensão por morte", "source": {"title": "Anúncio do BPC"}, "show_prompts": True}
    decision = await office.Route(messages=[HELLO[0] | extras])
    [prompt] = [step.model_call.prompt for step in decision.trail if step.HasField("model_call")]
    assert "Pensão por morte" in prompt and "Anúncio do BPC" in prompt
    with pytest.raises(InvalidArgument, match=r"messages\[0\].source.title"):
        await office.Route(messages=[HELLO[0] | {"source": {"title": "x" * 2_001}}])


async def test_route_takes_a_stage_and_a_file_that_no_workspace_holds(sqlite_stack, model):
    office = Office(sqlite_stack, "inexistente", "chat/x")
    decision = await office.Route(file=office.file(sales()), messages=HELLO, stage="closer")
    assert (decision.agent, decision.reason, model.calls) == ("Aurora", TRANSFER_REASON_STAGE, [])


async def test_route_refuses_what_it_cannot_decide_on(open_team):
    office = await open_team(sales())
    with pytest.raises(InvalidArgument, match="Triagem, SDR"):
        await office.Route(messages=HELLO, stage="Fechamento")
    with pytest.raises(InvalidArgument, match="must end on"):
        await office.Route()
    with pytest.raises(InvalidArgument, match="routing_only"):
        await office.Route(messages=HELLO, file=office.file(agent("Ana", routing_only={"fallback": "Ninguém"})))


async def test_an_instruction_is_drafted_from_the_agents_place_in_the_team(open_team, model):
    office = await open_team(sales(sofia={"role": "Qualifica leads"}))
    model.answer = lambda call: " Você é a Sofia. "
    drafted = await office.DraftInstruction(sub_agents=["sofia"], guidance="Nunca prometa ligação.")
    assert (drafted.instruction, drafted.usage.model_calls) == ("Você é a Sofia.", 1)
    for fact in ("Qualifica leads", "Triagem/Sofia", "Aurora", "Nunca prometa ligação.", "Desqualificado"):
        assert fact in prompt(model.calls[0])


async def test_drafting_names_what_went_wrong(open_team, model):
    office = await open_team(sales())
    with pytest.raises(NotFound, match="Sofia, Aurora"):
        await office.DraftInstruction(sub_agents=["Clara"])
    model.answer = lambda call: BROKEN
    with pytest.raises(FailedPrecondition) as refusal:
        await office.DraftInstruction()
    assert refusal.value.reason == "MODEL_FAILED"
