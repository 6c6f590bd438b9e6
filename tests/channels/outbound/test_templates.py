"""Templates that are sent by name, on each service."""

import pytest

from repasse.v1.campaigns_pb2 import CAMPAIGN_STATE_RUNNING
from tests.channels.stand_ins.chatwoot import Chatwoot
from tests.channels.stand_ins.evolution import Evolution
from tests.channels.stand_ins.whatsapp import PHONE, WhatsApp

OFFER = {"name": "oferta", "named_parameters": {"nome": "{{contact.name}}"}, "text": "Oi, {{nome}}!"}
WITH_A_BUTTON = OFFER | {"buttons": {"codes": {"2": "VOLTA10"}}}


@pytest.mark.parametrize(
    ("template", "ago", "kind"), [(OFFER, 0, "text"), (OFFER, 90_000, "template"), (WITH_A_BUTTON, 0, "template")]
)
async def test_on_the_cloud_api_it_goes_as_its_text_only_where_that_will_do(stand_in, desk, template, ago, kind):
    await desk.connect(whatsapp := await stand_in(WhatsApp()), templates=[template | {"only_by_name": True}])
    whatsapp.templates["oferta", "pt_BR"] = {"nome"}
    await whatsapp.tell(whatsapp.echo("Aqui é a Bia"), whatsapp.text("Oi", ago=ago))
    await desk.write(template="oferta")
    assert ((await whatsapp.next_sent())["type"], (await desk.reaches("sent")).text) == (kind, "Oi, Ana!")


async def test_through_evolution_a_campaign_is_its_text_at_50_a_day_and_a_minute_apart(stand_in, desk):
    await desk.connect(evolution := await stand_in(Evolution()), templates=[OFFER])
    await desk.ImportContacts(rows=[{"address": f"+{PHONE[:-1]}{n}", "name": "Ana", "tags": ["vip"]} for n in range(3)])
    created = await desk.CreateCampaign(name="volta", audience={"tags": ["vip"]}, template="oferta")
    sent = await evolution.next_sent()
    assert (sent["text"], created.campaign.per_day) == ("Oi, Ana!", 50)
    await desk.reaches("sent", sent["number"])
    campaign = (await desk.GetCampaign(id="volta")).campaign
    assert (campaign.state, campaign.progress.unsent) == (CAMPAIGN_STATE_RUNNING, 2)
    await desk.StopCampaign(id="volta")


@pytest.mark.parametrize("inbox", ["Channel::Whatsapp", "Channel::WebWidget"])
async def test_through_chatwoot_it_is_a_template_in_a_whatsapp_inbox(stand_in, desk, inbox):
    await desk.connect(chatwoot := await stand_in(Chatwoot(inbox)), templates=[WITH_A_BUTTON])
    await chatwoot.tell(chatwoot.text("Oi"))
    await chatwoot.next_sent()
    await desk.write(address=chatwoot.address(), template="oferta")
    sent = await chatwoot.next_sent()
    processed = {"body": {"nome": "Ana"}, "buttons": [{}, {"type": "copy_code", "parameter": "VOLTA10"}]}
    expected = {"name": "oferta", "language": "pt_BR", "processed_params": processed}
    assert (sent["content"], sent.get("template_params")) == ("Oi, Ana!", expected if "Whatsapp" in inbox else None)


async def test_an_ads_click_is_kept_and_no_model_is_shown_it(whatsapp, desk, model):
    await whatsapp.tell(whatsapp.text("Oi", referral={"source_type": "ad", "source_id": "7", "ctwa_clid": "click-1"}))
    await whatsapp.next_sent()
    assert ((await desk.contact()).source.click_id, "click-1" in repr(model.calls[0].messages)) == ("click-1", False)
