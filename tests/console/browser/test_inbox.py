"""The inbox in a browser."""

import re
import wave
from datetime import UTC, datetime, timedelta
from io import BytesIO
from zoneinfo import ZoneInfo

from playwright.async_api import expect

from repasse.runtime import times
from repasse.v1.router_pb2 import GetConversationRequest, ListMessagesRequest, RecordMessageRequest, UploadMediaRequest
from tests.console.browser.steps import answering, field, holding, idle, live, notice
from tests.console.office import PHONE
from tests.support.fake_model import Answer

REPLY = "Reply"


async def test_a_double_click_takes_over_each_reply_is_sent_once_and_a_hand_back_is_answered(office, sit, stack):
    conversation = (await office.receive("Hello")).conversation_id
    page = await sit("/inbox", role="attendant")
    await page.get_by_role("link", name="Marina").click()

    # The second half of the click lands after the first was answered.
    await page.get_by_role("button", name="Take over").click()
    await expect(page.get_by_role("button", name="Hand back to the AI")).to_be_visible()
    await idle(page)
    await page.locator("#hand-back").hover()
    await page.mouse.down(click_count=2)
    await page.mouse.up(click_count=2)
    await idle(page)
    request = GetConversationRequest(workspace=office.workspace, conversation_id=conversation)
    assert (await stack.router.GetConversation(request)).conversation.paused

    await field(page, REPLY).focus()
    async with holding(page, "POST"):
        await page.keyboard.type("One\nTwo\nThr")
    await idle(page)
    await page.keyboard.type("ee")
    await expect(field(page, REPLY)).to_have_value("Three")
    await page.keyboard.press("Enter")
    await idle(page)
    await page.go_back()
    await expect(field(page, REPLY)).to_have_count(0)
    await page.go_forward()
    await expect(field(page, REPLY)).to_have_value("")
    assert await office.messages(conversation) == ["Hello", "ok", "One", "Two", "Three"]

    await office.receive("And the price?")
    await expect(page.locator("#reason")).to_contain_text("Awaits a reply")
    await notice(page)
    await page.get_by_role("button", name="Hand back to the AI").click()
    await expect(page.locator(".bubble").last).to_have_text("ok")
    await expect(page.locator("#reason")).to_have_count(0)
    assert (await office.messages(conversation))[-2:] == ["And the price?", "ok"]


async def test_the_place_and_the_text_outlast_a_message_a_trail_a_language_and_other_pages(office, sit, stack):
    other = (await office.receive("Oi", "5531999990002", "Caio")).conversation_id
    conversation = (await office.receive("Hello")).conversation_id
    for number in range(52):
        request = RecordMessageRequest(workspace=office.workspace, conversation_id=conversation, text=f"Line {number}")
        await stack.router.RecordMessage(request)
    page = await sit(f"/inbox/{conversation}")
    await live(page)
    # The first of the 50 on show, which new messages must not push out.
    box, line = page.locator("#text"), page.locator(".messages").get_by_text("Line 2", exact=True)
    await page.locator("#older").scroll_into_view_if_needed()
    await box.fill("A long answer")
    await box.evaluate("box => box.setSelectionRange(2, 6)")

    async def place():
        selection = await box.evaluate("box => [box.value, box.selectionStart, box.selectionEnd]")
        return round((await line.bounding_box())["y"]), selection

    before = await place()
    await office.receive("Anyone?")
    await expect(page.locator(".messages")).to_contain_text("Anyone?")
    await expect(page.locator(".message").last).to_contain_text("ok")
    await expect(box).to_be_focused()
    await expect(page.get_by_role("button", name="New messages")).to_be_visible()
    assert await place() == before

    await page.get_by_role("link", name="Show older").click()
    await expect(page.locator(".bubble").first).to_have_text("Hello")
    assert await place() == before
    await page.get_by_role("link", name="trail").first.click()
    await expect(page.locator("#trail")).to_contain_text("Sofia")
    before = await place()
    await page.keyboard.press("Escape")
    await expect(page.locator("#trail")).to_have_count(0)
    assert await place() == before

    await page.locator("#account").click()
    await page.get_by_role("button", name="Português").click()
    await expect(page.locator("html")).to_have_attribute("lang", "pt-BR")
    await expect(page).to_have_title("Conversas · Repasse")
    await page.keyboard.press("Escape")
    assert await place() == before

    await page.locator(f"#{other}").click()
    await expect(box).to_have_value("")
    await page.go_back()
    await expect(box).to_have_value("A long answer")
    assert (await place())[0] == before[0]

    await page.locator("#contact").click()
    await expect(page.locator("h1")).to_contain_text("Marina")
    await page.go_back()
    await expect(box).to_have_value("A long answer")
    assert (await place())[0] == before[0]


