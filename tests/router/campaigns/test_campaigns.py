"""A campaign reaches each contact of its audience once, and nobody else. The tests play the channels service."""

from contextlib import aclosing
from datetime import UTC, datetime, timedelta

import pytest

from repasse.internal.v1.router_service_pb2 import ExtendLeaseRequest
from repasse.router.campaigns import rules
from repasse.runtime.times import SECOND
from repasse.v1 import campaigns_pb2 as pb
from repasse.v1.workspace_pb2 import Connection
from tests.router.office import agent, prompt
from tests.router.sale import FUNNEL, OFFER, in_days, open_shop, whatsapp
from tests.support.refusals import refused
from tests.support.waiting import eventually

LOST = {"stages": ["Perdido"]}


def phone(number):
    return f"55319888{number:05}"


async def shop_with(open_one, count, **options):
    office = await open_shop(open_one, **options)
    rows = [{"address": f"+{phone(n)}", "name": f"Lead {n}", "stage": "Perdido"} for n in range(count)]
    await office.ImportContacts(rows=rows)
    return office


def create(office, **fields):
    return office.CreateCampaign(**{"name": "volta", "audience": LOST, "template": "oferta", **fields})


async def when(office, holds):
    async def reached():
        campaign = (await office.GetCampaign(id="volta")).campaign
        return holds(campaign) and campaign

    return await eventually(reached)


async def ended(office):
    return await when(office, lambda campaign: campaign.state != pb.CAMPAIGN_STATE_RUNNING)


async def settle(office, count, *, failing=None):
    """Takes deliveries through their last check, and gives the addresses of those that passed it."""
    passed = []
    async with aclosing(office.StreamDeliveries(connection="vendas")) as stream:
        async for event in stream:
            delivery, count = event.delivery, count - 1
            if await may_go(office, delivery):
                state = "DELIVERY_STATE_FAILED" if failing else "DELIVERY_STATE_SENT"
                await office.ReportDeliveries(reports=[{"id": delivery.id, "state": state, "detail": failing}])
                passed.append(delivery.address.removeprefix("+"))
            if not count:
                return passed
    return passed


async def may_go(office, delivery):
    request = ExtendLeaseRequest(id=delivery.id, attempt=delivery.attempt, seconds=30, sending=True)
    return (await office.stack.peers.router_internal.ExtendLease(request)).held


async def test_a_dry_run_counts_by_each_contacts_latest_deal_and_stores_nothing(open_office):
    office = await shop_with(open_office, 9)
    await office.move("Proposta", phone(0))
    await office.UpdateContact(address=phone(1), contact={"opted_out": True})
    await office.ImportContacts(
        rows=[{"address": f"+{phone(99)}", "stage": "Perdido"}, {"channel_ids": ["web:1"], "stage": "Perdido"}]
    )
    found = await create(office, dry_run=True)
    assert (found.campaign.progress.total, len(found.sample), sorted(found.left_out.values())) == (7, 5, [1, 1, 1])
    assert all(one.text == f"Oi, {one.name}! Sai por R$ 340." for one in found.sample)
    assert not (await office.ListCampaigns()).campaigns and not (await office.ListConversations()).conversations


async def test_a_dry_runs_etag_starts_only_what_that_run_showed(open_team):
    office = await shop_with(open_team, 2)
    await office.move("Novo", phone(0))
    etag = (await create(office, dry_run=True)).etag
    with refused("ETAG_MISMATCH"):
        await create(office, etag=etag, per_day=1)
    await office.move("Perdido", phone(0))
    await office.move("Novo", phone(1))
    with refused("ETAG_MISMATCH"):
        await create(office, etag=etag)
    assert (await create(office, etag=(await create(office, dry_run=True)).etag)).campaign.progress.total == 1


async def test_a_dry_run_counts_apart_who_is_with_a_person_and_its_etag_outlasts_that(open_team):
    office = await shop_with(open_team, 3)
    before = await create(office, dry_run=True)
    await office.RecordMessage(contact={"address": phone(0)}, text="Aqui é a Bia", pause=True)
    found = await create(office, dry_run=True)
    assert (before.with_staff, found.with_staff, found.campaign.progress.total) == (0, 1, 3)
    assert sorted(one.name for one in found.sample) == ["Lead 1", "Lead 2"]

    await create(office, etag=before.etag)
    assert sorted(await settle(office, 2)) == [phone(1), phone(2)]


async def test_every_part_of_an_audience_must_hold(open_team):
    office = await shop_with(open_team, 3)
    between = datetime.now(UTC)
    await office.move("Ganho", phone(0))
    for number, tag in ((0, "vip"), (1, "vip"), (1, "feira")):
        await office.AddTag(address=phone(number), tag=tag)
    for audience, total in (
        ({"funnel": "comercial"}, 3),
        ({"stages": ["per*"], "tags": ["VIP"]}, 1),
        ({"tags": ["vip", "feira"]}, 1),
        ({"moved_after": between}, 1),
        ({"moved_before": between}, 2),
    ):
        assert (await create(office, audience=audience, dry_run=True)).campaign.progress.total == total


