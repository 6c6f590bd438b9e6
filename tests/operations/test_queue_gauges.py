"""The two gauges that tell an operator that work is piling up."""

import asyncio
from contextlib import aclosing

from prometheus_client.parser import text_string_to_metric_families

from repasse.client import Client
from repasse.v1 import router_pb2 as pb
from tests.operations import office
from tests.operations.office import WORKSPACE
from tests.support.fake_model import FakeModel
from tests.support.processes import KEY_VARIABLES, ServiceProcess, provider_variables
from tests.support.stack import ADMIN_KEY
from tests.support.waiting import eventually


async def test_a_message_counts_as_unanswered_and_then_its_reply_ages_until_it_is_acknowledged(tmp_path):
    may_answer = asyncio.Event()

    async def answer(call):
        await may_answer.wait()
        return "Olá!"

    async def gauges_show(unanswered, outbox_waits):
        async def shown():
            families = text_string_to_metric_families(await asyncio.to_thread(server.metrics))
            values = {sample.name: sample.value for family in families for sample in family.samples}
            age = values["repasse_outbox_age_seconds"]
            assert age < 600, "the age is in seconds"
            return (values["repasse_unanswered_messages"], age > 0) == (unanswered, outbox_waits)

        await eventually(shown)

    file = office.read_file()
    file.agents[0].sub_agents[0].model = "chat/any"
    async with FakeModel() as model:
        model.answer = answer
        # The gauges are read three times a lease.
        env = KEY_VARIABLES | provider_variables(chat=model.providers["chat"]) | {"REPASSE_LEASE_SECONDS": "2"}
        async with ServiceProcess(None, tmp_path, env) as server, Client(server.address, ADMIN_KEY) as client:
            await office.publish(client, file)
            message = pb.EnqueueMessageRequest(workspace=WORKSPACE, text="Oi", contact={"address": "ana"})
            await client.router.EnqueueMessage(message)
            await gauges_show(unanswered=1, outbox_waits=False)

            may_answer.set()
            await gauges_show(unanswered=0, outbox_waits=True)

            outbox = client.router.StreamDeliveries(pb.StreamDeliveriesRequest(workspace=WORKSPACE))
            async with aclosing(outbox):
                ids = [(await anext(outbox)).delivery.id]
            await client.router.AckDeliveries(pb.AckDeliveriesRequest(workspace=WORKSPACE, ids=ids))
            await gauges_show(unanswered=0, outbox_waits=False)
