"""A conversation belongs to a number and a team, whatever they are called."""

import pytest

from repasse.runtime.errors import FailedPrecondition
from repasse.v1.config_pb2 import PublishRequest, RollbackRequest
from tests.channels.stand_ins.evolution import Evolution
from tests.channels.stand_ins.server import until
from tests.channels.stand_ins.whatsapp import PHONE, WhatsApp, refusal
from tests.router.office import agent
from tests.support.waiting import eventually


async def test_a_renamed_connection_keeps_its_address_its_replies_its_pauses_and_its_hashes(evolution, desk, model):
    await evolution.tell(first := evolution.text("Oi"))
    sent, old_url = await evolution.next_sent(), evolution.webhook_url
    await desk.connect(evolution, name="loja")
    await evolution.tell(first, evolution.echo(sent))
    assert not await desk.paused()
    await desk.write("Aqui é a Bia", pause=True)
    await evolution.next_sent()

    await desk.connect(evolution, name="matriz")
    assert await evolution.post(evolution.text("Alguém?"), url=old_url) == 200
    assert await desk.paused()
    assert (await desk.history(), len(model.calls)) == (["Oi", "ok", "Aqui é a Bia", "Alguém?"], 1)
    await eventually(lambda: _is_called(desk, "team", "matriz"))


async def _is_called(desk, agent_id, connection):
    conversation = await desk.conversation()
    return (conversation.agent_id, conversation.connection) == (agent_id, connection)


async def test_two_connections_that_swap_names_keep_their_own_waiting_replies(stand_in, desk):
    whatsapp, evolution = await stand_in(WhatsApp()), await stand_in(Evolution())
    await desk.connect(whatsapp)
    whatsapp.script = [refusal(130429) for _ in range(20)]
    await whatsapp.tell(whatsapp.text("Oi"))
    await until(lambda: whatsapp.tries)
    swapped = [{"name": "vendas", **evolution.connection}, {"name": "antiga", **whatsapp.connection}]
    await desk.publish(agent("Sofia"), connections=swapped)
    whatsapp.script.clear()
    await whatsapp.next_sent()
    assert evolution.sent == []


async def test_a_root_with_conversations_is_renamed_or_knowingly_dropped(whatsapp, desk, model):
    await whatsapp.tell(whatsapp.text("Oi"))
    await whatsapp.next_sent()
    with pytest.raises(FailedPrecondition, match="renamed_from: team") as refused:
        await desk.connect(whatsapp, root={"id": "vendas"})
    assert refused.value.reason == "AGENT_IN_USE"

    await desk.connect(whatsapp, root={"id": "vendas", "renamed_from": "team"})
    await desk.connect(whatsapp, root={"id": "vendas"})
    await eventually(lambda: _is_called(desk, "vendas", "vendas"))
    exported = [one.conversation async for one in desk.ExportContact(address=PHONE) if one.HasField("conversation")]
    assert [one.agent_id for one in exported] == ["vendas"]
    await desk.send("Pelo id novo", agent_id="vendas")
    await desk.send("Pelo id antigo", agent_id="team")
    await desk.stack.config.Rollback(RollbackRequest(workspace=desk.workspace, version=1))
    await whatsapp.tell(whatsapp.text("De volta"))
    await whatsapp.next_sent()
    assert len(await desk.history()) == 8

    file = desk.file(agent("Sofia", id="outra"), connections=[{"name": "vendas", **whatsapp.connection}])
    await desk.stack.config.Publish(
        PublishRequest(workspace=desk.workspace, file=file, force=True, abandon_conversations=True)
    )
    await desk.send("Do começo", agent_id="outra")
    assert len((await desk.ListConversations()).conversations) == 2
