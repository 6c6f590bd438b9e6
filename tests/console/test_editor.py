"""The team editor's forms."""

import re
from datetime import timedelta
from pathlib import Path

import pytest

from repasse.client.files import load_file
from repasse.console.editor.fields import TABS
from repasse.console.editor.parts import SECTIONS, parts_of
from repasse.console.editor.quantities import read_duration, read_number, read_whole_number
from repasse.console.editor.wording import EVENTS
from repasse.console.endpoints import MAX_BODY_BYTES
from repasse.team import events
from repasse.translation import speaking
from repasse.v1 import workspace_pb2 as pb
from repasse.v1.config_pb2 import GetDraftRequest
from tests.console.editing import choose, save_row
from tests.console.office import ROOT, SOFIA
from tests.support.fake_model import Answer

EXAMPLES = Path(__file__).parents[2] / "examples"


def paths_in(descriptor):
    for field in descriptor.fields:
        inner = field.message_type
        if inner and inner.file == descriptor.file and not inner.GetOptions().map_entry:
            recursive_or_uploaded = inner in (pb.Agent.DESCRIPTOR, pb.Document.DESCRIPTOR)
            yield from [field.name] if recursive_or_uploaded else (f"{field.name}.{path}" for path in paths_in(inner))
        elif field.type != field.TYPE_BYTES:
            yield field.name


def paths_of(fields):
    for field in fields:
        yield field.path
        yield from (f"{field.path}.{path}" for path in paths_of(field.rows))


def test_every_field_of_the_contract_can_be_edited():
    top = pb.WorkspaceFile.DESCRIPTOR.fields_by_name
    wanted = {kind: set(paths_in(top[kind].message_type)) for kind in SECTIONS}
    outside = ("workspace", *SECTIONS)
    wanted["settings"] = {path for path in paths_in(pb.WorkspaceFile.DESCRIPTOR) if path.split(".")[0] not in outside}
    for kind, paths in wanted.items():
        assert paths <= {path for fields in TABS[kind].values() for path in paths_of(fields)}
    assert set(EVENTS) == set(events.TYPES)


@pytest.mark.parametrize("example", ["serafim", "clinic", "revision-loop"])
async def test_saving_any_untouched_form_changes_nothing(person, office, stack, example):
    file, request = load_file(EXAMPLES / f"{example}.yaml").file, GetDraftRequest(workspace=office.workspace)
    await office.put_in_draft(file)
    draft = (await stack.config.GetDraft(request)).draft
    for part in parts_of(file)[:4] + [part for part in parts_of(file)[4:] if part.kind != "agents"]:
        for tab in TABS[part.kind]:
            assert (await (await person.open(part.url(tab))).save()).status == 200
    assert (await stack.config.GetDraft(request)).draft == draft


def filled(descriptor, nested=False):
    """A value other than the default for every field."""
    if descriptor.name == "Duration":
        return {"seconds": 5_430, "nanos": 250_000_000}
    fields = {}
    for field in descriptor.fields:
        inner = field.message_type
        if inner and inner.GetOptions().map_entry:
            fields[field.name] = {"a": "One\ntwo", "b": ""}
        elif (
            inner != pb.Document.DESCRIPTOR and field.type != field.TYPE_BYTES and not (nested and inner == descriptor)
        ):
            scalars = {field.TYPE_STRING: "Ação <&>", field.TYPE_BOOL: True, field.TYPE_DOUBLE: 0.25}
            value = filled(inner, inner == descriptor) if inner else scalars.get(field.type, 2)
            fields[field.name] = [value] if field.is_repeated else value
    return fields


async def test_every_field_comes_back_from_its_control_as_it_was(person, office):
    await office.put_in_draft(pb.WorkspaceFile(**filled(pb.WorkspaceFile.DESCRIPTOR)))
    before = await office.draft()
    for part in parts_of(before):
        for tab in TABS[part.kind]:
            page = await person.open(part.url(tab))
            # With other fingerprints, every value counts as typed.
            seen = re.sub(r"=\w+", "=other", page.find("input[@name='seen']")[0].get("value"))
            assert (await page.save(seen=seen)).status == 200
            assert await office.draft() == before, part.url(tab)


