"""Choosing, previewing, starting and stopping a campaign, as each role finds it."""

import asyncio
from datetime import datetime, timedelta
from urllib.parse import urlencode

import pytest

from repasse.console.campaigns.wording import why_stopped
from repasse.router.campaigns.rules import why_to_stop
from repasse.v1.campaigns_pb2 import CAMPAIGN_STATE_STOPPED, ListCampaignsRequest
from repasse.v1.router_pb2 import RecordMessageRequest
from repasse.v1.sales_pb2 import ImportContactsRequest
from tests.console.office import team
from tests.router.sale import OFFER, whatsapp
from tests.support.waiting import eventually


def team_with(*templates):
    file = team()
    file.connections.add(**whatsapp(*templates))
    return file


async def add_leads(office, *names, first=0):
    rows = [{"address": f"+55319888{n:05}", "name": name, "stage": "Closer"} for n, name in enumerate(names, first)]
    await office.stack.crm.ImportContacts(ImportContactsRequest(workspace=office.workspace, rows=rows))


async def campaigns(office):
    return (await office.stack.router.ListCampaigns(ListCampaignsRequest(workspace=office.workspace))).campaigns


def preview(person, **choices):
    query = urlencode({"template": "vendas/oferta", "funnel": "Sales", "stage": "Closer", **choices}, doseq=True)
    return person.open(f"/campaigns/preview?{query}")


@pytest.fixture
async def shop(office):
    await office.publish(team_with(OFFER))
    await add_leads(office, "Ana <b>", "Beto", "")
    return office


async def test_the_form_says_what_it_lacks_and_takes_the_audience_of_a_link(person, office):
    assert "Connect a number first" in (await (await person.open("/campaigns")).follow("New campaign")).text
    await office.publish(team_with({"name": "mudo"}))
    assert "Add a template first" in (await person.open("/campaigns/new")).text
    await office.publish(team_with(OFFER))
    page = await person.open("/campaigns/new?stage=Closer&tag=vip")
    assert [box.get("value") for box in page.find("input[@checked]")] == ["Closer", "vip", "vendas/oferta"]
    assert (await person.open("/campaigns/new?tag=vip")).find("option[@selected]")[0].get("value") == ""


async def test_a_preview_sends_nothing_and_two_presses_start_one_campaign_as_chosen(person, shop):
    start = (datetime.now() + timedelta(days=30)).strftime("%Y-%m-%dT10:00")
    page = await preview(person, start=start, until="18:00", day=["WEEKDAY_MONDAY"], per_day="1")
    assert "2 contacts get it" in page.text and "It takes at least 2 days." in page.text
    assert sorted(page.texts("*[@id='sample']//p")) == ["Oi, Ana <b>! Sai por R$ 340.", "Oi, Beto! Sai por R$ 340."]
    assert page.texts("*[@id='left-out']") == ["No name, which the template needs: 1"]
    assert not await campaigns(shop)

    first, second = await asyncio.gather(*(page.submit("Start the campaign") for _ in range(2)))
    assert first.url == second.url and "Scheduled" in first.text
    assert "already has this name" in (await page.submit("Start the campaign", request_id="another")).text
    [campaign] = await campaigns(shop)
    hours = campaign.allowed_hours
    assert (hours.start, hours.end, hours.days, campaign.per_day) == ("00:00", "18:00", [1], 1)
    assert campaign.start_time.ToJsonString() == f"{start[:10]}T13:00:00Z"


async def test_who_is_with_a_person_is_counted_apart_before_and_after(person, shop):
    ana = {"address": "+5531988800000"}
    await shop.stack.router.RecordMessage(
        RecordMessageRequest(workspace=shop.workspace, contact=ana, text="Oi", pause=True)
    )
    page = await preview(person)
    assert "1 contact gets it 1 more is paused or waits for a person" in page.text
    assert page.texts("*[@id='sample']//p") == ["Oi, Beto! Sai por R$ 340."]
    path = (await page.submit("Start the campaign")).url.path

    async def skipped():
        return (await person.open(path)).texts("*[@id='skipped']")

    assert await eventually(skipped) == ["Paused or waiting for a person: 1"]


async def test_the_suggested_name_is_free_and_a_text_shows_its_blanks_by_name(person, shop):
    for _ in range(3):
        page = await (await preview(person)).submit("Start the campaign")
    third, second, first = [one.name for one in await campaigns(shop)]
    assert (second, third) == (f"{first} (2)", f"{first} (3)")
    assert "Oi, [Name]! Sai por R$ 340." in page.text
    await shop.publish(team_with(OFFER | {"text": "{{1}} em {{contact.fields.home_town}}", "parameters": ["10%"]}))
    assert "10% em [Home town]" in (await person.open("/campaigns/new")).text


async def test_a_campaign_does_not_start_if_its_audience_or_its_text_changed_after_the_preview(person, shop):
    page = await preview(person)
    await add_leads(shop, "Caio", first=3)
    page = await page.submit("Start the campaign", name="Volta")
    assert (page.status, "changed meanwhile" in page.text, "3 contacts get it" in page.text) == (409, True, True)
    await shop.publish(team_with(OFFER | {"text": "Oi, {{1}}! Sai por R$ 500."}))
    page = await page.submit("Start the campaign")
    assert (page.status, "R$ 500" in page.text, await campaigns(shop)) == (409, True, [])
    await page.submit("Start the campaign")
    assert [(one.name, one.progress.total) for one in await campaigns(shop)] == [("Volta", 3)]


async def test_a_choice_that_will_not_do_comes_back_to_the_form_in_words(person, shop):
    for choices, words in (
        ({"stage": "Triage"}, "No contact fits"),
        ({"funnel": "", "stage": []}, "Choose a funnel or a tag"),
        ({"start": "2020-01-01T10:00"}, "Choose a start"),
        ({"moved_after": "0001-01-01"}, "is not a date"),
        ({"from": "25:00"}, "Write an hour"),
        ({"per_day": "0"}, "whole number"),
        ({"template": "vendas/gone"}, "no such template"),
    ):
        page = await preview(person, **choices)
        assert words in page.texts("*[@id='outcome']")[0], choices
    assert page.find("input[@value='Closer'][@checked]")
    await shop.publish(team_with(OFFER | {"parameters": ["{{contact.fields.city}}"]}))
    person.http.headers["accept-language"] = "pt-BR"
    assert "Sem valor para {{contact.fields.city}}, que o template pede (3)" in (await preview(person)).text


async def test_an_attendant_watches_and_stops_but_starts_nothing(person, new_person, shop):
    await (await preview(person)).submit("Start the campaign", name="Volta")
    attendant = await new_person((await shop.key_of("Caio", "attendant")).key)
    page = await attendant.open("/campaigns")
    assert "New campaign" not in page.text
    assert [(await attendant.open("/campaigns/new")).status, (await preview(attendant)).status] == [403, 403]
    page = await (await page.follow("Volta")).submit("Stop the campaign")
    assert "Stopped" in page.text and "Stop the campaign" not in page.text
    assert (await campaigns(shop))[0].state == CAMPAIGN_STATE_STOPPED


def test_a_stop_for_failures_has_words():
    assert why_stopped(why_to_stop(["refused"] * 21)) == "It stopped itself: 21 of its last 100 messages failed."
