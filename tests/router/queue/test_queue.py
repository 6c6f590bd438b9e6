"""Who needs a person and why, what ends a wait, and how staff find and claim them."""

import asyncio
import re
from itertools import product

import pytest

from repasse.router.conversations import tables as conversation_tables
from repasse.v1 import router_pb2 as pb
from repasse.v1.turn_pb2 import FAILURE_REASON_BUDGET
from tests.router.office import BROKEN, PHONE, Hold, agent, calling, seconds, status
from tests.support.refusals import refused
from tests.support.storage import sql
from tests.support.waiting import eventually

LID = "123456789012345@lid"
HANDS_OVER = calling("hand_to_human", reason="pediu", farewell="Já chamo.")
NOBODY = ("", False)


def standing(conversation):
    """Why it waits, and whether it is unread."""
    assert conversation.HasField("waiting_since") == bool(conversation.waiting_reason)
    reason = pb.WaitingReason.Name(conversation.waiting_reason).removeprefix("WAITING_REASON_").lower()
    return reason if conversation.waiting_reason else "", conversation.unread


async def test_a_hand_over_waits_from_its_first_moment_until_a_person_replies(open_office, model):
    office = await open_office(agent("Ana", hand_to_human=True))
    model.play(Ana=["Olá", HANDS_OVER])
    own = {"conversation_id": (await office.send()).conversation_id}
    assert standing(await office.conversation()) == NOBODY
    await office.send()
    handed = await office.conversation()
    assert standing(handed) == ("handed_over", True)

    assert standing((await office.MarkConversation(**own, unread=False)).conversation) == ("handed_over", False)
    await office.PauseConversation(**own)
    await office.send("alô?")
    (exported,) = await office.records("conversation")
    assert (standing(exported), exported.waiting_since) == (("handed_over", True), handed.waiting_since)
    await office.RecordMessage(**own, text="Estou aqui.")
    assert standing(await office.conversation()) == NOBODY

    for end in (lambda: office.MarkConversation(**own, done=True), lambda: office.ResumeConversation(**own)):
        await office.send("e agora?")
        assert standing(await office.conversation()) == ("written_while_paused", True)
        assert standing((await end()).conversation) == NOBODY

    events = [event for event in (await office.ListEvents()).events if event.type.startswith("conversation.")]
    assert [event.data.get("reason") or event.data["changed"] for event in events] == [
        *("handed_over", "paused,unread,waiting", "unread", "paused", "unread", "unread,waiting"),
        *("written_while_paused", "unread,waiting", "unread,waiting"),
        *("written_while_paused", "unread,waiting", "paused,unread,waiting"),
    ]


async def test_a_later_answer_ends_a_failures_wait_and_not_a_failed_deliverys(open_office, model):
    office = await open_office(agent("Ana"))
    model.play(Ana=[BROKEN, "ok", "ok", BROKEN, "ok", BROKEN])
    await office.send()
    assert standing(await office.conversation()) == ("failed", True)
    await office.send()
    assert standing(await office.conversation()) == NOBODY

    await office.enqueue()
    (delivery,) = await office.take(1)
    failure = {"reports": [{"id": delivery.id, "state": pb.DELIVERY_STATE_FAILED}]}
    await office.ReportDeliveries(**failure)
    assert [status(await office.send()) for _ in range(2)] == ["failed", "completed"]
    assert standing(await office.conversation()) == ("undeliverable", True)
    await office.MarkConversation(conversation_id=delivery.conversation_id, done=True)
    await office.ReportDeliveries(**failure)
    assert status(await office.job()) == "failed"
    assert await office.CountQueue() == pb.CountQueueResponse()


async def test_what_a_person_does_during_a_turn_is_kept_and_so_is_the_turns_failure(open_office, model):
    office = await open_office(agent("Ana"))
    model.play(Ana=[BROKEN, failing := Hold(BROKEN), working := Hold()])
    own = {"conversation_id": (await office.send()).conversation_id}
    sending = office.start()
    await failing.reached()
    await office.MarkConversation(**own, done=True)
    await office.AssignConversation(**own, assignee="Bia")
    failing.release()
    await sending
    conversation = await office.conversation()
    assert (standing(conversation), conversation.assignee) == (("failed", True), "Bia")

    await office.MarkConversation(**own, done=True)
    sending = office.start()
    await working.reached()
    assert standing(await office.conversation()) == ("", True)
    assert standing((await office.PauseConversation(**own)).conversation) == ("written_while_paused", True)
    assert status(await sending) == "paused"


async def test_of_those_who_claim_a_conversation_at_once_one_gets_it(open_office):
    office, other = await open_office(agent("Ana")), await open_office(agent("Ana"))
    own = {"conversation_id": (await office.send()).conversation_id}
    claims = [office.AssignConversation(**own, assignee=name, only_if_unassigned=True) for name in "ABCDEF"]
    results = await asyncio.gather(*claims, return_exceptions=True)
    assert [result.reason for result in results if isinstance(result, Exception)] == ["ALREADY_ASSIGNED"] * 5
    winner = (await office.conversation()).assignee
    assert not isinstance(results["ABCDEF".index(winner)], Exception)
    await office.AssignConversation(**own, assignee=winner, only_if_unassigned=True)
    assert (await office.AssignConversation(**own)).conversation.assignee == ""
    updates = [event.data for event in (await office.ListEvents()).events if event.type == "conversation.updated"]
    assert [(data["changed"], data.get("assignee", "")) for data in updates] == [("assignee", winner), ("assignee", "")]
    with refused("INVALID_ARGUMENT", "assignee"):
        await office.AssignConversation(**own, assignee="x" * 201)
    for rpc in (other.AssignConversation, other.MarkConversation):
        with refused("CONVERSATION_NOT_FOUND"):
            await rpc(**own)


