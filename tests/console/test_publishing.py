"""Review, publishing, versions and export."""

import pytest

from repasse.client.files import load_text
from repasse.console.editor import comparing, workers
from repasse.console.editor.changes import changes
from repasse.team.rows import completed
from repasse.v1 import crm_pb2 as pb
from repasse.v1.config_pb2 import PublishSandboxRequest
from tests.console.editing import save_row
from tests.console.office import ROOT, SOFIA, team
from tests.support.storage import sql


async def instruct(person, text):
    await (await person.open(f"{SOFIA}?tab=behaviour")).save({"instruction": text})


def differences(new):
    return [
        (change.verb, change.part.names[-1], label, [line for line in lines if line.verb != "kept"])
        for change in changes(completed(team()), new)
        for label, lines in change.fields
    ]


async def test_the_review_shows_what_changes_and_publishes_it(person, office):
    await instruct(person, "Qualify.\nBe kind.")
    page = await person.open("/review")
    assert "Only routes, and never speaks to the contact." in page.text
    assert (page.texts("ins"), page.texts("del")) == (["Be kind."], [])
    page = await page.submit("Publish", comment="Kinder")
    live = await office.live()
    assert (page.url.path, live.number, live.comment, live.file) == ("/versions/2", 2, "Kinder", await office.draft())


async def test_a_draft_that_changed_after_its_review_is_neither_published_nor_discarded(person, office):
    await instruct(person, "Reviewed")
    page = await person.open("/review")
    await instruct(person, "Not reviewed")
    for button in ("Publish", "Discard the changes"):
        refused = await page.submit(button)
        assert (refused.status, refused.texts("ins")) == (409, ["Not reviewed"])
    assert (await office.live()).number == 1


async def test_a_main_agent_with_conversations_is_dropped_only_on_purpose(person, office):
    await office.receive("Oi")
    file = await office.draft()
    file.agents[0].id = "another"
    await office.put_in_draft(file)
    refused = await (await person.open("/review")).submit("Publish")
    assert ("Drop it anyway" in refused.text, (await office.live()).number) == (True, 1)
    await refused.submit("Publish", abandon="1")
    assert (await office.live()).file.agents[0].id == "another"


async def test_a_main_agent_whose_id_is_edited_keeps_its_conversations(person, office):
    turn, page = await office.receive("Oi"), await person.open(ROOT)
    for id_, former in (("first", "desk"), ("desk", ""), ("second", "desk"), ("third", "desk")):
        page = await page.save({"id": id_})
        assert page.value("renamed_from") == [former]
    for id_ in ("fourth", "desk"):
        await (await person.open("/review")).submit("Publish")
        assert (await office.live()).file == await office.draft()
        assert (await office.receive("Oi de novo")).conversation_id == turn.conversation_id
        page = await page.save({"id": id_})
    assert page.value("renamed_from") == ["fourth"]


async def test_a_field_whose_key_is_edited_keeps_its_values_in_the_sandbox_and_once_published(person, office):
    (file := team()).contact_fields.add(key="plano")
    await office.publish(file)
    crm, trial = office.stack.crm, PublishSandboxRequest(workspace=office.workspace)
    homes = office.workspace, (await office.stack.config.PublishSandbox(trial)).sandbox
    for home in homes:
        await crm.CreateContact(pb.CreateContactRequest(workspace=home, address="ana"))
        edit = pb.Contact(fields={"plano": "ouro"})
        await crm.UpdateContact(pb.UpdateContactRequest(workspace=home, address="ana", contact=edit))
    await save_row(await person.open("/team/settings?tab=contacts"), "contact_fields", 0, key="pacote")
    await office.stack.config.PublishSandbox(trial)
    await (await person.open("/review")).submit("Publish")
    for home in homes:
        await crm.ListFunnels(pb.ListFunnelsRequest(workspace=home))
        (exported,) = [some async for some in crm.ExportContacts(pb.ExportContactsRequest(workspace=home))]
        assert exported.contacts[0].fields == {"pacote": "ouro"}


async def test_a_renamed_connection_is_still_the_one_that_its_conversations_know(person, office):
    file = team()
    file.connections.add(name="sales", evolution={"url": "https://evolution.example", "instance": "a"})
    file.connections[0].evolution.api_key = file.connections[0].evolution.webhook_token = "{{secret.TOKEN}}"
    await office.publish(file)
    await (await person.open("/team/connections.0")).save({"name": "vendas"})
    await (await person.open("/review")).submit("Publish")
    assert [(each.id, each.names) for each in (await office.live()).names.connections] == [
        ("sales", ["sales", "vendas"])
    ]


