"""The client, and its manual's programs, against the four services."""

import ast
import re
from datetime import UTC, datetime

import pytest

from repasse.client import AlreadyExists, Client
from repasse.client.files import load_file
from repasse.v1.config_pb2 import CreateWorkspaceRequest
from repasse.v1.router_pb2 import Attachment, ListMessagesRequest
from repasse.v1.turn_pb2 import TURN_STATUS_COMPLETED, TrailStep
from tests.support.commands import CHECKOUT, EXAMPLES
from tests.support.stack import ADMIN_KEY, running


@pytest.fixture(scope="module")
async def stack(tmp_path_factory):
    async with running(data_dir=tmp_path_factory.mktemp("data")) as stack:
        await stack.config.CreateWorkspace(CreateWorkspaceRequest(workspace="serafim"))
        await stack.publish(load_file(EXAMPLES / "serafim.yaml").file, "serafim")
        yield stack


@pytest.fixture
async def client(stack):
    async with Client(stack.address, ADMIN_KEY) as client:
        yield client


async def test_every_field_of_a_message_arrives_and_a_repeat_runs_nothing(client):
    moment, photo = datetime(2026, 3, 1, 12, tzinfo=UTC), Attachment(kind="image", ref="m1")
    fields = {"contact": "1", "request_id": "r1", "channel": "site", "sent_at": moment, "attachments": [photo]}
    turn = await client.send("serafim", "Oi", variables={"escritorio": "X"}, **fields)
    assert await client.send("serafim", "Oi", **fields) == turn
    with pytest.raises(AlreadyExists) as refused:
        await client.send("serafim", "Outra coisa", **fields)
    assert refused.value.reason == "REQUEST_ID_REUSED"
    request = ListMessagesRequest(workspace="serafim", conversation_id=turn.conversation_id)
    sent, _ = (await client.router.ListMessages(request)).messages
    assert (sent.sent_at.ToDatetime(UTC), list(sent.attachments)) == (moment, [photo])


async def test_a_stream_gives_steps_and_then_the_turn(client):
    *steps, turn = [event async for event in client.stream("serafim", "Fui demitida", contact="2")]
    assert steps and all(isinstance(step, TrailStep) for step in steps)
    assert turn.status == TURN_STATUS_COMPLETED


async def test_the_programs_in_the_manual_print_what_it_says(stack, monkeypatch, capsys):
    monkeypatch.setenv("REPASSE_ADDRESS", stack.address)
    monkeypatch.setenv("REPASSE_API_KEY", ADMIN_KEY)
    monkeypatch.chdir(CHECKOUT)
    manual = (CHECKOUT / "docs/reference/python-client.md").read_text()
    first, *fragments = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    names = {}
    exec(first.replace("asyncio.run(main())", ""), names)
    await names["main"]()
    async with Client() as names["client"]:
        for fragment in fragments:
            if running_fragment := eval(compile(fragment, "manual", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names):
                await running_fragment
    promised = re.findall(r"  # prints: (.+)", manual)
    printed = capsys.readouterr().out
    assert len(promised) > 4 and [text for text in promised if text.removesuffix("...") not in printed] == []
