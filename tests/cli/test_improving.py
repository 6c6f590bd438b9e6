"""`repasse search`, `flags` and `replay`: from a wrong price to a scenario that guards against it."""

import json
import re
import signal
from datetime import UTC, datetime

import pytest

from repasse.cli.replay_report import show
from repasse.cli.scenarios.from_flag import _expectation
from repasse.v1.config_pb2 import CreateApiKeyRequest, SetWorkspaceLimitsRequest
from repasse.v1.flags_pb2 import Flag
from repasse.v1.replay_pb2 import ReplayTurnResponse
from repasse.v1.router_pb2 import SendMessageRequest
from tests.cli.test_scenarios import providers_of
from tests.router.office import Hold, Office
from tests.support.fake_model import Answer
from tests.support.stack import running
from tests.support.waiting import eventually

TEAM = """\
workspace: {workspace}
knowledge: [{{name: manual, documents: [manual.md]}}]
agents: [{{id: clinica, name: Ana, model: chat/any, instruction: Atenda com calma., knowledge: [manual]}}]
"""
MANUAL = "# Limpeza\nCusta R$ {}.\n\n# Endereço\nRua das Flores.\n"


@pytest.fixture(scope="module")
async def stack(tmp_path_factory, model_server):
    prices = {"any": {"models": ["chat/*"], "input_price": 1_000, "output_price": 1_000}}
    async with running(
        data_dir=tmp_path_factory.mktemp("data"), providers=model_server.providers, profiles=prices
    ) as s:
        yield s


def from_the_documents(call):
    if call.tool_results:
        return call.tool_results[0].splitlines()[-1]
    return Answer(calls=[("search_knowledge", {"query": call.messages[-1][1]})])


async def test_a_wrong_price_is_flagged_traced_mended_replayed_and_kept_as_a_scenario(repasse, stack, workspace, model):
    model.answer, team = from_the_documents, repasse.write("team.yaml", TEAM.format(workspace=workspace))
    repasse.write("manual.md", MANUAL.format(200))
    await repasse("apply", team)
    for address, text in (("rui", "endereço"), ("rui", "limpeza"), ("rui", "endereço"), ("lia", "limpezas?")):
        await stack.router.SendMessage(SendMessageRequest(workspace=workspace, contact={"address": address}, text=text))
    key = await stack.config.CreateApiKey(CreateApiKeyRequest(workspace=workspace, name="Bia", role="ROLE_ATTENDANT"))
    attendant = {"env": {"REPASSE_API_KEY": key.key}}

    found = await repasse("search", workspace, "custa", "200", **attendant)
    reply = re.search(r"to rui +(reply_\w+)", found.out)[1]
    flagging = "add", workspace, reply, "--note", "Preço antigo", "--better-reply", "A limpeza custa R$ 250,00."
    flag = (await repasse("flags", *flagging, **attendant)).out.split()[-1]
    assert "builder" in (await repasse("replay", team, "--flagged", status=1, **attendant)).err

    assert "Note: Preço antigo" in (await repasse("flags", "list", workspace)).out
    shown = (await repasse("flags", "show", workspace, flag, "--prompts")).out
    assert all(text in shown for text in ("[Source: m", "│ Custa R$ 200.", "│ Atenda com calma.", "Asked: limpeza"))

    repasse.write("manual.md", MANUAL.format(250))
    assert "R$ 250" in (await repasse("search", workspace, "limpeza", "--knowledge", "--file", team)).out
    calls, unconfirmed = len(model.calls), await repasse("replay", team, "--flagged", status=1)
    assert re.search(r"1 turn takes about 2 model calls, for about \$0\.\d+.*--yes", unconfirmed.err, re.DOTALL)
    assert len(model.calls) == calls
    flagged = await repasse("replay", team, "--flagged", "--yes")
    assert "- text: Custa R$ 200.\n  + text: Custa R$ 250." in flagged.out
    latest = await repasse("replay", team, "--last", "200", "--yes")
    assert "4 turns: 2 changed in text only, 2 the same." in latest.out
    assert ("> limpezas?" in latest.out, "endereço" in latest.out) == (True, False)

    assert "Resolved 1 flag" in (await repasse("flags", "resolve", workspace, flag)).out
    assert json.loads((await repasse("flags", "list", workspace, "--json")).out) == []
    scenario = repasse.write("price.yaml", written := (await repasse("test", "--from-flag", flag)).out)
    assert written.count("say:") == 2
    await repasse("test", team, scenario, env=providers_of(model))
    repasse.write("manual.md", MANUAL.format(200))
    failed = await repasse("test", team, scenario, env=providers_of(model), status=1)
    assert "to have “R$ 250”" in failed.out
    assert "to lack “R$ 200”" in failed.out

    await stack.config.SetWorkspaceLimits(
        SetWorkspaceLimitsRequest(workspace=workspace, limits={"monthly_cost_micros": 1})
    )
    assert "live replies need it" in (await repasse("replay", team, "--yes", status=1)).err


