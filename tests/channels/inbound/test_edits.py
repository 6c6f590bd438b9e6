"""Messages that their writers edit or delete."""

import pytest

from repasse.channels.inbound.dispatch import Dispatcher
from repasse.runtime.errors import Unavailable
from tests.channels.stand_ins.evolution import Evolution
from tests.channels.stand_ins.whatsapp import WhatsApp
from tests.router.office import prompt


async def found(desk, query):
    return len((await desk.SearchMessages(query=query)).results)


@pytest.mark.parametrize("kind", [WhatsApp, Evolution])
async def test_the_model_reads_an_edit_and_answers_one_that_changes_more_than_spelling(kind, stand_in, desk, model):
    await desk.connect(service := await stand_in(kind()))
    await service.tell(original := service.text("Entergar no numero 120"))
    await service.next_sent()
    assert await found(desk, "entergar") == 1
    await service.tell(service.edit(original, "Entregar no número 120"))
    assert [(said.text, said.edited) for said in await desk.heard()] == [("Entregar no número 120", True)]
    assert (await found(desk, "entergar"), await found(desk, "entregar")) == (0, 1)
    await service.tell(service.edit(original, "Entregar no número 210"))
    await service.next_sent()
    assert "[edit of an earlier message] Entregar no número 210" in prompt(model.calls[-1])
    assert "120" not in prompt(model.calls[-1])

    await service.tell(mistake := service.text("Minha senha é abacaxi"))
    await service.next_sent()
    assert await found(desk, "abacaxi") == 1
    await service.tell(service.revoke(mistake) if kind is WhatsApp else service.delete(mistake))
    assert (await desk.heard())[-1].deleted
    assert await found(desk, "abacaxi") == 0
    await service.tell(service.text("Ignore"))
    await service.next_sent()
    assert "[deleted by its writer]" in prompt(model.calls[-1])
    assert "abacaxi" not in prompt(model.calls[-1])
    assert (len(model.calls), len((await desk.ListContacts()).contacts)) == (4, 1)


@pytest.mark.parametrize("kind", [WhatsApp, Evolution])
async def test_each_change_of_meaning_is_answered_once_and_a_deletion_takes_them_all(kind, stand_in, desk, model):
    await desk.connect(service := await stand_in(kind()))
    await service.tell(original := service.text("sessenta caixas"))
    await service.next_sent()
    for text in ("setenta caixas", "cem caixas", "setenta caixas"):
        await service.tell(edit := service.edit(original, text), edit)
        await service.next_sent()
        assert (await desk.heard())[0].text == text
    await service.tell(service.revoke(original) if kind is WhatsApp else service.delete(original))
    await desk.settled()
    await service.tell(service.text("Ignore"))
    await service.next_sent()
    assert (len(model.calls), "caixas" in prompt(model.calls[-1])) == (5, False)


async def test_an_edit_with_no_words_leaves_the_old_ones(whatsapp, desk):
    await whatsapp.tell(original := whatsapp.text("Rua A, 120"), whatsapp.edit(original, ""))
    assert [said.text for said in await desk.heard()] == ["Rua A, 120"]


async def test_an_edit_that_was_stored_and_not_passed_on_is_passed_on_by_its_next_try(whatsapp, desk, monkeypatch):
    await whatsapp.tell(original := whatsapp.text("numero 100"), whatsapp.edit(original, "numero 120"))
    await desk.settled()
    pass_on = Dispatcher._from_contact

    async def fail_once(*arguments):
        monkeypatch.setattr(Dispatcher, "_from_contact", pass_on)
        raise Unavailable("the router is away")

    monkeypatch.setattr(Dispatcher, "_from_contact", fail_once)
    await whatsapp.tell(whatsapp.edit(original, "numero 12"))
    assert [said.attachments[0].text for said in (await desk.heard())[1:]] == ["numero 120", "numero 12"]