async def test_those_who_need_a_person_stay_in_sight_and_are_worked_by_keyboard(office, sit, stack, model):
    model.replay(Answer(calls=[("hand_to_human", {"reason": "Quer desconto", "farewell": "Um momento"})]))
    file = await office.draft()
    file.agents[0].sub_agents[0].hand_to_human = True
    await office.publish(file)
    long_ago = datetime.now(UTC) - timedelta(days=2)
    called = await office.receive("Desconto?", "5531988880002@s.whatsapp.net", "", sent_at=long_ago)
    page = await sit("/inbox", role="attendant", language="pt-BR")
    model.replay(Answer(status=400))
    await office.receive("Oi")
    for number in range(10):
        request = RecordMessageRequest(workspace=office.workspace, contact={"address": f"lead-{number}"}, text="Oi")
        await stack.router.RecordMessage(request)
    await expect(page.locator(".entry")).to_have_count(12)
    await expect(page).to_have_title("(2) Conversas · Repasse")
    await page.get_by_role("link", name="Na fila 2").click()
    await expect(page.locator(".entry.unread")).to_contain_text(["(31) 98888-0002", "Marina"])
    await expect(page.locator(".marks")).to_contain_text(["Pede atendente · há", "A IA falhou · há"])

    await page.keyboard.press("Alt+ArrowDown")
    await expect(page.locator("#reason")).to_contain_text("Por que o agente chamou: Quer desconto")
    await expect(page.get_by_text("A janela de 24 h fechou")).to_be_visible()
    await expect(page.locator(".day")).to_have_count(1)
    await expect(page.locator("#text")).to_be_focused()
    await expect(page.locator(".entry.unread")).to_contain_text(["Marina"])
    await expect(page.locator(".entry.unread")).to_have_count(1)
    assert "whatsapp.net" not in await page.locator("main").inner_text()
    await page.get_by_role("button", name="Marcar como não lida").press("Enter")
    await expect(page.locator(".entry.unread")).to_have_count(2)
    await expect(page.locator(f"#{called.conversation_id}")).to_be_focused()

    await page.set_viewport_size({"width": 360, "height": 640})
    await page.keyboard.type("/mari")
    await expect(page.locator(".entry")).to_have_count(1)
    await page.keyboard.press("ArrowDown")
    await page.keyboard.press("Enter")
    await expect(page.get_by_text("Janela de 24 h aberta")).to_be_in_viewport()
    await page.get_by_role("link", name="Sobre o contato").click()
    await expect(page.locator("#contact")).to_be_visible()
    await page.keyboard.press("Escape")
    asked = answering(page, True)
    await page.get_by_role("button", name="Concluir").click()
    await expect(page).to_have_title("(1) Conversas · Repasse")
    assert asked == ["O contato ainda espera uma resposta. Concluir mesmo assim?"]


async def test_a_playing_voice_note_and_a_chosen_file_outlast_updates_and_the_file_goes_once(office, sit, stack):
    with wave.open(sound := BytesIO(), "wb") as silence:
        silence.setparams((1, 1, 8000, 0, "NONE", ""))
        silence.writeframes(bytes([128]) * 8000)
    upload = await stack.router.UploadMedia(UploadMediaRequest(workspace=office.workspace, content=sound.getvalue()))
    other = (await office.receive("Oi", "5531999990002", "Caio")).conversation_id
    turn = await office.receive("", attachments=[{"kind": "audio", "media_id": upload.media_id, "text": "Oi"}])
    page = await sit(f"/inbox/{turn.conversation_id}")
    await live(page)
    chosen, picker = page.locator("#chosen li span"), page.locator("[type=file]")
    await picker.set_input_files([{"name": f"{n}.txt", "mimeType": "text/plain", "buffer": b"x"} for n in range(21)])
    await expect(page.locator("#problem")).to_contain_text("up to 20 files")
    await picker.set_input_files({"name": "a.txt", "mimeType": "text/plain", "buffer": b"abc"})
    await page.locator(f"#{other}").click()
    await expect(chosen).to_have_count(0)
    await page.go_back()
    await expect(chosen).to_have_text(["a.txt"])

    audio = await page.locator("audio").element_handle()
    await page.locator("#text").click()
    await audio.evaluate("(audio) => { audio.muted = true; audio.playbackRate = 0.0625; return audio.play() }")
    await office.receive("Anyone?")
    await expect(page.locator(".messages")).to_contain_text("Anyone?")
    await expect(chosen).to_have_text(["a.txt"])
    async with holding(page, "POST", lose=True) as answered:
        await page.keyboard.type("Here\n")
        await answered.wait()
    await expect(chosen).to_have_text(["a.txt"])
    async with holding(page, "POST"):
        await page.keyboard.type("\nAnything else?\n")
    await idle(page)
    assert await audio.evaluate("(audio) => audio.isConnected && (audio.ended || !audio.paused)")
    request = ListMessagesRequest(workspace=office.workspace, conversation_id=turn.conversation_id)
    sent = [each for each in (await stack.router.ListMessages(request)).messages if each.key_id]
    assert [(each.text, len(each.attachments)) for each in sent] == [("Here", 1), ("Anything else?", 0)]


async def test_older_messages_have_their_day_and_hour_and_a_jid_is_a_phone_number(office, sit):
    now = datetime(2025, 1, 1, 15, tzinfo=ZoneInfo("America/Sao_Paulo"))
    try:
        for days in (3, 1, 0):
            times.set_back(datetime.now(UTC) - now + timedelta(days=days))
            turn = await office.receive("Oi", f"{PHONE}@s.whatsapp.net", name="")
        page = await sit(f"/inbox/{turn.conversation_id}", language="pt-BR")
        await expect(page.locator(".day")).to_have_text(["29/12/2024", "Ontem", "Hoje"])
        written = [re.compile(rf"^\s*{day}15:\d\d\s") for day in ("29/12/2024, ", "31/12/2024, ", "")]
        await expect(page.locator(".AUTHOR_CONTACT > small")).to_have_text(written)
        await expect(page.locator(".who h2")).to_have_text("(31) 99999-0001")
    finally:
        times.set_back(timedelta())
