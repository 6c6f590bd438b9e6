"""`load`."""

import asyncio
import json

import pytest

from repasse.cli.traffic import measure, percentile
from repasse.client import ResourceExhausted
from repasse.v1.router_pb2 import ListConversationsRequest, ListMessagesRequest
from repasse.v1.turn_pb2 import TURN_STATUS_COMPLETED, TURN_STATUS_FAILED, Turn

BRIEFLY = ("--rate", "40", "--duration", "150ms")


async def test_load_spreads_its_messages_over_the_conversations(repasse, stack, published):
    result = await repasse("load", published, *BRIEFLY, "--conversations", "3", "-m", "um", "-m", "dois", "--json")
    report = json.loads(result.out)
    assert (report["sent"], report["answered"], report["errors"]) == (6, 6, {})
    assert 0 < report["latency_ms"]["p50"] <= report["latency_ms"]["p95"] <= report["latency_ms"]["p99"]
    conversations = (await stack.router.ListConversations(ListConversationsRequest(workspace=published))).conversations
    assert len(conversations) == 3
    page = await stack.router.ListMessages(
        ListMessagesRequest(workspace=published, conversation_id=conversations[0].id)
    )
    assert sorted(message.text for message in page.messages if message.request_id) == ["dois", "um"]


async def test_load_counts_refusals_by_reason_and_exits_1(repasse, published):
    result = await repasse("load", published, *BRIEFLY, "--agent", "outro", status=1)
    assert result.out.startswith("0 of 6 messages answered")
    assert "Errors: AGENT_NOT_FOUND 6\nFirst AGENT_NOT_FOUND: " in result.out


async def test_load_does_not_start_on_a_workspace_that_is_not_there(repasse):
    result = await repasse("load", "ninguem", *BRIEFLY, status=1)
    assert result.out == "" and "'ninguem'" in result.err


@pytest.mark.parametrize("options", [("--rate", "0"), ("--rate", "nan"), ("--duration", "1ms"), ("--timeout", "0")])
async def test_load_refuses_a_run_that_could_measure_nothing(offline, options):
    assert options[0] in (await offline("load", "loja", *options, status=2)).err


async def test_messages_leave_on_schedule_while_none_has_been_answered():
    all_sent = asyncio.Barrier(5)

    async def send(number):
        await all_sent.wait()
        return Turn(status=TURN_STATUS_COMPLETED)

    result = await measure(send, rate=100, total=5)
    assert len(result.latencies) == 5 and max(result.latencies) >= 0.04


async def test_only_answers_count_towards_the_reply_time():
    async def send(number):
        if number == 0:
            raise ResourceExhausted("full", reason="BACKLOG_FULL")
        return Turn(status=TURN_STATUS_FAILED if number == 1 else TURN_STATUS_COMPLETED)

    result = await measure(send, rate=1000, total=3)
    assert (len(result.latencies), result.errors) == (1, {"BACKLOG_FULL": 1})
    assert result.statuses == {"FAILED": 1, "COMPLETED": 1}


def test_percentiles_are_by_nearest_rank():
    assert [percentile(range(1, 201), rank) for rank in (50, 95, 99)] == [100, 190, 198]
    assert percentile([7], 99) == 7