async def test_values_are_read_as_people_type_them(person, office):
    typed = {"temperature": " 0,3 ", "top_p": "0", "instruction": "Um\r\n\r\n  Dois\r\n", "model": " chat/big "}
    await (await person.open(f"{SOFIA}?tab=behaviour")).save(typed)
    await (await person.open(f"{SOFIA}?tab=advanced")).save({"timeout": "1,5 min", "retry.attempts": "3"})
    await (await person.open(f"{SOFIA}?tab=routing")).save({"act_when.keywords": "preço\r\n\r\n valor "})
    sofia = await office.agent(0)
    assert (sofia.temperature, sofia.HasField("top_p"), sofia.top_p) == (0.3, True, 0)
    assert (sofia.instruction, sofia.model) == ("Um\n\n  Dois\n", "chat/big")
    assert (sofia.timeout.seconds, sofia.retry.attempts, sofia.act_when.keywords) == (90, 3, ["preço", "valor"])


async def test_in_portuguese_a_number_has_a_comma_which_is_no_edit(person, new_person, office):
    await (await person.open(f"{SOFIA}?tab=behaviour")).save({"temperature": "0.7"})
    mine = await (await person.open(f"{SOFIA}?tab=behaviour")).submit("Português")
    assert mine.value("temperature") == ["0,7"]
    await (await (await new_person(office.key)).open(f"{SOFIA}?tab=behaviour")).save({"temperature": "1"})
    await mine.save({"instruction": "Minha"}, "Salvar")
    assert ((await office.agent(0)).temperature, (await office.agent(0)).instruction) == (1, "Minha")


async def test_emptying_a_field_brings_back_its_default(person, office):
    before = await office.draft()
    page = await (await person.open(f"{SOFIA}?tab=advanced")).save({"timeout": "5s", "retry.attempts": "3"})
    await page.save({"timeout": "", "retry.attempts": ""})
    assert await office.draft() == before


@pytest.mark.parametrize(
    ("field", "text", "advice"),
    [("temperature", "nan", "Type a number"), ("max_tokens", "1.5", "whole"), ("max_tokens", "9" * 30, "whole")],
)
async def test_an_unreadable_value_saves_nothing_and_keeps_what_was_typed(person, office, field, text, advice):
    page = await (await person.open(f"{SOFIA}?tab=behaviour")).save({field: text, "instruction": "A long text"})
    assert (page.status, page.value(field), page.value("instruction")) == (400, [text], ["A long text"])
    assert advice in page.notes(field)
    assert (await office.agent(0)).instruction == "Qualify."
    await page.save({field: "1"})
    assert (await office.agent(0)).instruction == "A long text"


async def test_a_fault_is_saved_and_shown_at_its_field(person, office):
    page = await (await person.open(f"{SOFIA}?tab=behaviour")).save({"temperature": "3"})
    assert (await office.agent(0)).temperature == 3
    assert [control.get("id") for control in page.find("*[@aria-invalid]")] == ["field.temperature"]
    back = await (await page.follow("1 fault")).follow("Desk › Sofia › Temperature")
    assert back.find("*[@id='field.temperature.notes']/p[@class='fault']")


@pytest.mark.parametrize(
    ("switches", "mode"), [(["returns"], pb.AGENT_MODE_TASK), ([], pb.AGENT_MODE_SINGLE_TURN)], ids=["task", "single"]
)
async def test_the_two_switches_set_the_mode(person, office, switches, mode):
    page = await (await person.open(f"{SOFIA}?tab=routing")).save({"mode": switches})
    assert ((await office.agent(0)).mode, page.value("mode")) == (mode, switches)
    await page.save({"mode": ["returns", "hands_on"]})
    assert (await office.agent(0)).mode == pb.AGENT_MODE_UNSPECIFIED


async def test_unticking_every_crm_tool_leaves_none(person, office):
    page = await (await person.open(f"{SOFIA}?tab=tools")).save({"crm.tools": []})
    assert ((await office.agent(0)).crm.tools, page.value("crm.tools")) == ([pb.CRM_TOOL_NONE], [])


async def test_switching_routing_only_off_takes_its_settings_along(person, office):
    page = await person.open(f"{ROOT}?tab=sub_agents")
    page = await page.save({"shortcuts.keywords": "on", "routing_only.corrections": "0"})
    root = (await office.draft()).agents[0]
    assert (root.routing_only, root.shortcuts.keywords) == (pb.RoutingOnly(fallback="Sofia", corrections=0), True)
    await page.save({"routing_only": []})
    root = (await office.draft()).agents[0]
    assert not (root.HasField("routing_only") or root.HasField("shortcuts"))