async def test_a_rename_is_one_line_and_prose_with_the_old_name_is_warned_of(person, office):
    file = team()
    file.funnels[0].stages.add(name="Triage 2")
    sofia, aurora = file.agents[0].sub_agents
    sofia.instruction, aurora.instruction = "You are Sofia, in Triage.", "Sofias do triage in Triage 2."
    await office.publish(file)
    await office.move("Triage")
    await (await person.open(SOFIA)).save({"name": "Sofia Lima"})
    await save_row(await person.open("/team/funnels.0"), "stages", 0, name="Intake")
    page = await person.open("/review")
    assert page.texts("ul[@class='card renames']/li") == [
        "Sofia → Sofia Lima Agents Renamed",
        "Triage → Intake Sales › Stages Renamed",
    ]
    assert (page.texts("dt"), "Sales › Triage, which was renamed Intake." in page.text) == ([], True)
    assert [text for text in page.texts("li/span") if "still says" in text] == [
        "It still says “Sofia”, which was renamed “Sofia Lima”.",
        "It still says “Triage”, which was renamed “Intake”.",
    ]
    await (await page.follow("Desk › Sofia Lima › Instruction")).save({"instruction": "You are Sofia Lima."})
    page = await person.open("/review")
    assert ("still says" in page.text, page.texts("dt")) == (False, ["Instruction"])


def test_a_replaced_file_and_a_scripts_call_are_told_in_words():
    old, new = team(), team()
    for file, sha256 in ((old, "a" * 64), (new, "b" * 64)):
        file.knowledge.add(name="faq", documents=[{"path": "hours.pdf", "sha256": sha256}])
        file.files.add(name="menu", path="menu.pdf", sha256=sha256)
    calls = [{"tool": "move_deal", "arguments": '{"stage": "Won"}'}, {"tool": "book", "arguments": '{"days": [1, 2]}'}]
    new.scripts.add(name="test", rules=[{"calls": calls}])
    told = {label: [line.text for line in lines] for change in changes(old, new) for label, lines in change.fields}
    assert told == {
        "hours.pdf": ["Replaced by a new file"],
        "menu.pdf": ["Replaced by a new file"],
        "Name": ["test"],
        "Rules": ["Tool calls: Moves the deal: Won, book (days: 1, 2)"],
    }


async def put_documents(office, **texts):
    file = team()
    documents = [{"path": f"{name}.md", "content": text.encode()} for name, text in texts.items()]
    file.knowledge.add(name="faq", documents=documents)
    await office.put_in_draft(file)


@pytest.mark.parametrize("length", [5, 5_000])
async def test_a_text_documents_changes_are_shown_line_by_line(person, office, length):
    lines = "".join(f"Line {number}\n" for number in range(length))
    await put_documents(office, prices=f"{lines}R$ 100", hours="Nine to five")
    await (await person.open("/review")).submit("Publish")
    await put_documents(office, hours="Nine to five", prices=f"{lines}R$ <120>")
    review = await person.open("/review")
    for page in (review, await review.submit("Publish")):
        assert (page.texts("dt"), page.texts("del")[-1], page.texts("ins")[-1]) == (
            ["Documents", "prices.md"],
            "R$ 100",
            "R$ <120>",
        )
        assert "Line 0" not in page.text


async def test_only_so_much_of_the_documents_is_compared(person, office, monkeypatch):
    monkeypatch.setattr(comparing, "MAX_BYTES", 5_000)
    await put_documents(office, long="A line\n" * 500, large="x" * 5_000)
    page = await person.open("/review")
    assert page.texts("ins").count("A line") == 200
    assert [text.partition(".")[0] for text in page.texts("dd/span")] == ["More lines differ", "Not compared here"]


async def test_a_faulty_draft_is_not_published_and_can_be_discarded(person, office):
    await instruct(person, "Use {{nothing}}")
    page = await person.open("/review")
    assert page.texts("button[@disabled]") == ["Publish"]
    assert (await page.submit("Publish")).status == 400
    await page.submit("Discard the changes")
    live = await office.live()
    assert (live.number, live.file) == (1, await office.draft())


async def test_an_earlier_version_is_compared_and_rolled_back_to(person, office):
    first = await office.live()
    await instruct(person, "Second")
    page = await (await (await person.open("/review")).submit("Publish")).follow("Version 1")
    compared = await page.follow("Compare with the live version")
    assert (compared.texts("del"), compared.texts("ins")) == (["Second"], ["Qualify."])
    await (await page.follow("Roll back to this")).submit("Roll back")
    live = await office.live()
    assert (live.number, live.file) == (3, first.file)