@pytest.mark.parametrize(
    ("flag", "expected"),
    [
        ({"reply": "R$ 20", "better_reply": "R$ 200"}, {"has"}),
        ({"reply": "R$ 200,00", "better_reply": "São R$ 200, obrigada!"}, {"judge"}),
        ({"reply": "Não.", "note": "Grosseira"}, {"judge"}),
        ({"reply": "Não."}, {"lacks"}),
        ({"kind": "FLAG_KIND_HELD"}, {"held", "silent"}),
        ({"kind": "FLAG_KIND_UNANSWERED", "question": "Tem vaga?"}, {"judge", "no_calls"}),
    ],
)
def test_a_flag_is_judged_by_a_model_only_where_no_fact_tells_the_replies_apart(flag, expected):
    assert {field.name for field, _ in _expectation(Flag(**flag)).ListFields()} == expected


async def talk(stack, workspace, *texts):
    requests = (SendMessageRequest(workspace=workspace, contact={"address": "rui"}, text=text) for text in texts)
    return [(await stack.router.SendMessage(request)).turn for request in requests]


async def test_an_outage_or_an_interruption_stops_a_replay_and_keeps_what_was_done(repasse, stack, workspace, model):
    repasse.write("manual.md", MANUAL)
    await repasse("apply", team := repasse.write("team.yaml", TEAM.format(workspace=workspace)))
    await talk(stack, workspace, *"abcdefghij")
    model.answer = lambda call: Answer(status=400)
    failed = await repasse("replay", team, "-y", status=1)
    assert ("failed." in failed.out, "5 replays in a row failed" in failed.err) == (True, True)

    hold = Hold()
    model.answer = lambda call: "ok" if call.messages[-1][1] == "j" else hold(call)
    async with repasse.started("replay", team, "-y", until="Replaying 10") as command:
        for _ in range(3):
            await hold.reached()
        assert await command.stop(signal.SIGINT) == 1
    assert ("1 turn: 1 the same" in command.out, "9 turns left: interrupted" in command.err) == (True, True)


def test_a_failed_replay_is_no_change_of_text(capsys):
    failed = ReplayTurnResponse(status="REPLAY_STATUS_FAILED", differences=["text"])
    show([("turn_1", failed)], show_the_same=False, is_priced=True)
    assert "1 turn: 1 failed." in capsys.readouterr().out


async def test_a_scenario_reaches_its_flag_past_a_held_reply_and_an_approval(repasse, stack, workspace, model):
    approved = "tools: [{name: dar, description: Dá., method: post, url: 'https://loja.invalid', approval: {}}]\n"
    repasse.write("manual.md", MANUAL)
    text = TEAM.format(workspace=workspace).replace("knowledge: [manual]", "knowledge: [manual], tools: [dar]")
    await repasse("apply", team := repasse.write("team.yaml", text + approved))

    def answer(call):
        said = call.messages[-1][1] if call.messages else ""
        return "Pedi." if call.tool_results else {"preço": "R$ 987", "dê": Answer(calls=[("dar", {})])}.get(said, "ok")

    model.answer = lambda call: "R$ 987" if "<correction>" in str(call.messages) else answer(call)
    held, asking = await talk(stack, workspace, "preço", "dê")
    office = Office(stack, workspace, "")

    async def flagged(count):
        async def replies():
            found = (await office.SearchMessages(query="ok")).results
            return len(found) == count and found

        return (await office.FlagMessage(message_id=(await eventually(replies))[0].message.id, better_reply="ok")).flag

    await office.DecideApproval(id=asking.approvals[0].id, approve=False)
    await flagged(1)
    await talk(stack, workspace, "tchau")
    written = (await repasse("test", "--from-flag", (await flagged(2)).id)).out
    assert (held.HasField("held_reply"), "held: true" in written, "approve: false" in written) == (True, True, True)
    assert "Not done yet" not in written
    scenario = repasse.write("flag.yaml", re.sub("judge: .*", "has: [ok]", written))
    await repasse("test", team, scenario, env=providers_of(model))

    await office.ScheduleFollowUp(contact={"address": "rui"}, due_time=datetime.now(UTC), instruction="Lembre.")
    assert "replay FILE --turn" in (await repasse("test", "--from-flag", (await flagged(3)).id, status=1)).err