async def test_sub_agents_are_added_reordered_and_removed(person, office):
    async def press(button):
        await (await person.open(f"{ROOT}?tab=sub_agents")).submit(button)
        return [agent.name for agent in (await office.draft()).agents[0].sub_agents]

    assert await press("Add a sub-agent") == ["Sofia", "Aurora", "New sub-agent"]
    assert await press("Move Sofia down") == ["Aurora", "Sofia", "New sub-agent"]
    assert await press("Add a sub-agent") == ["Aurora", "Sofia", "New sub-agent", "New sub-agent 2"]
    assert await press("Remove Aurora") == ["Sofia", "New sub-agent", "New sub-agent 2"]
    assert (await office.agent(0)).instruction == "Qualify."


async def test_a_new_type_keeps_what_no_longer_applies_until_it_is_cleared(person, office):
    page = await (await person.open(SOFIA)).save({"type": "AGENT_TYPE_LOOP"})
    assert (await office.agent(0)).instruction == "Qualify."
    assert "do not apply to this agent as it is now: Instruction" in page.text
    assert page.value("max_iterations") == [""]
    await page.submit("Clear them")
    assert ((await office.agent(0)).instruction, (await office.agent(0)).role) == ("", "SDR")


async def test_rows_are_added_and_filled(person, office):
    page = await (await person.open(f"{ROOT}?tab=follow_ups")).submit("Add a follow-up")
    row = {"stages": ["Triage", "Closer*"], "after": "4h", "allowed_hours.days": ["WEEKDAY_MONDAY"]}
    await save_row(page, "follow_ups", 0, **row)
    hours = {"days": [pb.WEEKDAY_MONDAY]}
    expected = pb.FollowUp(stages=["Triage", "Closer*"], after={"seconds": 4 * 3600}, allowed_hours=hours)
    assert (await office.draft()).agents[0].follow_ups == [expected]


async def test_a_document_is_uploaded_and_downloaded(person, office):
    page = await (await person.open(ROOT)).submit("New knowledge base")
    page = await page.save(upload=("preços.md", "# Preços\n\nR$ 100".encode()))
    download = await page.follow("preços.md")
    assert download.body.decode() == "# Preços\n\nR$ 100"
    assert download.headers["content-disposition"] == "attachment; filename*=UTF-8''pre%C3%A7os.md"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", "preço".encode("mac_roman"), "not text in UTF-8"),
        ("a.pdf", b"text", "damaged"),
        ("a.odt", b"x", ".md"),
    ],
)
async def test_an_unreadable_document_is_refused_with_its_cause(person, office, name, content, cause):
    page = await (await (await person.open(ROOT)).submit("New knowledge base")).save(upload=("a.txt", b"Good"))
    before = await office.draft()
    page = await page.save({"description": "Typed"}, upload=(name, content))
    assert cause in page.texts("p[@id='problem']")[0]
    assert (page.status, page.value("description"), await office.draft()) == (400, ["Typed"], before)


@pytest.mark.parametrize(
    ("name", "answer", "documents"),
    [
        ("precos (1).md", "replace", {"precos.md": b"New"}),
        ("Preços - Cópia (2).txt", "replace", {"Preços - Cópia (2).txt": b"New"}),
        ("precos copy.md", "keep", {"precos.md": b"Old", "precos copy.md": b"New"}),
        ("precos-2025.md", "", {"precos.md": b"Old", "precos-2025.md": b"New"}),
        ("precos.md", "", {"precos.md": b"New"}),
    ],
)
async def test_what_seems_a_copy_of_a_document_is_asked_about(person, office, name, answer, documents):
    page = await (await (await person.open(ROOT)).submit("New knowledge base")).save(upload=("precos.md", b"Old"))
    before, page = await office.draft(), await page.save(upload=(name, b"New"))
    if answer:
        assert (page.status, await office.draft()) == (409, before)
        page = await choose(page, answer, upload=(name, b"New"))
    paths = [document.path for document in (await office.draft()).knowledge[0].documents]
    assert {path: (await page.follow(path)).body for path in paths} == documents


async def test_a_link_made_from_a_plain_file_opens_its_agent_wherever_it_has_gone(person, office):
    link = next(part for part in parts_of(await office.draft()) if part.names == ["Desk", "Aurora"]).url("behaviour")
    await (await person.open(SOFIA)).submit("Delete")
    assert (await person.open(link)).value("instruction") == ["Close."]


async def test_a_file_to_send_is_uploaded_and_outlasts_other_edits(person, office):
    page = await (await (await person.open(ROOT)).submit("New file")).save(upload=("preços.pdf", b"%PDF-1"))
    page = await page.save({"description": "Os preços", "path": "Tabela.pdf"})
    assert (await page.follow("Tabela.pdf")).body == b"%PDF-1"
    assert "is not what its ending says" in (await page.save(upload=("foto.jpg", b"RIFF"))).text