@pytest.mark.parametrize(("edits", "role"), [("keep", "Unpublished"), ("discard", "SDR")])
async def test_a_rollback_takes_the_bad_text_out_of_an_edited_draft(person, office, edits, role):
    await instruct(person, "Bad")
    await (await person.open("/review")).submit("Publish")
    unwarned = await person.open("/versions/1/rollback")
    await instruct(person, "Bad, and edited")
    await (await person.open(SOFIA)).save({"role": "Unpublished"})
    page = await unwarned.submit("Roll back")
    assert (page.status, (await office.live()).number) == (409, 2)
    assert "which go back: Desk › Sofia › Instruction" in page.text
    for _ in range(2):
        await page.submit("Roll back", edits=edits)
        sofia = await office.agent(0)
        assert ((await office.live()).number, sofia.instruction, sofia.role) == (3, "Qualify.", role)


async def test_a_rollback_does_not_bring_an_agent_back_beside_one_that_was_added_again(person, office):
    file = await office.draft()
    del file.agents[0].sub_agents[1]
    await office.publish(file)
    added = await (await person.open(f"{ROOT}?tab=sub_agents")).save(action="add sub_agents")
    await added.save({"name": "Aurora", "description": "Unpublished"})
    await (await person.open("/versions/1/rollback")).submit("Roll back")
    _sofia, aurora = (await office.draft()).agents[0].sub_agents
    assert (aurora.instruction, aurora.description) == ("Close.", "Unpublished")


async def test_deals_left_in_a_dropped_stage_can_be_moved_later_and_back_with_a_rollback(person, office):
    await office.move("Triage")
    await save_row(await person.open("/team/funnels.0"), "stages", 0, name="Intake")
    page = await (await person.open("/review")).submit("Publish", move="")
    page = await page.submit("Move the deals")
    assert ((await office.contact()).deals[0].stage, page.find("select[@name='move']")) == ("Intake", [])
    await (await person.open("/versions/1/rollback")).submit("Roll back")
    assert (await office.contact()).deals[0].stage == "Triage"


async def test_the_draft_and_a_version_export_as_files_that_load_back(person, office):
    await instruct(person, "Olá: 'sim'\n  # não")
    for path, file in (("/export", await office.draft()), ("/export?version=1", (await office.live()).file)):
        assert load_text((await person.open(path)).body.decode()).file == file


async def test_a_file_that_costs_too_much_to_export_is_refused_by_its_limit(person, office, monkeypatch):
    # Seconds of work: the kernel checks the limit only at its ticks, and a short job can end between two.
    file = team()
    for number in range(20):
        file.agents.add(name=f"Agent {number}", instruction="A rule.\n" * 10_000)
    await office.put_in_draft(file)
    monkeypatch.setattr(workers, "MAX_SECONDS", 0.01)
    page = await person.open("/export")
    assert (page.status, "too large to compare" in page.text) == (409, True)


def test_reordering_is_one_change_of_the_parent():
    file = team()
    file.agents[0].sub_agents.reverse()
    assert [change[:3] for change in differences(file)] == [("changed", "Desk", "Sub-agents")]


def test_renaming_an_agent_does_not_replace_its_team():
    file = completed(team())
    file.agents[0].name = "Front"
    assert differences(file) == [("renamed", "Front", "Agents", [("removed", "Desk"), ("added", "Front")])]


def test_an_inserted_row_is_one_line():
    file = team()
    file.funnels[0].stages.insert(1, type(file.funnels[0].stages[0])(name="SDR"))
    assert differences(file) == [("changed", "Sales", "Stages", [("added", "Stage: SDR · Kind: Open")])]


def test_a_removed_agent_shows_what_it_held():
    file = team()
    del file.agents[0].sub_agents[0]
    assert ("removed", "Sofia", "Instruction", [("removed", "Qualify.")]) in differences(file)


async def test_the_oldest_version_that_is_kept_opens_without_the_one_before_it(stack, person, office):
    await instruct(person, "Be kind.")
    await (await person.open("/review")).submit("Publish")
    await sql(stack, "config", f"DELETE FROM config_versions WHERE workspace = '{office.workspace}' AND number = 1")
    assert "What the oldest version that is kept holds" in (await person.open("/versions/2")).text
    assert "deleted for its age" in (await person.open("/versions/1/rollback")).text
