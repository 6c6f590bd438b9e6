"""What pages say: their own words in both languages, and other people's words as text."""

import json

from repasse.console.enums import LABELS
from repasse.console.languages import language_for
from repasse.v1 import crm_pb2, router_pb2, turn_pb2, workspace_pb2
from tests.console.office import ROOT, SOFIA, team
from tests.support.fake_model import Answer

MARKUP = "\"'><x-y x-y=1>&amp;{0}"
SHOWN_ENUMS = (
    crm_pb2.ActorKind,
    router_pb2.DeliveryState,
    router_pb2.PauseReason,
    turn_pb2.RemarkKind,
    turn_pb2.TransferReason,
    turn_pb2.TurnStatus,
    workspace_pb2.StageKind,
)


def test_every_enum_value_that_a_page_can_show_has_a_text():
    assert {value.name for enum in SHOWN_ENUMS for value in enum.DESCRIPTOR.values} <= set(LABELS)


def test_the_language_is_the_chosen_one_or_else_the_browsers():
    assert language_for("", "de, en-US;q=0.8, pt;q=0.5") == "en"
    assert language_for("", "pt-BR,pt;q=0.9,en;q=0.8") == "pt-BR"
    assert language_for("pt-BR", "en") == language_for("xx", "") == "pt-BR"


async def test_changing_the_language_stays_on_the_page(person):
    page = await (await person.open("/review")).submit("Português")
    assert (page.url.path, page.texts("h1")) == ("/review", ["Revisão"])
    assert "Apenas encaminha" in page.text


async def test_changing_the_language_after_a_refusal_goes_back_to_the_form(person, console):
    token = (await person.open("/contacts/new")).find("input[@name='csrf']")[0].get("value")
    form, headers = {"csrf": token, "phone": "1"}, {"referer": f"{console}/contacts/new?from=here"}
    refused = await person.open("/contacts/new", form, headers=headers)
    assert refused.status == 400
    assert (await refused.submit("Português")).url.path_qs == "/contacts/new?from=here"


async def test_an_empty_workspace_has_every_page(new_person, empty_office):
    person = await new_person(empty_office.key)
    for path in ("/team", "/team/settings", "/review", "/versions", "/secrets", "/playground", "/inbox", "/funnel"):
        page = await person.open(path)
        assert (page.status, len(page.find("h1"))) == (200, 1), path


async def test_markup_from_a_contact_a_model_or_a_colleague_is_shown_as_text(person, office, model):
    file = team()
    root, sofia = file.agents[0], file.agents[0].sub_agents[0]
    root.name = sofia.name = root.routing_only.fallback = sofia.role = sofia.instruction = MARKUP
    root.funnel = file.funnels[0].name = file.funnels[0].stages[0].name = sofia.act_when.stages[0] = MARKUP
    sofia.icon, sofia.description, root.variables["key"] = "<x-y>", f"</textarea>{MARKUP}", f"</textarea>{MARKUP}"
    await office.publish(file)
    calls = [("add_tag", {"tag": MARKUP}), ("add_note", {"text": MARKUP}), (MARKUP, {})]
    model.answer = lambda call: MARKUP if call.tool_results else Answer(calls=calls)
    turn = await office.receive(MARKUP, MARKUP, MARKUP, attachments=[{"kind": MARKUP, "text": MARKUP}])
    await (await person.open(SOFIA)).save({"color": MARKUP})
    await (await person.open(SOFIA)).save({"icon": "A"})
    playground = await person.open("/playground?version=2")
    events = [json.loads(line) for line in (await playground.submit("Send", text=MARKUP)).body.splitlines()]
    assert len(events) > 3
    assert not [event for event in events if "<x-y" in event.get("step", "")]

    paths = [SOFIA, f"{SOFIA}?tab=routing", f"{ROOT}?tab=behaviour", f"{ROOT}?tab=sub_agents", "/team/funnels.0"]
    paths += ["/review", "/versions", "/playground", playground.url.path_qs, "/funnel"]
    paths += [f"/inbox/{turn.conversation_id}?turn={turn.id}"]
    for page in [*[await person.open(path) for path in paths], await (await person.open("/funnel")).follow("x-y")]:
        assert (page.status, MARKUP in page.text) == (200, True), page.url
        assert not page.find("x-y") + page.find("*[@x-y]"), page.url
        assert "default-src 'none'; script-src 'self';" in page.headers["content-security-policy"]