@pytest.mark.parametrize(
    ("fields", "reason", "field"),
    [
        ({"audience": {}}, "INVALID_ARGUMENT", "audience"),
        ({"audience": {"stages": ["Perdidos"]}}, "INVALID_ARGUMENT", "audience.stages[0]"),
        ({"audience": {"funnel": "Outro"}}, "FUNNEL_NOT_FOUND", None),
        ({"audience": {"tags": ["ninguém"]}}, "EMPTY_AUDIENCE", None),
        ({"template": "outra"}, "TEMPLATE_NOT_FOUND", None),
        ({"template": "mudo"}, "TEMPLATE_UNUSABLE", None),
        ({"template": "cidade"}, "EMPTY_AUDIENCE", None),
        ({"connection": "outra"}, "CONNECTION_NOT_FOUND", None),
        ({"name": " "}, "INVALID_ARGUMENT", "name"),
        ({"per_day": -1}, "INVALID_ARGUMENT", "per_day"),
        ({"start_time": in_days(-1)}, "INVALID_ARGUMENT", "start_time"),
        ({"allowed_hours": {"start": "9h"}}, "INVALID_ARGUMENT", "allowed_hours"),
    ],
)
async def test_what_cannot_work_is_refused_before_anything_is_sent(open_team, fields, reason, field):
    local = {"name": "cidade", "text": "Em {{contact.fields.cidade}}", "only_by_name": True}
    office = await shop_with(open_team, 1, file={"connections": [whatsapp(OFFER, {"name": "mudo"}, local)]})
    with refused(reason, field):
        await create(office, **fields)
    assert not (await office.ListCampaigns()).campaigns


async def test_it_goes_once_to_each_and_reports_what_came_of_it(open_office, model):
    rule = {"stages": ["Perdido"], "after": timedelta(seconds=1), "instruction": "Retome."}
    office = await shop_with(open_office, 4, follow_ups=[rule])
    first = await create(office, request_id="once")
    assert (await create(office, request_id="once")).campaign.id == first.campaign.id
    with refused("CAMPAIGN_EXISTS"):
        await create(office)
    sent = await office.take(4, connection="vendas")
    await ended(office)
    assert sorted(one.address for one in sent) == [f"+{phone(n)}" for n in range(4)]
    assert not any(one.HasField("follow_up_time") for one in (await office.ListConversations()).conversations)
    states = zip(sent, ("DELIVERED", "READ", "FAILED"), strict=False)
    await office.ReportDeliveries(reports=[{"id": one.id, "state": f"DELIVERY_STATE_{state}"} for one, state in states])
    await office.send("PARE", sent[0].address, connection="vendas")
    await office.send("quero", sent[1].address, connection="vendas")
    assert sent[1].reply.text in prompt(model.calls[-1])
    await office.MoveDeal(address=sent[1].address, funnel="Comercial", stage="Ganho", value_cents=34_000)
    campaign = (await office.GetCampaign(id=first.campaign.id)).campaign
    assert campaign.progress == pb.CampaignProgress(total=4, sent=3, delivered=2, read=1, failed=1)
    assert campaign.results == pb.CampaignResults(opted_out=1, replied=2, won=1, revenue_cents=34_000)
    assert (campaign.state, (await office.CountQueue()).waiting) == (pb.CAMPAIGN_STATE_FINISHED, 0)
    assert [event.type for event in (await office.ListEvents(page_size=500)).events].count("campaign.ended") == 1


async def test_each_contact_is_judged_again_when_their_turn_comes(open_office):
    office = await shop_with(open_office, 7)
    await create(office, start_time=datetime.now(UTC) + timedelta(seconds=2))
    await office.UpdateContact(address=phone(0), contact={"opted_out": True})
    await office.move("Proposta", phone(1))
    await office.RecordMessage(contact={"address": phone(2)}, text="Aqui é a Bia", pause=True)
    await office.EraseContact(address=phone(3))
    ids = [(await office.contact(phone(n))).id for n in (4, 5)]
    await office.MergeContacts(contact_id=ids[0], other_contact_id=ids[1])
    assert max(await settle(office, 2)) == phone(6)
    campaign = await ended(office)
    assert campaign.progress == pb.CampaignProgress(total=6, sent=2, skipped=4)
    assert campaign.skipped_because == {
        "the contact has opted out": 1,
        "the contact has left the audience": 1,
        "the contact is paused or waits for a person": 1,
        "the contact was merged with one who got it": 1,
    }


