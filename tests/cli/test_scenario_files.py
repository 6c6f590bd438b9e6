"""A scenario that could pass without checking anything is refused, at its line."""

from xml.etree import ElementTree

import pytest

from repasse.cli.scenarios.checks import Outcome, misses
from repasse.cli.scenarios.fetching import Past
from repasse.cli.scenarios.playing import Run
from repasse.cli.scenarios.reading import Case, files_in, read_case
from repasse.cli.scenarios.recording import scenario_of
from repasse.cli.scenarios.report import Result, junit
from repasse.cli.scenarios.stand_ins import for_step
from repasse.cli.scenarios.team_names import TeamNames
from repasse.client.files import dump_file, load_file
from repasse.internal.v1.scenario_pb2 import StandIn, Step
from repasse.team.stand_ins import take
from repasse.v1.crm_pb2 import Contact
from repasse.v1.router_pb2 import Conversation, Message
from repasse.v1.turn_pb2 import Turn
from repasse.v1.workspace_pb2 import WorkspaceFile
from tests.support.commands import EXAMPLES

SERAFIM = load_file(EXAMPLES / "serafim.yaml").file


@pytest.fixture
def read(tmp_path):
    def read(text):
        (path := tmp_path / "scenario.yaml").write_text(text)
        return read_case(path, SERAFIM, None)

    return read


def expecting(text, action="say: oi"):
    return f"steps:\n  - {action}\n    expect: {text}\n"


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (expecting("{laks: [x]}"), 3, "did you mean `lacks`"),
        (expecting("{agent: Sofya}"), 3, "did you mean `Sofia`"),
        (expecting("{agent: Atendimento}"), 3, "not an agent that answers"),
        (expecting("{stage: Closser}"), 3, "did you mean `Closer`"),
        (expecting("{stage: '*'}"), 3, "checks nothing"),
        (expecting("{fields: {cfp: ''}}"), 3, "not a contact's field"),
        (expecting("{fields: {cpf: 111}}"), 3, "not a valid CPF"),
        (expecting("{no_calls: [hand_to_humam]}"), 3, "did you mean `hand_to_human`"),
        (expecting("{no_calls: [send_file]}"), 3, "not a tool of this team"),
        (expecting("{no_calls: [{tool: add_tag, arguments: {teg: x}}]}"), 3, "did you mean `tag`"),
        (expecting("{no_calls: [{tool: hand_to_human, arguments: {reason: x}}]}"), 3, "cannot be checked"),
        (expecting(""), 3, "is empty"),
        (expecting("{}"), 3, "is empty"),
        (expecting("{agent: Sofia, lacks: []}"), 3, "is empty"),
        (expecting("{agent: Sofia, fields: {}}"), 3, "is empty"),
        (expecting("{has: [' ']}"), 3, "is empty"),
        (expecting("\n      agent: Sofia\n      silent:"), 5, "is empty"),
        (expecting("{silent: true, lacks: [x]}"), 3, "needs a reply"),
        (expecting("{judge: Polite.}"), 3, "needs a model"),
        (expecting("{silent: true}", "staff: oi"), 3, "checks nothing"),
        (expecting("{window_closed: false}"), 3, "goes with `wait`"),
        (expecting("{silent: true}", "wait: 0s"), 2, "more than nothing"),
        (expecting("{silent: true}", "wait: 2"), 2, "not a duration"),
        ("steps:\n  - say: oi\n  - expect: {silent: true}", 3, "needs one of say"),
        ("steps:\n  - say: oi\n    wait: 1h", 3, "cannot stand beside `say`"),
        ("steps:\n  - say: oi", 2, "checks nothing"),
        ("name: x", 1, "from 1 to"),
        ("- say: oi", 1, "a map with `steps:`"),
        ("start: 02/03/2026 09:00\n" + expecting("{silent: true}"), 1, "such as 2026-03-02 09:00"),
        ("start: 2026-03-02\n" + expecting("{silent: true}"), 1, "a date and a time"),
        ("root: atendimentos\n" + expecting("{silent: true}"), 1, "did you mean `atendimento`"),
        ("variables: {escritoria: x}\n" + expecting("{silent: true}"), 1, "did you mean `escritorio`"),
        ("contact: {stage: Ganho}\n" + expecting("{silent: true}"), 1, "not a stage"),
        ("tools: [{tool: add_tag, returns: ok}]\n" + expecting("{silent: true}"), 1, "not an HTTP or MCP tool"),
    ],
)
def test_a_fault_is_given_with_its_line(read, text, line, words):
    ((found, fault),) = read(text)
    assert found == line and words in fault.message


