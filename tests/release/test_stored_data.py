"""The release writes its data and is killed in the middle of its work. Today's server starts on what it left."""

from types import SimpleNamespace

import pytest

from repasse.client import Client
from repasse.v1.config_pb2 import CreateWorkspaceRequest, GetVersionRequest
from tests.release.backend import ERASED, LEAD, LID, PAUSED, PHONE, UNACKNOWLEDGED
from tests.release.offices import CONSULTING, has_read_the_document_and_the_secret, office_at, open_office
from tests.router.office import Hold, agent, calling, remarks, said, status
from tests.router.sale import FUNNEL
from tests.support.processes import ServiceProcess
from tests.support.refusals import refused
from tests.support.stack import ADMIN_KEY


@pytest.fixture(scope="module")
async def upgrade(release, new_storage, variables, model_server, erp):
    """`settled` is a workspace at rest, and `busy` one with work left to do. The data folder holds the secrets' key."""
    storage = new_storage(tables=False)
    env = variables | {f"REPASSE_{name.upper()}": str(value or "") for name, value in storage.items()}
    old, new = (ServiceProcess(None, storage["data_dir"], env, replica=name) for name in ("released", "today"))
    old.forker = release.forker
    async with old, Client(old.address, ADMIN_KEY) as client:
        written = await release.backend("fill", old.address, workspace="settled", erp=erp)
        before = await release.backend("read", old.address, workspace="settled")
        await sell(client, imports=release.version != "version 1")
        await leave_work(await open_office(client, "busy", erp, silence=2), model_server)

    model_server.reset()
    model_server.play(Sofia=lambda call: f"Li: {call.messages[-1][1].split()[0]}", Aurora="Ainda por aí?")
    async with new, Client(new.address, ADMIN_KEY) as client:
        yield SimpleNamespace(
            **written,
            before=before,
            after=await release.backend("read", new.address, workspace="settled"),
            client=client,
            address=new.address,
            settled=office_at(client, "settled"),
            busy=office_at(client, "busy"),
        )
        assert "Traceback" not in new.log()


async def leave_work(office, model):
    """A turn in flight with a message waiting behind it, and a follow-up, none of which the release can finish."""
    closing = [calling("move_deal", stage="Closer"), "A Aurora segue."]
    model.play(Sofia=[hold := Hold(), *closing], Aurora=Hold())
    await office.enqueue("primeira", PHONE, request_id="in-flight", channel="waiting")
    await hold.reached()
    await office.enqueue("segunda", PHONE, request_id="waiting", channel="waiting")
    await office.send("quero fechar", LEAD, channel="silent")


async def sell(client, *, imports):
    await client.config.CreateWorkspace(CreateWorkspaceRequest(workspace="sold"))
    office = office_at(client, "sold")
    await office.publish(agent("Sofia", funnel="Comercial"), funnels=[FUNNEL])
    for stage in ("Ganho", "Perdido", "Proposta"):
        await office.CreateContact(address=stage)
        await office.move(stage, stage)
        if imports:
            await office.ImportContacts(rows=[{"channel_ids": [f"imported-{stage}"], "stage": stage}])


async def test_wins_and_losses_stay_in_the_report_and_imports_leave_it(upgrade):
    report = await office_at(upgrade.client, "sold").GetFunnelReport(start_time={"seconds": 0})
    assert (report.opened, report.won, report.lost, sum(one.arrivals for one in report.stages)) == (3, 1, 1, 3)


def test_all_that_the_api_showed_reads_the_same(upgrade):
    assert upgrade.after == upgrade.before
    shown = str(upgrade.before)
    kinds = ("revokeTime", "ERP_TOKEN", "VERSION_SOURCE_ROLLBACK", "Por publicar", "mergedIds", "indicação", "Betim")
    kinds += ("Quer fechar.", "fromStage", "toolCall", "PAUSE_REASON_OPERATOR", "followUpTime", "'delivery'", "media/1")
    assert [kind for kind in kinds if kind not in shown] == []


async def test_keys_open_what_they_opened(upgrade):
    assert (await office_at(upgrade.client.with_key(upgrade.key), "settled").contact(LEAD)).name == "Conceição"
    with refused("KEY_INVALID"):
        await office_at(upgrade.client.with_key(upgrade.revoked_key), "settled").contact(LEAD)
    sandbox = await upgrade.client.config.GetVersion(GetVersionRequest(workspace="settled~sandbox"))
    assert sandbox.version.file.agents[0].role == "Por publicar"


async def test_request_ids_are_remembered(upgrade, release):
    assert await release.backend("repeat", upgrade.address, workspace="settled") == upgrade.repeatable
    assert (await upgrade.busy.enqueue("segunda", PHONE, request_id="waiting", channel="waiting")).duplicate
    assert status(await upgrade.settled.send("oi", ERASED, request_id="erased")) == "erased"


async def test_conversations_go_on_from_where_they_were(upgrade):
    office = upgrade.settled
    assert said(await office.send("e agora?", LEAD)) == [("Aurora", "Olá!")]
    assert status(await office.send("alô?", PAUSED)) == "paused"
    earlier = await office.history(PHONE)
    await office.send("voltei", LID)
    assert await office.history(PHONE) == [*earlier, "voltei", "Olá!"]


async def test_a_delivery_that_was_not_acknowledged_comes_again(upgrade):
    (delivery,) = await upgrade.settled.take(1)
    assert (delivery.address, delivery.reply.text) == (UNACKNOWLEDGED, "Consultei.")
    assert delivery.attempt > 1
    assert await upgrade.settled.records("delivery", UNACKNOWLEDGED) == []


async def test_a_turn_in_flight_and_the_message_behind_it_are_each_answered_once(upgrade):
    deliveries = await upgrade.busy.take(2, channel="waiting")
    assert await upgrade.busy.history(PHONE) == ["primeira", "Li: primeira", "segunda", "Li: segunda"]
    assert [delivery.reply.text for delivery in deliveries] == ["Li: primeira", "Li: segunda"]
    assert remarks((await upgrade.busy.GetTurn(request_id="in-flight")).turn, "restart")


async def test_a_planned_follow_up_fires(upgrade):
    (delivery,) = await upgrade.busy.take(1, channel="silent")
    assert (delivery.reply.text, await upgrade.busy.stage(LEAD)) == ("Ainda por aí?", "Retomada")
    assert await upgrade.busy.history(LEAD) == ["quero fechar", "A Aurora segue.", "Ainda por aí?"]


async def test_documents_and_secrets_reach_the_tools(upgrade, model_server):
    await upgrade.busy.outcome(SimpleNamespace(request_id="waiting"))
    model_server.play(Sofia=[CONSULTING, "Consultei."], Aurora="Ainda por aí?")
    assert said(await upgrade.busy.send("consulte", PAUSED)) == [("Sofia", "Consultei.")]
    assert has_read_the_document_and_the_secret(model_server.calls_of("Sofia")[-1])


async def test_stored_messages_are_found_and_stored_turns_replay_as_approximate(upgrade):
    office = upgrade.settled
    assert [one.address for one in (await office.SearchMessages(query="CONTRATO consulte")).results] == [LEAD]
    (reply, *_) = reversed((await office.SearchMessages(query="consultei")).results)
    replay = await office.ReplayTurn(turn_id=reply.message.turn_id)
    assert (replay.approximate, replay.after.text, replay.differences) == (True, "Consultei.", [])
    assert len(replay.after.tools) > 1