async def test_every_mix_of_filters_pages_in_order_and_agrees_with_the_counts(open_office):
    office = await open_office(agent("Ana", bot_cap={"turns": 1, "per": seconds(600)}))
    addresses = [f"contact-{number}" for number in range(5)]
    ids = [(await office.send(address=address)).conversation_id for address in addresses]
    for number in (2, 0, 3, 1, 2):
        await office.send(address=addresses[number])
    for number, name in ((0, "Ana"), (1, "Bia"), (2, "Ana"), (4, "Ana")):
        await office.AssignConversation(conversation_id=ids[number], assignee=name)
    await office.MarkConversation(conversation_id=ids[0], unread=False)
    await office.MarkConversation(conversation_id=ids[1], done=True, unread=True)
    contact_ids = [each.contact_id for each in (await office.ListConversations()).conversations]

    async def listed(**filters):
        found, token = [], None
        while token != "":
            page = await office.ListConversations(page_size=2, page_token=token, **filters)
            found, token = found + [ids.index(each.id) for each in page.conversations], page.next_page_token
        return found

    people = ({}, {0, 1, 2, 3, 4}), ({"assignee": "Ana"}, {0, 2, 4}), ({"unassigned_only": True}, {3})
    for waiting, unread, (whose, theirs) in product((False, True), (False, True), people):
        order = [2, 0, 3] if waiting else [2, 1, 3, 0, 4]
        expected = [number for number in order if number in theirs and (number in {1, 2, 3} or not unread)]
        filters = {"waiting_only": waiting, "unread_only": unread, **whose}
        assert await listed(**filters) == await listed(**filters, contact_ids=contact_ids) == expected, filters
    assert await listed(paused_only=True, assignee="Ana") == [2, 0]
    assert await listed(address=addresses[4], contact_ids=contact_ids[:1]) == []
    longest = await office.conversation(addresses[2])
    assert standing(longest) == ("capped", True)
    assert await office.CountQueue() == pb.CountQueueResponse(
        waiting=3, unassigned=1, assigned={"Ana": 2}, unread=3, waiting_since=longest.waiting_since
    )
    with refused("INVALID_ARGUMENT", "unassigned_only"):
        await office.ListConversations(assignee="Ana", unassigned_only=True)


async def test_a_merge_keeps_the_earlier_wait_and_the_assignee_and_erasure_ends_them(open_office, model):
    office = await open_office(agent("Ana", hand_to_human=True))
    model.play(Ana=["ok", HANDS_OVER, BROKEN])
    await office.send()
    await office.enqueue(address=LID)
    (farewell,) = await office.take(1)
    newer = (await office.AssignConversation(conversation_id=farewell.conversation_id, assignee="Bia")).conversation
    await office.send()
    await office.send(contact={"address": LID, "aliases": [PHONE]})
    (joined,) = (await office.ListConversations(waiting_only=True, contact_ids=[newer.contact_id])).conversations
    assert (joined.waiting_since, joined.assignee) == (newer.waiting_since, "Bia")
    assert (joined.id != newer.id, standing(joined)) == (True, ("handed_over", True))

    async def waiting():
        return (await office.ListConversations(waiting_only=True)).conversations

    await office.MarkConversation(conversation_id=newer.id, done=True)
    await office.ReportDeliveries(reports=[{"id": farewell.id, "state": pb.DELIVERY_STATE_FAILED}])
    assert [(each.id, standing(each)) for each in await eventually(waiting)] == [(joined.id, ("undeliverable", True))]
    await office.EraseContact(address=PHONE)
    assert await office.CountQueue() == pb.CountQueueResponse()


@pytest.mark.parametrize(
    "condition",
    [
        conversation_tables.QUEUED,
        conversation_tables.UNREAD,
        conversation_tables.ASSIGNED,
        conversation_tables.STRANDED,
    ],
)
async def test_each_condition_is_spelled_as_its_index_was(sqlite_stack, condition):
    query = f"SELECT count(*) FROM router_conversations WHERE workspace = 'w' AND {condition}"
    plan = str(await sql(sqlite_stack, "router", f"EXPLAIN QUERY PLAN {query}"))
    assert re.search("INDEX router_conversations_(queue|unread|assigned|stranded)", plan), plan


async def test_a_turn_that_spends_its_own_calls_has_failed_and_is_not_capped(open_team, model):
    office = await open_team(agent("Ana", funnel="Comercial", max_model_calls=1))
    model.play(Ana=calling("add_tag", tag="x"))
    assert (await office.send()).error.reason == FAILURE_REASON_BUDGET
    assert standing(await office.conversation()) == ("failed", True)
