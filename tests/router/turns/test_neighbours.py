"""One workspace's flood makes only that workspace wait."""

import asyncio
import json

import pytest

from repasse.runtime.errors import InvalidArgument
from repasse.v1.config_pb2 import PublishSandboxRequest
from repasse.v1.turn_pb2 import FAILURE_REASON_SCHEMA
from tests.router.office import Hold, Office, Offices, agent, status, transfer, transfers, triage


async def test_slow_workspaces_and_their_sandboxes_leave_a_place(services, model, tmp_path):
    async with services(data_dir=tmp_path, max_turns_in_flight=16) as stack:
        open_office = Offices(stack)
        first, second, quiet = [await open_office(agent(name)) for name in ("Lenta", "Lenta", "Sofia")]
        twin = (await stack.config.PublishSandbox(PublishSandboxRequest(workspace=first.workspace))).sandbox
        model.play(Lenta=(hold := Hold()))
        flooded = (first, Office(stack, twin, ""), second)
        for office in flooded:
            for number in range(16):
                await office.enqueue(address=f"contact-{number}")
        for _ in range(12 + 3):
            await hold.reached()
        assert status(await quiet.send()) == "completed"
        assert hold.calls.empty()
        hold.release()


async def test_a_flood_of_route_calls_is_bounded_and_holds_up_nobody(open_team, model):
    flooding = await open_team(agent("Lenta", agent("A"), agent("B")))
    quiet = await open_team(triage(agent("Sofia"), agent("Aurora")))
    model.play(Lenta=(hold := Hold(transfer("A"))), Triagem=transfer("Aurora"))
    messages = [{"author": "AUTHOR_CONTACT", "text": "oi"}]
    calls = asyncio.gather(*(flooding.Route(messages=messages) for _ in range(50)))
    for _ in range(32):
        await hold.reached()
    assert (await quiet.Route(messages=messages)).agent == "Aurora"
    assert hold.calls.empty()
    hold.release()
    assert {found.agent for found in await calls} == {"A"}


async def test_a_message_of_combining_accents_is_still_routed_by_keyword(open_team, model):
    sofia, aurora = agent("Sofia"), agent("Aurora", act_when={"keywords": ["preço"]})
    office = await open_team(triage(sofia, aurora, shortcuts={"keywords": True}))
    turn = await office.send("a" + "\u0301\u0316" * 32_000 + " qual o PRECO?")
    assert transfers(turn) == [("Aurora", "keyword")]


async def test_a_schema_that_would_take_for_ever_is_stopped_while_others_are_answered(open_team, model):
    schema = json.dumps({"type": "object", "patternProperties": {"^(\\w+ ?)*$": {}}, "additionalProperties": False})
    text = json.dumps({"a" * 40 + "!": 1})
    taking, giving = await open_team(agent("A", input_schema=schema)), await open_team(agent("B", output_schema=schema))
    quiet = await open_team(agent("Sofia"))
    model.play(B=text)
    refused, failed = asyncio.ensure_future(taking.job(text)), asyncio.ensure_future(giving.job())
    assert status(await quiet.send()) == "completed"
    with pytest.raises(InvalidArgument, match="input_schema"):
        await refused
    assert (await failed).error.reason == FAILURE_REASON_SCHEMA
