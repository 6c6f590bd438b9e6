"""Two people work one inbox, each in a browser of their own."""

import pytest
from playwright.async_api import expect

from repasse.v1.router_pb2 import EraseContactRequest, RecordMessageRequest
from tests.console.browser.steps import answering, click, holding, idle, live, notice, too_quick_to_notice
from tests.support.fake_model import Answer

HANDS_OVER = Answer(calls=[("hand_to_human", {"reason": "Quer desconto", "farewell": "Um momento"})])


@pytest.fixture
async def waiting(office, model):
    """The id of a conversation that an agent has handed over."""
    file = await office.draft()
    file.agents[0].sub_agents[0].hand_to_human = True
    await office.publish(file)
    model.replay(HANDS_OVER)
    return (await office.receive("Desconto?")).conversation_id


@pytest.fixture
async def both(waiting, sit):
    pages = [await sit(f"/inbox/{waiting}", role="attendant", name=name) for name in ("Ana", "Caio")]
    for page in pages:
        await live(page)
    return pages


async def send(page, text):
    await page.locator("#text").fill(text)
    await page.keyboard.press("Enter")
    await idle(page)


async def test_the_second_to_reply_is_told_who_was_first_keeps_the_text_and_is_asked(office, waiting, both):
    ana, caio = both
    async with holding(caio, "GET"):
        await send(ana, "Sou a Ana")
        await send(caio, "Sou o Caio")
        await expect(caio.locator("#problem")).to_contain_text("Ana has just replied")
    await expect(caio.locator("#send")).to_have_attribute(
        "data-confirm", "Ana has this conversation. Send yours anyway?"
    )
    await expect(caio.locator(".who")).to_contain_text("with Ana")
    await notice(caio)
    asked = answering(caio, False, True)
    await click(caio, "Send")
    await expect(caio.locator("#text")).to_have_value("Sou o Caio")
    assert (await office.messages(waiting))[2:] == ["Sou a Ana"]
    await click(caio, "Send")
    await send(caio, "Posso ajudar?")
    assert (await office.messages(waiting))[2:] == ["Sou a Ana", "Sou o Caio", "Posso ajudar?"]
    assert (len(asked), (await office.conversation(waiting)).assignee) == (2, "Ana")


async def test_a_late_tap_changes_nothing_and_a_colleagues_hand_back_releases(office, waiting, both):
    ana, caio = both
    spot = await caio.locator("#claim").bounding_box()
    await too_quick_to_notice(caio)
    await click(ana, "Take over")
    await expect(caio.locator(".who")).to_contain_text("with Ana")
    asked = answering(caio, True, True, False, True)
    await caio.mouse.click(spot["x"] + 5, spot["y"] + 5)
    await expect(caio.locator("#problem")).to_contain_text("Ana has just got this conversation")
    await click(caio, "Hand back to the AI")
    now = await office.conversation(waiting)
    assert (now.paused, now.assignee) == (True, "Ana")

    await notice(caio)
    await click(caio, "Done")
    assert (await office.conversation(waiting)).HasField("waiting_since")
    await click(caio, "Hand back to the AI")
    await expect(caio.locator(".toast")).to_have_text("The AI will answer the contact's next message")
    assert asked[2:] == [
        "Ana has this conversation. The contact is still waiting for an answer. Mark it as done anyway?",
        "Ana has this conversation. The contact is waiting, and the AI will say nothing until they write again. "
        "Hand it back anyway?",
    ]
    now = await office.conversation(waiting)
    assert (now.paused, now.assignee) == (False, "")


async def test_done_covers_only_what_was_seen(office, waiting, sit):
    page = await sit(f"/inbox/{waiting}", role="attendant", language="pt-BR", width=390)
    await live(page)
    before = await page.locator("#state").get_attribute("data-seen")
    answering(page, True, True)
    await too_quick_to_notice(page)
    await office.receive("E o prazo?")
    await expect(page.locator("#state")).not_to_have_attribute("data-seen", before)
    await click(page, "Concluir")
    await expect(page.locator("#problem")).to_contain_text("Acabou de chegar uma mensagem")
    assert (await office.conversation(waiting)).HasField("waiting_since")
    await notice(page)
    await click(page, "Concluir")
    assert not (await office.conversation(waiting)).HasField("waiting_since")