async def test_a_connection_shows_only_the_service_that_was_filled_in(person, office):
    page = await (await (await person.open(ROOT)).submit("New connection")).follow("WhatsApp Cloud API")
    assert "Chatwoot" in page.text
    page = await (await page.save({"whatsapp.phone_number_id": "123"})).submit("Add a template")
    page = await save_row(page, "whatsapp.templates", 0, name="retomada")
    whatsapp = (await office.draft()).connections[0].whatsapp
    assert (whatsapp.phone_number_id, whatsapp.templates[0].name, "Chatwoot" in page.text) == ("123", "retomada", False)


async def test_a_form_past_the_size_limit_is_refused(person):
    reply = await person.open(ROOT, b"", headers={"content-length": str(MAX_BODY_BYTES + 1)})
    assert reply.status == 413


async def test_a_drafted_instruction_is_only_a_proposal(person, office, model):
    model.replay("You are Sofia.")
    page = await (await person.open(f"{SOFIA}?tab=behaviour")).submit("Draft with AI", guidance="Be brief")
    assert "Be brief" in str(model.calls[0].body)
    assert (page.value("instruction"), (await office.agent(0)).instruction) == (["You are Sofia."], "Qualify.")
    await page.save()
    assert (await office.agent(0)).instruction == "You are Sofia."


async def test_a_scripts_answer_is_not_passed_off_as_a_drafted_instruction(person, office):
    file = await office.draft()
    file.scripts.add(name="fixed", rules=[{"say": "Hello!"}])
    await office.put_in_draft(file)
    page = await (await person.open(f"{SOFIA}?tab=behaviour")).save({"model": "scripted/fixed"}, "Draft with AI")
    assert (page.value("instruction"), "only its fixed answer" in page.text) == (["Hello!"], True)


async def test_a_model_that_fails_to_draft_loses_no_edit(person, office, model):
    model.replay(Answer(status=401))
    page = await (await person.open(f"{SOFIA}?tab=behaviour")).save({"temperature": "1"}, "Draft with AI")
    assert "no instruction was written" in page.text
    assert page.texts("details[@class='notice fault']/summary") == ["Technical details"]
    assert (await office.agent(0)).temperature == 1


async def test_a_section_with_nothing_in_it_offers_to_start_one(person, office):
    page = await (await person.open("/team?section=webhooks")).submit("New webhook")
    await page.save({"events": ["deal.moved"]})
    assert (await office.draft()).webhooks[0].events == ["deal.moved"]
    assert (await person.open("/team?section=webhooks")).url.path == page.url.path


@pytest.mark.parametrize(
    ("language", "text", "number"),
    [
        ("pt-BR", "1.000", 1000),
        ("pt-BR", "1.234,5", 1234.5),
        ("pt-BR", "5,432", 5.432),
        ("pt-BR", "0.995", 0.995),
        ("pt-BR", "1.5", 1.5),
        ("en", "1,000", 1000),
        ("en", "5.432", 5.432),
        ("en", "0,7", 0.7),
    ],
)
def test_a_number_is_read_in_the_language_spoken(language, text, number):
    with speaking(language):
        assert float(read_number(text)) == number
        assert read_duration(f"{text} dias").ToTimedelta() == timedelta(days=number)
        assert read_whole_number("1.000") == read_whole_number("1,000") == 1000


async def test_a_new_name_is_followed_unless_it_is_blank_or_taken(person, office):
    before = await office.draft()
    for name, advice in ((" ", "required"), ("aurora", "already has this name")):
        page = await (await person.open(SOFIA)).save({"name": name})
        assert (advice in page.notes("name"), await office.draft()) == (True, before)
    await page.save({"name": "Sonia"})
    assert (await office.draft()).agents[0].routing_only.fallback == "Sonia"


async def test_a_secret_is_never_shown_and_one_in_use_is_deleted_only_knowingly(person, office):
    page = await (await person.open("/secrets")).submit("Save", name="ERP", value="s3cr3t-value")
    assert (page.texts("code"), b"s3cr3t-value" in page.body) == (["{{secret.ERP}}"], False)
    refused = await page.submit("Save", name="not a name", value="s3cr3t-value")
    assert (refused.status, b"s3cr3t-value" in refused.body) == (400, False)

    file = await office.draft()
    file.tools.add(name="orders", headers={"Authorization": "Bearer {{secret.ERP}}"})
    await office.put_in_draft(file)
    page = await page.submit("Delete")
    assert (page.status, "Used by HTTP tools › orders" in page.text) == (409, True)
    assert "Not set. What uses it fails" in (await page.submit("Delete")).text
