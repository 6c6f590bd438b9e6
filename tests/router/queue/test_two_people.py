"""An action is refused if the conversation is no longer as its person saw it."""

import asyncio
from datetime import UTC, datetime

import pytest

from repasse.v1 import router_pb2 as pb
from repasse.v1.config_pb2 import CreateApiKeyRequest, RevokeApiKeyRequest
from tests.router.office import BROKEN, agent
from tests.support.refusals import refused
from tests.support.waiting import eventually

ACTIONS = {
    "RecordMessage": {"text": "Olá", "pause": True, "author": "Bia"},
    "PauseConversation": {},
    "ResumeConversation": {},
    "AssignConversation": {"assignee": "Bia"},
    "MarkConversation": {"done": True},
}


async def seen_by(person, office, **more):
    now = (await office.GetConversation(conversation_id=(await office.conversation()).id)).conversation
    shown = {field: getattr(now, field) for field in ("assignee", "last_message_time", "queue_etag")}
    return {"conversation_id": now.id, "precondition": pb.ConversationPrecondition(person=person, **shown, **more)}


@pytest.mark.parametrize("reason", ["ALREADY_ANSWERED", "ASSIGNEE_CHANGED", "NEW_MESSAGE", "WAIT_CHANGED"])
async def test_every_action_is_refused_after_each_kind_of_change(open_office, model, reason):
    office = await open_office(agent("Ana"))
    model.play(Ana=[BROKEN] * 9)
    own = {"conversation_id": (await office.send()).conversation_id}
    stale = await seen_by("Bia", office)
    await {
        "ALREADY_ANSWERED": lambda: office.RecordMessage(**own, text="Oi", author="Caio"),
        "ASSIGNEE_CHANGED": lambda: office.AssignConversation(**own, assignee="Caio"),
        "NEW_MESSAGE": lambda: office.RecordMessage(**own, text="Saiu para entrega", automatic=True),
        "WAIT_CHANGED": lambda: office.MarkConversation(**own, done=True),
    }[reason]()
    before = await office.conversation()
    for rpc, fields in ACTIONS.items():
        with refused(reason):
            await getattr(office, rpc)(**stale, **fields)
    assert await office.conversation() == before
    for rpc, fields in ACTIONS.items():
        await getattr(office, rpc)(**await seen_by("Bia", office), **fields)


async def test_of_those_who_reply_at_once_one_does_and_may_go_on_while_the_contact_writes(open_office):
    office = await open_office(agent("Ana"))
    await office.send()
    forms = {name: await seen_by(name, office, replies_only=True) for name in "ABCDEF"}

    def reply(name, number):
        return office.RecordMessage(**forms[name], text=f"{name}{number}", author=name, request_id=f"{name}{number}")

    results = await asyncio.gather(*(reply(name, 1) for name in forms), return_exceptions=True)
    assert [result.reason for result in results if isinstance(result, Exception)] == ["ALREADY_ANSWERED"] * 5
    (winner,) = (result.message.agent for result in results if not isinstance(result, Exception))
    await office.AssignConversation(**forms[winner], assignee=winner)
    await office.send("e então?")
    second = await reply(winner, 2)
    await office.RecordMessage(conversation_id=second.conversation_id, text="Oi", author="Z")
    assert await reply(winner, 2) == second
    with refused("ALREADY_ANSWERED"):
        await reply(winner, 3)


async def test_done_covers_no_later_held_reply_and_no_conversation_that_was_merged_in(open_office, model):
    office = await open_office(agent("Ana"))
    model.play(Ana=["Custa R$ 900."] * 4 + ["Hoje por R$ 800."] * 2)
    await office.send("Cancelem o pedido", "5531999990002")
    own = {"conversation_id": (await office.send()).conversation_id}
    stale = await seen_by("Bia", office)
    await office.ScheduleFollowUp(**own, due_time=datetime.now(UTC), instruction="Lembre o preço.")

    async def is_held_too():
        return "800" in (await office.GetConversation(**own)).conversation.held_reply.draft.text

    await eventually(is_held_too)
    with refused("WAIT_CHANGED"):
        await office.MarkConversation(**stale, done=True)

    stale, one, other = await seen_by("Bia", office), await office.contact(), await office.contact("5531999990002")
    await office.MergeContacts(contact_id=one.id, other_contact_id=other.id)
    with refused("WAIT_CHANGED"):
        await office.MarkConversation(**stale, done=True)
    await office.MarkConversation(**await seen_by("Bia", office), done=True)


async def test_revoking_someones_last_key_unassigns_their_conversations(open_office):
    office = await open_office(agent("Ana"))
    config, own = office.stack.config, {"workspace": office.workspace}
    keys = [await config.CreateApiKey(CreateApiKeyRequest(**own, name=name)) for name in ("Caio", "Caio", "Bia")]
    for number, name in enumerate(["Caio"] + ["Bia"] * 51):
        recorded = await office.RecordMessage(contact={"address": f"lead-{number}"}, text="Oi")
        await office.AssignConversation(conversation_id=recorded.conversation_id, assignee=name)
    for key in keys[1:]:
        await config.RevokeApiKey(RevokeApiKeyRequest(**own, id=key.api_key.id))

    async def assignees():
        return {one.assignee for one in (await office.ListConversations(page_size=100)).conversations} == {"", "Caio"}

    await eventually(assignees)
