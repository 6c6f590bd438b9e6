"""A call that needs a person's yes is made exactly as it was asked for, once, or not at all."""

import asyncio
import json
from collections import Counter

import pytest
from prometheus_client import REGISTRY

from repasse.client import Client
from repasse.executor.tools.toolbox import Toolbox
from repasse.router.approvals import job
from repasse.runtime.errors import FailedPrecondition, NotFound, Unavailable
from repasse.runtime.jobs import runner
from repasse.team.agents import HOLDING_REPLY
from repasse.v1 import turn_pb2 as pb
from repasse.v1.router_pb2 import DELIVERY_STATE_FAILED, NOTICE_KIND_FOLLOW_UP_MISSED, WAITING_REASON_APPROVAL
from tests.router.office import PHONE, Hold, Offices, agent, calling, prompt, seconds
from tests.router.shop import serving, with_offices
from tests.support.stack import ADMIN_KEY
from tests.support.waiting import eventually

OVER_TEN = '{"properties": {"n": {"exclusiveMinimum": 10}}}'
SOFIA = agent("Sofia", tools=["desconto"])


@pytest.fixture(scope="module")
async def served(services, new_storage):
    async with with_offices(services, **new_storage()) as shop:
        yield shop


@pytest.fixture
def shop(served, model):
    return served.reset()


def play(model, n=20):
    def answer(call):
        if "you asked for approval" in (told := prompt(call)):
            return "Saiu por R$ 176." if "it is done" in told else "Não deu."
        return "Pedi." if call.tool_results else calling("desconto", n=n)

    model.play(Sofia=answer)


async def asked(shop, model, open_=None, **rule):
    office = await (open_ or shop.open)(SOFIA, tools=[shop.tool("desconto", approval={"when": OVER_TEN, **rule})])
    shop.answers["desconto"] = 200, '{"total": 176}'
    play(model)
    (approval,) = (await office.send()).approvals
    return office, approval


async def ended(office, state):
    async def check():
        return [approval.state for approval in (await office.conversation()).approvals] == [state]

    await eventually(check)


def counted():
    states = "pending", "approved", "refused", "expired", "done", "failed"
    return Counter({state: REGISTRY.get_sample_value("repasse_approvals_total", {"state": state}) for state in states})


async def test_a_yes_makes_the_call_as_it_was_asked_for_and_the_agent_tells(shop, model):
    before = counted()
    office, approval = await asked(shop, model)
    assert (approval.tool, approval.arguments, shop.called) == ("desconto", '{"n": 20}', [])
    # Neither asking again nor a person's message changes what waits.
    await office.send()
    await office.RecordMessage(conversation_id=approval.conversation_id, text="Vou ver.")
    assert list((await office.ListApprovals()).approvals) == [approval]
    assert (await office.conversation()).waiting_reason == WAITING_REASON_APPROVAL

    await office.publish(agent("Sofia"))
    await office.DecideApproval(id=approval.id, approve=True, note="Só hoje.")
    assert (await office.take(1))[0].reply.text == "Saiu por R$ 176."
    assert "Só hoje." in prompt(model.calls[-1])
    assert [(name, body) for name, body, _ in shop.requests] == [("desconto", '{"n":20}')]
    assert not ((await office.ListApprovals()).approvals or (await office.conversation()).waiting_reason)
    events = (await office.ListEvents(page_size=100)).events
    assert [one.data["state"] for one in events if one.type == "approval.updated"] == ["pending", "approved", "done"]
    assert (await office.records("conversation"))[0].approvals[0].note == "Só hoje."
    assert counted() - before == {"pending": 1, "approved": 1, "done": 1}


async def test_a_call_that_does_not_match_needs_nobody(shop, model):
    office, _ = await asked(shop, model)
    play(model, n=10)
    assert not (await office.send()).approvals
    assert shop.called == ["desconto"]


async def test_a_call_waits_unless_it_surely_does_not_match(shop, model):
    cases = [
        ({"type": "number", "minimum": 10}, "20", True),
        ({"type": "number", "minimum": 10}, 5, False),
        ({"type": "integer", "minimum": 10}, 20.5, True),
        ({"not": {"maximum": 10}}, "20", True),
        ({"const": True}, "true", True),
        ({"const": True}, False, False),
        ({"enum": ["refund"]}, ["refund"], True),
        ({"enum": ["refund", 1.5]}, 1, False),
        ({"not": {"pattern": "^test"}}, 7, True),
        ({"pattern": "^(a|aa)+$"}, "a" * 80 + "!", True),
        ({"patternProperties": {"^(a|aa)+$": False}, "maxProperties": 0}, {"a" * 80 + "!": 1}, True),
    ]
    loose = '{"type": "object", "properties": {"n": {}}}'
    rules = [{"when": json.dumps({"properties": {"n": when}})} for when, _, _ in cases]
    tools = [shop.tool(f"t{index}", parameters=loose, approval=rule) for index, rule in enumerate(rules)]
    office = await shop.open(agent("Sofia", tools=[tool["name"] for tool in tools]), tools=tools)
    waited = []
    for index, (_, n, _) in enumerate(cases):
        model.play(Sofia=[calling(f"t{index}", n=n), "Certo."])
        waited.append(bool((await office.send(address=f"contact{index}")).approvals))
    assert waited == [waits for _, _, waits in cases]
    assert len(shop.called) == waited.count(False)


