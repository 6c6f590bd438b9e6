"""Skills are named in the prompt and loaded on demand."""

from tests.executor.runs import calling

SKILLS = [
    {"name": "remarcacao", "description": "Quando pedirem outro horário.", "body": "Ofereça dois horários."},
    {"name": "cobranca", "description": "Quando houver atraso.", "body": "Envie o boleto."},
]


async def test_only_the_body_that_the_model_asks_for_is_sent(run_on_each_api, fake):
    fake.replay(calling("load_skill", name="Remarcação"), "Oi")
    await run_on_each_api(skills=SKILLS)
    first, second = fake.calls
    assert "- remarcacao: Quando pedirem outro horário.\n- cobranca: Quando houver atraso." in first.system
    assert ("Ofereça" in str(first.body), "boleto" in str(second.body)) == (False, False)
    assert second.tool_results == ["Ofereça dois horários."]


async def test_an_unknown_skill_is_a_tool_error_with_the_valid_names(run, fake):
    fake.replay(calling("load_skill", name="outra"), "Oi")
    assert "remarcacao, cobranca" in (await run(skills=SKILLS)).tool_call.result
