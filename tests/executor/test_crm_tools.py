"""The CRM tools record changes, within the CRM's limits."""

from datetime import date, timedelta

import pytest

from repasse.internal.v1.crm_pb2 import CrmChange
from tests.executor.runs import CRM, calling, http_tool
from tests.support.fake_model import Answer

TOMORROW = date.today() + timedelta(days=1)
SOFIA = {"kind": "ACTOR_KIND_AGENT", "name": "Sofia"}


async def test_each_tool_records_its_change_in_order(run_on_each_api, fake):
    calls = [
        ("move_deal", {"stage": "sdr - 1° follow up"}),
        ("add_tag", {"tag": " BPC "}),
        ("remove_tag", {"tag": "frio"}),
        ("update_contact", {"name": "Ana", "email": None, "fields": {"idade": 67, "vazio": ""}}),
        ("add_note", {"text": "Ligou."}),
    ]
    fake.replay(Answer(calls=calls), "Oi")
    assert list((await run_on_each_api(**CRM)).outcome.changes) == [
        CrmChange(actor=SOFIA, move_deal="SDR - 1º Follow Up"),
        CrmChange(actor=SOFIA, add_tag="BPC"),
        CrmChange(actor=SOFIA, remove_tag="frio"),
        CrmChange(actor=SOFIA, update_contact={"name": "Ana", "fields": {"idade": "67"}}),
        CrmChange(actor=SOFIA, add_note="Ligou."),
    ]


async def test_an_unknown_stage_is_a_tool_error_with_the_valid_names(run_on_each_api, fake):
    fake.replay(calling("move_deal", stage="Fechamento"), calling("move_deal", stage="Desqualificado"), "Oi")
    ran = await run_on_each_api(**CRM)
    assert fake.calls[1].tool_results == [f"Error: `stage` must be one of: {', '.join(CRM['stages'])}."]
    assert [change.move_deal for change in ran.outcome.changes] == ["Desqualificado"]


async def test_an_agent_has_only_the_tools_and_stages_that_it_was_granted(run, fake):
    fake.replay(Answer(calls=[("add_tag", {"tag": "x"}), ("move_deal", {"stage": "Closer"})]), "Oi")
    ran = await run(crm_tools=["move_deal", "add_note"], stages=["SDR"])
    assert (list(fake.calls[0].tools), list(ran.outcome.changes)) == (["move_deal", "add_note"], [])
    assert fake.calls[0].tools["move_deal"]["properties"]["stage"]["enum"] == ["SDR"]


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("add_tag", {}),
        ("add_tag", {"tag": "\u200b"}),
        ("add_tag", {"tag": 7}),
        ("add_tag", {"tag": "a" * 201}),
        ("add_note", {"text": "a" * 10_001}),
        ("move_deal", {"stage": None}),
        ("update_contact", {}),
        ("update_contact", {"phone": "1"}),
        ("update_contact", {"fields": ["a"]}),
        ("update_contact", {"fields": {" ": "a"}}),
        ("update_contact", {"fields": {"a": "a" * 2_001}}),
    ],
)
async def test_what_the_crm_would_refuse_is_a_tool_error(run, fake, tool, arguments):
    fake.replay(calling(tool, **arguments), "Oi")
    ran = await run(**CRM)
    assert (ran.tool_call.failed, list(ran.outcome.changes), ran.outcome.text) == (True, [], "Oi")


async def test_a_run_records_at_most_50_changes(run, fake):
    many = Answer(calls=[("add_note", {"text": "x"})] * 30)
    fake.replay(many, many, "Oi")
    ran = await run(**CRM)
    assert (len(ran.outcome.changes), "At most 50" in ran.steps("tool_call")[-1].result) == (50, True)


async def test_only_an_opt_out_outlives_a_failed_run(run, fake):
    fake.replay(Answer(calls=[("add_tag", {"tag": "x"}), ("opt_out", {}), ("opt_out", {})]), Answer(status=400))
    ran = await run(**CRM, opt_out=True)
    assert (ran.kind, list(ran.outcome.changes)) == ("failure", [CrmChange(actor=SOFIA, opt_out=True)])


async def test_a_workspaces_own_tool_keeps_the_name_of_a_later_built_in_one(run, fake):
    fake.replay("Oi")
    await run(**http_tool("http://127.0.0.1/", "lista", name="opt_out"), opt_out=True)
    assert list(fake.calls[0].tools["opt_out"]["properties"]) == ["lista"]


@pytest.mark.parametrize(
    ("at", "room", "told"),
    [
        ("amanhã às 9:00", 1, "YYYY-MM-DD HH:MM"),
        (f"{TOMORROW}", 1, "YYYY-MM-DD HH:MM"),
        ("2020-01-01 09:00", 1, "It is now"),
        ("9999-12-31 23:59", 1, "next two years"),
        (f"{TOMORROW} 23:00", 0, "No more"),
    ],
)
async def test_a_follow_up_that_cannot_be_set_is_a_tool_error(run, fake, at, room, told):
    fake.replay(calling("schedule_follow_up", at=at, instruction="Lembre."), "Oi")
    ran = await run(schedule_follow_up=True, max_reminders=room)
    assert (told in ran.tool_call.result, list(ran.outcome.follow_ups)) == (True, [])