@pytest.mark.parametrize(
    ("holding", "failing"),
    [
        ("agent: sofia", "agent: Aurora"),
        ("has: [NAO  PAGA, manha]", "has: [paga, tarde]"),
        ("lacks: [idiota]", "lacks: [Voce]"),
        ("stage: sdr*", "stage: SDR"),
        ("tags: [RESCISAO]", "tags: [qualificado]"),
        ("no_tags: [qualificado]", "no_tags: [rescisao]"),
        ("fields: {CPF: 123.456.789-09, name: marina, salario: ''}", "fields: {name: ''}"),
        ("calls: [{tool: add_tag, arguments: {tag: Rescisao}}]", "calls: [{tool: add_tag, arguments: {tag: x}}]"),
        ("no_calls: [move_deal]", "no_calls: [add_tag]"),
        ("silent: false", "silent: true"),
        ("handed_over: false", "handed_over: true"),
        ("opted_out: false", "opted_out: true"),
        ("window_closed: false", "window_closed: true"),
    ],
)
def test_each_expectation_can_hold_and_can_fail(read, holding, failing):
    reply = {"text": "Você não paga nada.", "agent_path": "Atendimento/Sofia", "choices": ["Manhã"]}
    turn = Turn(replies=[reply], trail=[{"tool_call": {"tool": "add_tag", "arguments": '{"tag": "rescisão"}'}}])
    contact = Contact(
        name="Marina", tags=["rescisão"], fields={"cpf": "12345678909"}, deals=[{"stage": "SDR - 1º Follow Up"}]
    )
    for text, count in ((holding, 0), (failing, 1)):
        expect = read(expecting(f"{{{text}}}", "wait: 1h")).scenario.steps[0].expect
        assert len(list(misses(expect, Outcome([turn], contact)))) == count


def test_silence_does_not_pass_for_a_reply_that_lacks_a_text(read):
    expect = read(expecting("{lacks: [idiota]}")).scenario.steps[0].expect
    assert list(misses(expect, Outcome([], Contact()))) == [("lacks", "expected a reply, and none came")]


def test_the_first_stand_in_that_fits_answers_and_alike_ones_take_turns():
    step = [StandIn(tool="a", arguments='{"n": 7}', returns="seven")]
    answers = for_step(Step(tools=step), [StandIn(tool="a", returns="first"), StandIn(tool="a", returns="later")])
    assert [take(answers, "a", f'{{"n": {n}}}').returns for n in ('"7"', 1, 7.0, 2, 3)] == [
        "seven",
        "first",
        "seven",
        "later",
        "later",
    ]
    assert take(answers, "b", "{}") is None


def test_junit_tells_errors_from_failures_whatever_the_text_holds(read):
    case, text = read(expecting("{silent: true}")), "]]> <a> & \x00\x1b\uffff é"
    assert isinstance(case, Case)
    flawed = [Run(), Run(failures=[text], transcript=[text])]
    results = [Result(case, 0.5, flawed), Result(case, 1, flawed), Result(case, 0.5, [Run(), Run(errors=[text])])]
    (suite,) = ElementTree.fromstring(junit(text, results))
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["3", "1", "1"]
    assert [test[0].tag for test in suite] == ["system-out", "failure", "error"]
    assert suite[1][0].get("message") == "]]> <a> & \\u0000\\u001b\\uffff é"


def test_a_folder_gives_its_scenarios_once_and_not_the_workspace_file(tmp_path):
    for name in ("team.yaml", "b.yml", "a.yaml", "notes.md", ".hidden.yaml"):
        (tmp_path / name).touch()
    assert [path.name for path in files_in([tmp_path, tmp_path / "a.yaml"], tmp_path / "team.yaml")] == [
        "a.yaml",
        "b.yml",
    ]


def test_a_recorded_conversation_loads_with_its_stand_ins_bursts_gaps_and_pauses(tmp_path):
    root = {"id": "loja", "name": "Ana", "tools": ["pedido"], "mcp_servers": [{"name": "erp"}]}
    file = WorkspaceFile(agents=[root], tools=[{"name": "pedido"}])
    calls = [
        {"tool": "pedido", "result": "Error: The server answered 503. ocupado", "failed": True},
        {"tool": "pedido", "result": '{"estado":"a caminho","n":1.10}'},
        {"tool": "erp__stock", "result": "null"},
        {"tool": "removed_since", "result": "ok"},
    ]
    reply = {"text": "Chega: amanhã", "agent": "Ana", "agent_path": "Ana"}
    turns = {
        "- oi": Turn(status="TURN_STATUS_MERGED"),
        "#7": Turn(status="TURN_STATUS_COMPLETED", replies=[reply], trail=[{"tool_call": call} for call in calls]),
        "true": Turn(status="TURN_STATUS_PAUSED"),
    }
    messages = [
        Message(author="AUTHOR_CONTACT", text=text, request_id=text, create_time={"seconds": 1_800_000_000 + later})
        for text, later in zip(turns, (0, 5, 7_230), strict=True)
    ]
    conversation = Conversation(id="conv_1", agent_id="loja", channel="whatsapp")
    past = Past(TeamNames(file, file.agents[0]), conversation, Contact(name="Rui"), messages, True, turns, [], [], None)
    (path := tmp_path / "real.yaml").write_text(dump_file(scenario := scenario_of(past)))
    assert read_case(path, file, None).scenario == scenario
    assert [step.WhichOneof("action") for step in scenario.steps] == [None, "ai", "wait", "say"]
    first, _, gap, last = scenario.steps
    assert first.burst == ["- oi", "#7"]
    assert (gap.wait.seconds, last.expect.silent, scenario.contact.name) == (7_200, True, "Rui")
    assert [(one.fails, one.returns) for one in first.tools] == [
        ("ocupado", ""),
        ("", calls[1]["result"]),
        ("", "null"),
    ]
    assert [call.tool for call in first.expect.calls] == ["pedido", "erp__stock"]