async def test_of_two_who_decide_at_once_one_wins(shop, model):
    office, approval = await asked(shop, model)
    both = [office.DecideApproval(id=approval.id, approve=yes) for yes in (True, False)]
    yes, no = await asyncio.gather(*both, return_exceptions=True)
    (lost,) = (one for one in (yes, no) if isinstance(one, FailedPrecondition))
    assert lost.reason == "ALREADY_DECIDED"
    await office.DecideApproval(id=approval.id, approve=lost is no)
    assert (await office.take(1))[0].reply.text == ("Saiu por R$ 176." if lost is no else "Não deu.")
    assert len(shop.called) == (lost is no)


async def test_time_running_out_is_a_no(shop, model):
    before = counted()
    office, approval = await asked(shop, model, within=seconds(0.2))
    assert (await office.take(1))[0].reply.text == "Não deu."
    with pytest.raises(FailedPrecondition, match="run out"):
        await office.DecideApproval(id=approval.id, approve=True)
    assert (shop.called, (await office.conversation()).waiting_reason) == ([], 0)
    assert counted() - before == {"pending": 1, "expired": 1}


async def test_after_a_takeover_the_call_is_made_and_the_ai_stays_silent(shop, model):
    office, approval = await asked(shop, model)
    await office.PauseConversation(conversation_id=approval.conversation_id)
    await office.DecideApproval(id=approval.id, approve=True)
    assert (await office.take(1))[0].notice.kind == NOTICE_KIND_FOLLOW_UP_MISSED
    *before, missed = (await office.ListMessages(conversation_id=approval.conversation_id)).messages
    assert (shop.called, [message.text for message in before]) == (["desconto"], ["oi", "Pedi."])
    assert missed.delivery_state == DELIVERY_STATE_FAILED


async def test_erasure_leaves_nothing_to_decide_and_another_workspace_cannot(shop, model):
    office, approval = await asked(shop, model)
    with pytest.raises(NotFound, match="no approval"):
        await (await shop.open(agent("Bia"))).DecideApproval(id=approval.id, approve=True)
    await office.EraseContact(address=PHONE)
    with pytest.raises(NotFound, match="no approval"):
        await office.DecideApproval(id=approval.id, approve=True)
    assert not ((await office.ListApprovals()).approvals or shop.called)


async def test_the_list_pages_from_the_longest_wait(shop, model):
    office, first = await asked(shop, model)
    (second,) = (await office.send(address="another")).approvals
    page = await office.ListApprovals(page_size=1)
    rest = await office.ListApprovals(page_size=1, page_token=page.next_page_token)
    assert ([*page.approvals, *rest.approvals], rest.next_page_token) == ([first, second], "")
    async with Client(office.stack.address, ADMIN_KEY) as client:
        await client.decide(office.workspace, first.id, approve=False)
        assert [approval async for approval in client.approvals(office.workspace)] == [second]
    await office.take(1)


async def test_a_call_that_is_cut_off_is_made_again_under_the_same_key(services, model, tmp_path):
    settings = {"data_dir": tmp_path, "allowed_tool_hosts": "127.0.0.1"}
    async with serving() as shop:
        async with services(**settings) as stack:
            office, approval = await asked(shop, model, Offices(stack))
            shop.answers["desconto"] = hold = Hold((200, '{"total": 176}'))
            await office.DecideApproval(id=approval.id, approve=True)
            await hold.reached()
        hold.release()
        async with services(**settings) as stack:
            await ended(office.on(stack), pb.APPROVAL_STATE_DONE)
            assert (await office.on(stack).take(1))[0].reply.text == "Saiu por R$ 176."
    first, second = (headers["Idempotency-Key"] for _, _, headers in shop.requests)
    assert first == second


@pytest.mark.parametrize(("approve", "reply"), [(False, "Apliquei!"), (True, "Fechado, 20%!")])
async def test_what_was_refused_by_a_person_or_by_the_tool_cannot_be_told_as_done(shop, model, approve, reply):
    team = agent("Sofia", tools=["desconto"], checks={"claims": [{"says": ["apliquei"], "needs": "desconto"}]})
    office = await shop.open(team, tools=[shop.tool("desconto", approval={})])
    shop.answers["desconto"] = 422, "20% não é permitido"
    play(model)
    (approval,) = (await office.send()).approvals
    model.play(Sofia=reply)
    await office.DecideApproval(id=approval.id, approve=approve)
    assert (await office.take(1))[0].reply.text == HOLDING_REPLY


async def test_asking_again_while_it_is_decided_opens_no_second_one_and_the_agent_remembers_the_end(shop, model):
    office, approval = await asked(shop, model)
    model.play(Sofia=[calling("desconto", n=20.0), hold := Hold("Já pedi."), "Feito."])
    again = office.start("e aí??")
    await hold.reached()
    await office.DecideApproval(id=approval.id, approve=True)
    await ended(office, pb.APPROVAL_STATE_DONE)
    hold.release()
    await again
    await office.take(1)
    await office.send()
    assert not (await office.ListApprovals()).approvals
    assert "it is done" in model.calls[-1].situation
    assert "Not done yet" not in model.calls[-1].situation


@pytest.mark.parametrize("error", [NotFound, Unavailable])
async def test_a_call_that_the_executor_never_makes_ends_as_failed(services, tmp_path, model, monkeypatch, error):
    async def refuse(self, arguments):
        raise error("no")

    monkeypatch.setattr(Toolbox, "call_approved", refuse)
    monkeypatch.setattr(job, "_MAX_ATTEMPTS", 1)
    monkeypatch.setattr(runner, "wait_after", lambda *_: 0)
    async with with_offices(services, data_dir=tmp_path, turn_deadline_seconds=1e-6) as shop:
        office, approval = await asked(shop, model)
        await office.DecideApproval(id=approval.id, approve=True)
        await ended(office, pb.APPROVAL_STATE_FAILED)
        assert (await office.take(1))[0].reply.text == "Não deu."
