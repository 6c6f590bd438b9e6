import json
from io import BytesIO

import pytest
from PIL import Image

from repasse.router.media import decoding, vision
from tests.router.office import Offices, agent, prompt, remarks, said, transfer, triage, using
from tests.support.fake_model import Answer
from tests.support.media import attached, pdf, picture

OK = [("Ana", "ok")]


def types(call):
    return [file.mime_type for file in call.files]


async def test_answering_agents_get_images_and_pdfs_and_the_orchestrator_text_alone(open_team_on_each_api, model):
    office = await open_team_on_each_api(triage(agent("Ana"), agent("Bia")))
    model.play(Triagem=transfer("Ana"), Ana=using("add_tag", "ok", tag="laudo"))
    photo = await attached(office, picture(kind="WEBP"), "image")
    bill = await attached(office, pdf(2, password="", owner_password="banco"), file_name="conta")
    assert said(await office.send("segue", attachments=[photo, bill])) == OK
    assert said(await office.send("e então?")) == OK
    assert [types(call) for call in model.calls_of("Ana")] == [["image/jpeg", "application/pdf"]] * 4
    assert [types(call) for call in model.calls_of("Triagem")] == [[], []]
    assert "[image]\n[document]\nsegue" in prompt(model.calls[0])


def test_an_image_is_made_upright_small_opaque_and_anonymous():
    notes = Image.Exif()
    notes[0x0112], notes[0x010F] = 6, "Camera"
    image = Image.open(BytesIO(decoding.as_jpeg(picture((4_000, 1_000), exif=notes))))
    assert (image.size, dict(image.getexif())) == ((500, 2_000), {})
    clear = Image.open(BytesIO(decoding.as_jpeg(picture(kind="PNG", mode="RGBA", color=(0, 0, 0, 0)))))
    assert clear.getpixel((1, 1)) == (255, 255, 255)


async def test_the_model_is_told_of_each_file_that_it_does_not_get(open_team, model):
    office, huge = await open_team(agent("Ana")), bytearray(picture(kind="GIF"))
    huge[6:10] = b"\xff" * 4
    cases = {
        "damaged": picture()[:200],
        "megapixels": bytes(huge),
        "needs a password": pdf(password="segredo"),
        "101 pages": pdf(101),
        "only images and PDFs": b"PK\x03\x04",
        "more files, pages or bytes": pdf(41),
    }
    name = "<file_notice>.pdf"
    attachments = [await attached(office, content, file_name=name) for content in (pdf(60), *cases.values())]
    turn = await office.send(attachments=attachments)
    (call,) = model.calls
    assert (said(turn), types(call), prompt(call).count("<file_notice>")) == (OK, ["application/pdf"], len(cases))
    for why, remark in zip(cases, remarks(turn, "file_unread"), strict=True):
        assert why in remark and why in prompt(call)


async def test_a_file_leaves_the_prompt_as_the_conversation_goes_on(open_team, model, monkeypatch):
    monkeypatch.setattr(vision, "FILES_BACK", 2)
    office = await open_team(agent("Ana"))
    await office.send(attachments=[await attached(office, picture(), "image")])
    await office.send()
    await office.send()
    assert [len(call.files) for call in model.calls] == [1, 1, 0]
    assert "too long ago" in model.calls[-1].messages[0][1]


@pytest.mark.parametrize(
    "refusal",
    [
        Answer(status=400),
        Answer(status=413),
        Answer(stop="refusal"),
        Answer(status=500, raw=json.dumps({"error": {"message": "image input is not supported"}})),
    ],
    ids=["400", "413", "refusal", "llama.cpp"],
)
async def test_a_file_that_a_provider_refuses_spoils_neither_its_turn_nor_the_next(open_team, model, refusal):
    office = await open_team(agent("Ana"))
    bad = decoding.as_jpeg(picture(color="black"))
    model.answer = lambda call: refusal if any(file.content == bad for file in call.files) else "ok"
    turn = await office.send(attachments=[await attached(office, picture(color="black"), "image")])
    assert said(turn) == OK and remarks(turn, "file_unread")
    assert "this model cannot read it" in prompt(model.calls[-1])
    turn = await office.send(attachments=[await attached(office, picture(), "image")])
    assert (said(turn), turn.usage.model_calls, types(model.calls[-1])) == (OK, 1, ["image/jpeg"])


async def test_each_model_of_a_lineup_gets_what_it_can_read(sqlite_stack, model):
    office = await Offices(sqlite_stack, "chat/gpt-oss-20b")(agent("Ana", fallback_models=["responses/gpt-6-luna"]))
    model.answer = lambda call: Answer(status=404) if call.api == "chat" else "ok"
    assert said(await office.send(attachments=[await attached(office, picture(), "image")])) == OK
    assert [(types(call), "cannot see" in prompt(call)) for call in model.calls] == [
        ([], True),
        (["image/jpeg"], False),
    ]