async def test_a_slow_double_tap_on_take_over_does_not_hand_back(office, sit):
    conversation = (await office.receive("Oi")).conversation_id
    page = await sit(f"/inbox/{conversation}", role="attendant", width=390)
    await live(page)
    spot = await page.locator("#claim").bounding_box()
    await too_quick_to_notice(page)
    for is_paused in (True, True, False):
        if not is_paused:
            await notice(page)
        await page.mouse.click(300, spot["y"] + 10)
        await idle(page)
        assert (await office.conversation(conversation)).paused == is_paused


async def test_after_a_failed_turn_the_page_says_that_a_hand_back_brings_no_answer(office, sit, model):
    file = await office.draft()
    file.agents[0].failure_reply = "Tive um problema."
    await office.publish(file)
    model.replay(Answer(status=400))
    page = await sit(f"/inbox/{(await office.receive('Oi')).conversation_id}", role="attendant")
    await click(page, "Take over")
    await notice(page)
    asked = answering(page)
    await click(page, "Hand back to the AI")
    assert "the AI will say nothing until they write again" in asked[0]
    await expect(page.locator("#reason")).to_contain_text("The AI failed")


async def test_a_revoked_persons_conversations_come_back_to_unassigned(waiting, sit):
    ana = await sit(f"/inbox/{waiting}", role="attendant", name="Ana")
    await click(ana, "Take over")
    caio, owner = await sit("/inbox?view=unassigned", role="attendant", name="Caio"), await sit("/settings/people")
    await expect(caio.locator(".entry")).to_have_count(0)
    answering(owner, True)
    await owner.get_by_role("button", name="Revoke the key of Ana").click()
    await expect(caio.locator(".entry")).to_contain_text(["Marina"])


async def test_a_mark_as_unread_holds_while_a_colleague_has_it_open_until_there_is_more_to_read(office, waiting, both):
    ana, caio = both
    await expect(ana.locator(".entry.unread")).to_have_count(0)
    await click(ana, "Mark as unread")
    await expect(caio.locator("#read")).to_be_attached()
    await click(caio, "Take over")
    await expect(ana.locator(".entry.unread .owner")).to_have_text("Caio")
    await office.receive("Alguém?")
    await expect(ana.locator(".entry:not(.unread)")).to_contain_text("Alguém?")


async def test_an_erased_contact_leaves_a_colleagues_screen(office, waiting, sit, stack):
    page = await sit(f"/inbox/{waiting}", role="attendant")
    await live(page)
    contact = await office.contact()
    await stack.router.EraseContact(EraseContactRequest(workspace=office.workspace, contact_id=contact.id))
    await expect(page.locator("#problem")).to_contain_text("may have been erased")
    await expect(page.locator("#q")).to_be_visible()
    assert "Marina" not in await page.content()


async def test_the_list_holds_still_under_the_pointer_and_while_it_is_scrolled(office, sit, stack):
    async def write(number, text="Oi"):
        request = RecordMessageRequest(workspace=office.workspace, contact={"address": f"lead-{number}"}, text=text)
        await stack.router.RecordMessage(request)

    def at(y):
        return page.evaluate(
            "(y) => document.elementFromPoint(100, y).closest('.entry').querySelector('b').textContent", y
        )

    for number in range(20):
        await write(number)
    page = await sit("/inbox", role="attendant")
    await live(page)
    names = page.locator(".entry b")
    await page.mouse.move(100, 400)
    pointed_at = await at(400)
    await write(0, "Voltei")
    await write(20)
    await expect(names).to_have_count(21)
    await expect(page.locator("#conversations")).to_contain_text("Voltei")
    assert await at(400) == pointed_at
    await page.mouse.move(800, 400)
    await expect(names.first).to_have_text("lead-20")

    await page.locator(".scrolls").evaluate("(box) => box.scrollTo(0, 300)")
    in_sight = await at(400)
    await write(1, "De novo")
    await expect(page.locator("#conversations")).to_contain_text("De novo")
    assert await at(400) == in_sight
    await click(page, "New activity")
    await expect(names.first).to_have_text("lead-1")
    await expect(names.first).to_be_in_viewport()
