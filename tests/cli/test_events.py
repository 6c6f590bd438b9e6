"""`events` and `webhooks`."""

import json
import re

from repasse.v1.config_pb2 import GetVersionRequest
from repasse.v1.crm_pb2 import CreateContactRequest
from repasse.v1.events_pb2 import ListWebhooksRequest
from tests.support.waiting import eventually


async def test_events_are_printed_and_then_followed_from_their_cursor(repasse, stack, published):
    async def create(address):
        return (await stack.crm.CreateContact(CreateContactRequest(workspace=published, address=address))).contact.id

    first = await create("first")
    listed = await repasse("events", published, "--json", "--type", "contact.created")
    assert json.loads(listed.out)["contact_id"] == first
    second = await create("second")
    async with repasse.started(
        "events", published, "-f", "--cursor", listed.err.split()[-1], until=second
    ) as following:
        printed = following.out
    assert f"contact.created {second}" in printed and first not in printed
    assert "no workspace" in (await repasse("events", "misspelt", status=1)).err


async def test_a_webhook_is_listed_with_why_it_fails(repasse, stack, published):
    file = (await stack.config.GetVersion(GetVersionRequest(workspace=published))).version.file
    file.webhooks.add(name="erp", url="http://127.0.0.1:9/", secret="{{secret.UNSET}}")
    await stack.publish(file, published)
    await stack.crm.CreateContact(CreateContactRequest(workspace=published, address="first"))

    async def has_failed():
        return (await stack.router.ListWebhooks(ListWebhooksRequest(workspace=published))).webhooks[0].failure

    await eventually(has_failed)
    assert re.search(
        r"erp +failing since .* never +the secret UNSET is not set", (await repasse("webhooks", "list", published)).out
    )
    assert (await repasse("webhooks", "resume", published, "erp")).out == "erp is on.\n"
