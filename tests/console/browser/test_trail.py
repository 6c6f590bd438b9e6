"""A turn's trail, in Portuguese."""

from playwright.async_api import expect

from repasse.v1.workspace_pb2 import ON_ERROR_FALLBACK
from tests.console.office import team
from tests.support.fake_model import Answer


async def test_a_trail_is_in_portuguese_and_folds_only_an_outside_error(office, sit, model):
    file = team()
    sofia, aurora = file.agents[0].sub_agents
    aurora.on_error, aurora.fallback_agent = ON_ERROR_FALLBACK, "Sofia"
    sofia.checks.never_say.append("causa ganha")
    sofia.crm.move_to.append("Triage")
    await office.publish(file)
    await office.move("Closer")
    calls = Answer(calls=[("agenda", {}), ("move_deal", {"stage": "Triage"})])
    model.replay(Answer("no such model", status=400), calls, "É causa ganha, por R$ 90.")
    turn = await office.receive("Oi")

    page = await sit(f"/inbox/{turn.conversation_id}?turn={turn.id}", role="builder", language="pt-BR")
    await expect(page.locator(".steps")).to_be_visible()
    shown = await page.locator(".steps").locator("..").inner_text()
    for sentence in (
        "O modelo não deu uma resposta aproveitável.",
        "Entrou como reserva: Aurora falhou",
        "descartada, porque agenda não foi concluída",
        "“causa ganha” nunca deve ser dito.",
        "O valor “R$ 90” não tem fonte.",
        "A resposta ficou retida",
    ):
        assert sentence in shown
    assert {"the", "is", "was", "has", "failed", "such", "not"}.isdisjoint(shown.lower().split())
    await page.get_by_text("Detalhes técnicos").first.click()
    await expect(page.locator(".steps [lang=en]:visible")).to_contain_text("400")
