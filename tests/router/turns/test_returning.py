"""People who come back: new deals, second sales and their values, and pauses that end."""

import pytest

from tests.router.office import PHONE, calling, seconds, status, using
from tests.router.sale import CONTACT, days, open_shop, open_twin
from tests.support.fake_model import Answer
from tests.support.waiting import eventually


async def deals(office):
    return [(deal.stage, deal.value_cents) for deal in (await office.contact()).deals]


@pytest.mark.parametrize(
    ("closed", "after", "silence", "stages"),
    [
        ("Perdido", {}, 29, ["Perdido"]),
        ("Perdido", {}, 31, ["Novo", "Perdido"]),
        ("Perdido", {"lost": days(2)}, 3, ["Novo", "Perdido"]),
        ("Ganho", {}, 700, ["Ganho"]),
        ("Ganho", {"won": days(60)}, 61, ["Novo", "Ganho"]),
        ("Proposta", {}, 700, ["Proposta"]),
    ],
)
async def test_a_message_after_a_long_silence_opens_a_new_deal(open_team, model, closed, after, silence, stages):
    twin = await open_twin(open_team, funnel={"new_deal_after": after})
    await twin.send()
    await twin.move(closed)
    for _ in range(silence // 350 or 1):
        await twin.wait(days(min(silence, 350)))
    await twin.send("voltei")
    assert [stage for stage, _ in await deals(twin)] == stages
    assert f'"stage": "{stages[0]}"' in model.calls[-1].situation
    assert ("deal_closed" in model.calls[-1].situation) == (stages[0] in ("Ganho", "Perdido"))


async def test_someone_who_keeps_writing_or_writes_to_stop_gets_no_new_deal(open_team):
    twin = await open_twin(open_team)
    await twin.send()
    await twin.move("Perdido")
    for silence, text in ((20, "oi"), (20, "oi"), (40, "PARE")):
        await twin.wait(days(silence))
        await twin.send(text)
    assert await deals(twin) == [("Perdido", 0)]


async def test_move_deal_never_claims_a_sale_that_it_did_not_record(open_office, model):
    office = await open_shop(open_office, instruction="A mochila custa R$ 400,00.")
    model.play(Sofia=using("move_deal", "ok", stage="Ganho", value=400))
    await office.send()
    again = calling("move_deal", stage="Ganho", value=800, new_deal=True)
    model.play(Sofia=[calling("move_deal", stage="Ganho"), again, again, "ok"])
    await office.send("quero mais 2 mochilas")
    refusal, done, repeated = model.calls[-1].tool_results
    assert ("Nothing was recorded" in refusal, done, "already" in repeated) == (
        True,
        "Done: a new deal is in Ganho.",
        True,
    )
    assert await deals(office) == [("Ganho", 80_000), ("Ganho", 40_000)]


@pytest.mark.parametrize(
    ("calls", "refused", "after"),
    [
        ([{"stage": "Perdido"}], 1, [("Ganho", 34_000)]),
        ([{"stage": "Perdido", "new_deal": True}], 0, [("Perdido", 0), ("Ganho", 34_000)]),
        ([{"new_deal": False}, {"new_deal": True, "value": 100}], 0, [("Ganho", 10_000), ("Ganho", 34_000)]),
        ([{"new_deal": True, "value": 340}, {"new_deal": True, "value": 100}], 1, [("Ganho", 34_000)] * 2),
        ([{"new_deal": True, "value": 100}, {"stage": "Proposta"}, {}], 1, [("Ganho", 10_000), ("Ganho", 34_000)]),
    ],
)
async def test_a_careless_model_loses_no_sale_and_records_none_twice(open_team, model, calls, refused, after):
    office = await open_shop(open_team, instruction="Custa R$ 340,00, ou R$ 100,00.")
    await office.send()
    await office.MoveDeal(address=PHONE, funnel="Comercial", stage="Ganho", value_cents=34_000)
    model.play(Sofia=[*(calling("move_deal", **{"stage": "Ganho", **call}) for call in calls), "ok"])
    await office.send()
    assert (sum("Nothing was recorded" in told for told in model.calls[-1].tool_results), await deals(office)) == (
        refused,
        after,
    )


async def test_a_value_needs_a_source(open_team, model):
    office = await open_shop(open_team, instruction="A mochila custa R$ 400,00.", checks={"facts": "FACT_CHECK_OURS"})
    wrong = [("move_deal", {"stage": "Ganho", "value": value}) for value in (123.45, -400, "muito", [400], 1e300)]
    model.play(Sofia=[Answer(calls=wrong), "ok"])
    await office.send("pago R$ 123,45")
    assert ["did not move" in told for told in model.calls[-1].tool_results] == [True] * 5
    assert await deals(office) == [("Novo", 0)]


@pytest.mark.parametrize(("root", "answered"), [({}, "paused"), ({"resume_after": days(30)}, "completed")])
async def test_a_pause_ends_only_with_resume_after_and_starts_no_follow_up(open_team, root, answered):
    rule = {"stages": ["Novo"], "after": days(1), "template": "lembrete"}
    twin = await open_twin(open_team, follow_ups=[rule], **root)
    await twin.send()
    for _ in range(2):
        await twin.RecordMessage(contact=CONTACT, text="Aqui é a Bia.", pause=True)
        await twin.AssignConversation(conversation_id=(await twin.conversation()).id, assignee="")
        await twin.wait(days(20))
        assert (await twin.conversation()).paused
    assert [await twin.wait(days(20)), await twin.wait(days(5)), status(await twin.send())] == [[], [], answered]


@pytest.mark.parametrize("why", ["waits", "is assigned"])
async def test_it_does_not_end_while_the_conversation(open_team, why):
    twin = await open_twin(open_team, resume_after=days(30))
    await twin.PauseConversation(conversation_id=(id_ := (await twin.send()).conversation_id))
    await twin.AssignConversation(conversation_id=id_, assignee="Bia" * (why == "is assigned"))
    if why == "waits":
        await twin.send("alô?")
    await twin.wait(days(90))
    assert status(await twin.send()) == "paused"


async def test_an_old_pause_ends_with_no_message(open_office):
    office = await open_shop(open_office, resume_after=seconds(1))
    await office.PauseConversation(conversation_id=(await office.send()).conversation_id)

    async def has_ended():
        return not (await office.conversation(PHONE)).paused

    await eventually(has_ended)