async def test_and_again_at_the_send(open_office, monkeypatch):
    monkeypatch.setattr("repasse.router.campaigns.recipients._AGAIN_AFTER", 0)
    office = await shop_with(open_office, 3)
    await create(office)
    opts_out, pauses, goes = await office.take(3, ack=False, connection="vendas")
    await office.UpdateContact(address=opts_out.address, contact={"opted_out": True})
    await office.PauseConversation(conversation_id=pauses.conversation_id)
    assert [await may_go(office, delivery) for delivery in (opts_out, pauses, goes)] == [False, False, True]
    await office.AckDeliveries(ids=[goes.id])
    assert (await ended(office)).progress == pb.CampaignProgress(total=3, sent=1, skipped=2)


async def test_a_stop_holds_for_what_is_in_the_outbox_too(open_office):
    office = await shop_with(open_office, 3)
    await create(office)
    first, *others = await office.take(3, ack=False, connection="vendas")
    assert await may_go(office, first)
    for _ in range(2):
        assert (await office.StopCampaign(id="volta")).campaign.state == pb.CAMPAIGN_STATE_STOPPED
    assert [await may_go(office, delivery) for delivery in others] == [False, False]


@pytest.mark.parametrize(("code", "state"), [(132015, pb.CAMPAIGN_STATE_STOPPED), (131049, pb.CAMPAIGN_STATE_FINISHED)])
async def test_it_stops_itself_when_20_fail_but_for_metas_own_cap(open_team, code, state):
    office = await shop_with(open_team, 25)
    await create(office)
    await settle(office, 20 if state == pb.CAMPAIGN_STATE_STOPPED else 25, failing=f"error {code} for {phone(0)}")
    campaign = await ended(office)
    assert (campaign.state, (await office.CountQueue()).waiting) == (state, 0)
    assert (str(code) in campaign.stop_reason, phone(0) in campaign.stop_reason) == (code == 132015, False)


async def test_it_stops_itself_when_its_connection_is_removed(open_team):
    office = await shop_with(open_team, 1)
    await create(office)
    await office.publish(agent("Sofia", funnel="Comercial"), funnels=[FUNNEL], abandon=True)
    assert "connection" in (await ended(office)).stop_reason


async def test_it_stops_itself_when_its_stage_is_renamed(open_team):
    office = await shop_with(open_team, 2)
    await create(office, start_time=datetime.now(UTC) + timedelta(seconds=2))
    renamed = FUNNEL | {"stages": [*FUNNEL["stages"][:-1], {"name": "Frio", "kind": "STAGE_KIND_LOST"}]}
    await office.publish(agent("Sofia", funnel="Comercial"), funnels=[renamed], connections=[whatsapp(OFFER)])
    await office.MoveStageDeals(funnel="Comercial", from_stage="Perdido", stage="Frio")
    assert (await ended(office)).stop_reason == "the stage 'Perdido' is gone"


async def test_it_keeps_to_its_count_for_a_day(open_office):
    office = await shop_with(open_office, 5)
    await create(office, per_day=2)
    await settle(office, 2)
    other = await create(office, name="outra", audience={"funnel": "Comercial"}, per_day=1)
    await settle(office, 1)
    listed = (await office.ListCampaigns(page_size=1)).campaigns
    assert [(one.id, one.progress.sent) for one in listed] == [(other.campaign.id, 1)]
    assert (await office.GetCampaign(id="volta")).campaign.progress == pb.CampaignProgress(total=5, sent=2, unsent=3)


async def test_a_contacts_place_in_it_is_exported_and_erased(open_office):
    office = await shop_with(open_office, 2)
    await create(office, start_time=in_days(1))
    assert [one.name for one in await office.records("campaign", phone(0))] == ["volta"]
    await office.EraseContact(address=phone(0))
    assert (await office.GetCampaign(id="volta")).campaign.progress.total == 1
    with refused("CAMPAIGN_NOT_FOUND"):
        await (await open_shop(open_office)).GetCampaign(id="volta")


NOON = int(datetime(2027, 3, 10, 12, tzinfo=UTC).timestamp()) * SECOND
HOUR = 3_600 * SECOND


@pytest.mark.parametrize(
    ("service", "campaign", "sent", "expected"),
    [
        ("whatsapp", {}, rules.Sent(), (NOON, 48)),
        ("whatsapp", {"per_day": 10}, rules.Sent(7, NOON - HOUR, NOON), (NOON, 3)),
        ("whatsapp", {"per_day": 10}, rules.Sent(10, NOON - HOUR, NOON), (NOON + 23 * HOUR, 0)),
        ("whatsapp", {"allowed_hours": {"start": "14:00", "end": "18:00"}}, rules.Sent(), (NOON + 2 * HOUR, 0)),
        ("evolution", {"per_day": 50}, rules.Sent(1, NOON - HOUR, NOON - HOUR), (NOON, 1)),
        ("evolution", {"per_day": 50}, rules.Sent(1, NOON - SECOND, NOON - SECOND), (NOON + 59 * SECOND, 0)),
    ],
)
def test_when_and_how_many_may_go(service, campaign, sent, expected):
    target = rules.Target(Connection(**{service: {}}), "", "")
    assert rules.room_at(NOON, pb.Campaign(**campaign), target, "UTC", 0, sent) == expected
