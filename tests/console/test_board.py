"""The board's filters, long columns and stranded stages."""

import pytest

from repasse.v1.crm_pb2 import AddTagRequest
from repasse.v1.sales_pb2 import ImportContactsRequest
from tests.console.office import PHONE, team
from tests.router.office import Office as Api
from tests.router.sale import in_days


def cards(page):
    return page.texts("li[@data-deal]/a")


async def test_filters_narrow_the_cards_and_the_counts_and_a_long_column_grows(person, office):
    rows = [{"channel_ids": [f"lead-{n}"], "name": f"Lead {n}", "stage": "Triage"} for n in range(25)]
    await office.stack.crm.ImportContacts(ImportContactsRequest(workspace=office.workspace, rows=rows))
    await office.move("Closer")
    await office.stack.crm.AddTag(AddTagRequest(workspace=office.workspace, address=PHONE, tag="vip"))
    page = await person.open("/funnel?q=lead")
    assert (len(cards(page)), page.texts("span[@id='total']")) == (20, ["25 deals"])
    assert len(cards(await page.follow("Show more"))) == 25
    assert len(cards(await (await person.open("/funnel")).follow("Show more"))) == 26
    page = await person.open("/funnel?tag=vip")
    assert (cards(page), page.texts("span[@id='total']")) == (["+55 31 99999-0001"], ["1 deal"])
    assert cards(await person.open("/funnel?tag=vip&q=lead")) == []


async def test_the_deals_of_a_dropped_funnel_are_emptied_into_another(person, office):
    await office.move("Closer")
    file = team()
    file.funnels[0].name = file.agents[0].funnel = "New/Sales"
    await office.publish(file)
    page = await person.open("/funnel?funnel=Sales")
    assert [column.get("data-stage") for column in page.find("section")] == ["Closer"]
    page = await page.submit("Move", to=page.find("optgroup/option")[1].get("value"))
    assert (page.texts("h1"), page.find("nav[@aria-label='Funnels']")) == (["New/Sales"], [])
    assert [(deal.funnel, deal.stage) for deal in (await office.contact()).deals] == [("New/Sales", "Closer")]


@pytest.mark.parametrize(("button", "left"), [("Move, and cancel them", 0), ("Move, and keep them", 1)])
async def test_whoever_loses_a_deal_is_shown_its_reminders_and_can_undo_the_move(person, office, button, left):
    file = team()
    file.funnels[0].stages.add(name="Lost", kind="STAGE_KIND_LOST")
    await office.publish(file)
    await office.move("Closer")
    api = Api(office.stack, office.workspace, "")
    await api.ScheduleFollowUp(contact={"address": PHONE}, due_time=in_days(2), instruction="<b>Remind them")
    (deal,) = (await office.contact()).deals
    move = {"deal": deal.id, "contact": deal.contact_id, "funnel": "Sales", "from_stage": "Closer", "stage": "Lost"}
    form = (await person.open("/funnel")).find("form[@id='move']/input")
    hidden = {one.get("name"): one.get("value") for one in form}
    question = await person.open("/funnel", hidden | move)
    assert ("<b>Remind them" in question.texts("p"), await api.stage(PHONE)) == (True, "Closer")
    await question.submit(button)
    (lost,) = (await office.contact()).deals
    assert (lost.stage, lost.keeps_reminders) == ("Lost", bool(left))
    assert len((await api.conversation(PHONE)).scheduled_follow_ups) == left
    await person.open("/funnel/undo", hidden | {"deal": deal.id, "from_stage": "Lost", "request_id": "undo"})
    assert list((await office.contact()).deals) == [deal]


async def test_a_late_move_is_told_where_the_deal_is_and_stages_are_offered_in_the_boards_order(person, office):
    await office.move("Triage")
    page = await person.open(f"/contacts/{(await office.contact()).id}")
    offered = [
        option.get("value") for option in (await person.open("/contacts/import")).find("select[@id='stage']/option")
    ]
    await office.move("Contract")
    refused = await page.submit("Move", stage="Won")
    assert (refused.status, "it is now in Contract" in refused.text) == (409, True)
    columns = [column.get("data-stage") for column in (await person.open("/funnel")).find("section")]
    assert [option.get("value") for option in page.find("select[@name='stage']/option")] == columns == offered[1:]
    assert columns == ["Triage", "Closer", "Contract", "Won"]


async def test_each_column_totals_its_values_as_the_search_and_the_tag_narrow_them(person, office):
    deals = [("Ana", "Triage", "10", ["vip"]), ("Rui", "Triage", "1.200,50", []), ("Eva", "Won", "5", ["vip"])]
    rows = [
        {"channel_ids": [who], "name": who, "stage": at, "value": worth, "tags": tags} for who, at, worth, tags in deals
    ]
    await office.stack.crm.ImportContacts(ImportContactsRequest(workspace=office.workspace, rows=rows))
    for query, totals in (
        ("", "$1,210.50 $5.00"),
        ("tag=vip", "$10.00 $5.00"),
        ("q=rui", "$1,200.50"),
    ):
        page = await person.open(f"/funnel?{query}")
        assert list(filter(None, page.texts("header/p[@class='worth']"))) == [
            f"Total value: {total}" for total in totals.split()
        ]
    assert page.texts("li/b") == ["$1,200.50"]
