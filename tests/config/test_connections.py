"""Connections and shared files: their faults, and what publishing does with them."""

import hashlib

import pytest

from repasse.client.files import dump_file, load_text
from repasse.config.rules.review import review
from repasse.config.rules.validation import Report, validate
from repasse.runtime.errors import FailedPrecondition, InvalidArgument
from repasse.v1 import config_pb2 as pb

TEXT = """
workspace: loja
transcription_model: openai/gpt-transcribe
funnels: [{name: Comercial, stages: [Triagem, Closer]}]
files:
  - {name: tabela, description: Preços, path: tabela.txt, content: TGltcGV6YTogOTA=}
connections:
  - name: vendas
    whatsapp:
      phone_number_id: 01234
      access_token: "{{secret.TOKEN}}"
      app_secret: "{{secret.APP}}"
      verify_token: "{{secret.VERIFY}}"
      templates: [{name: retomada, parameters: ["{{contact.name}}"], stages: [Closer]}]
  - name: site
    agent: sofia
    chatwoot: {url: "http://127.0.0.1:9", account_id: 7, access_token: "{{secret.B}}", webhook_secret: "{{secret.H}}"}
agents:
  - {id: sofia, name: Sofia, model: openai/any, funnel: Comercial, may_offer_choices: true, files: [tabela]}
"""
CONTENT = b"Limpeza: 90"
SHA256 = hashlib.sha256(CONTENT).hexdigest()
WHATSAPP = "connections[0].whatsapp"
TEMPLATE = f"{WHATSAPP}.templates[0]"


def file_of(workspace="loja"):
    return load_text(TEXT.replace("loja", workspace)).file


def test_the_file_is_sound_is_reviewed_and_is_written_by_hash():
    file = file_of()
    assert (validate(file), file.connections[0].whatsapp.phone_number_id) == (Report(), "01234")
    summary = review(file)[0].summary
    assert (
        "Can send tabela. Amounts, links and codes in its replies are checked. "
        "Answers whoever writes to vendas or site." in summary
    )
    assert "the template retomada stands in for any follow-up, reminder or reply in Closer." in summary
    again = load_text(dump_file(file)).file
    assert (again.files[0].sha256, again.files[0].description, again.connections) == (
        SHA256,
        "Preços",
        file.connections,
    )
    assert file.files[0].content == CONTENT


@pytest.mark.parametrize(
    ("old", "new", "field"),
    [
        ("openai/gpt", "anthropic/gpt", "transcription_model"),
        ("name: site", "name: vendas", "connections[1].name"),
        ("agent: sofia", "agent: bia", "connections[1].agent"),
        ("agents:\n", "agents:\n  - {id: bia, name: Bia, model: openai/any}\n", "connections[0].agent"),
        ("    chatwoot:", "    #", "connections[1]"),
        ("    chatwoot:", "    evolution:\n    chatwoot:", "connections[1].chatwoot"),
        ("01234", "+55 31 98888-7777", f"{WHATSAPP}.phone_number_id"),
        ("{{secret.APP}}", "", f"{WHATSAPP}.app_secret"),
        ("secret.APP", "contact.name", f"{WHATSAPP}.app_secret"),
        ("contact.name", "secret.APP", f"{WHATSAPP}.templates[0].parameters[0]"),
        ("stages: [Closer]", "stages: [Fim]", f"{WHATSAPP}.templates[0].stages[0]"),
        ("stages: [Closer]", "named_parameters: {nome: Ana}", f"{TEMPLATE}.named_parameters"),
        ("stages: [Closer]", "header: {parameters: [a], image: 'https://a.test/a'}", f"{TEMPLATE}.header"),
        ("stages: [Closer]", "header: {image: foto.png}", f"{TEMPLATE}.header.image"),
        ("stages: [Closer]", "header: {named_parameters: {Nome: a}}", f"{TEMPLATE}.header.named_parameters.Nome"),
        ("stages: [Closer]", "buttons: {urls: {'11': a}}", f"{TEMPLATE}.buttons.urls.11"),
        ("stages: [Closer]", "buttons: {urls: {'1': a}, codes: {'1': b}}", f"{TEMPLATE}.buttons.codes.1"),
        ("stages: [Closer]", "text: 'Oi, {{2}}'", f"{TEMPLATE}.text"),
        ("stages: [Closer]", f"text: {'a' * 1_025}", f"{TEMPLATE}.text"),
        ("stages: [Closer]", "stages: [Closer], only_by_name: true", f"{TEMPLATE}.stages"),
        ("id: sofia,", "id: sofia, resume_after: 0s,", "agents[0].resume_after"),
        ("Closer]}]\nfiles", "Closer], new_deal_after: {won: 4000d}}]\nfiles", "funnels[0].new_deal_after.won"),
        (
            "id: sofia,",
            "id: sofia, follow_ups: [{stages: [Closer], after: 2d, template: retomada}],",
            "agents[0].follow_ups[0].template",
        ),
        ("id: sofia,", "id: sofia, renamed_from: sofia,", "agents[0].renamed_from"),
        ("[Closer]}]", "[]}, {name: outra}]", f"{WHATSAPP}.templates[1]"),
        ("http://127.0.0.1:9", "127.0.0.1", "connections[1].chatwoot.url"),
        (":9", ":9/?a=b", "connections[1].chatwoot.url"),
        ("tabela.txt", "tabela.exe", "files[0].path"),
        ("tabela.txt", "tabela.jpg", "files[0].path"),
        ("files: [tabela]", "files: [outra]", "agents[0].files[0]"),
        ("files: [tabela]", "output_schema: {type: object}", "agents[0].may_offer_choices"),
        (
            "files: [tabela]",
            "sub_agents: [{name: T, mode: task, may_offer_choices: on}]",
            "agents[0].sub_agents[0].may_offer_choices",
        ),
    ],
)
def test_a_fault_is_found_at_its_field(old, new, field):
    loaded = load_text(TEXT.replace(old, new))
    assert [fault.field for fault in loaded.faults or validate(loaded.file).faults] == [field]


def test_a_templates_text_may_be_as_long_as_metas():
    assert validate(load_text(TEXT.replace("stages: [Closer]", f"text: {'a' * 1_024}")).file) == Report()


def test_a_number_used_twice_a_large_image_and_a_token_in_the_clear():
    file = file_of()
    file.connections[1].whatsapp.CopyFrom(file.connections[0].whatsapp)
    file.connections[0].whatsapp.access_token = "plain"
    file.files[0].path, file.files[0].content = "foto.PNG", b"\x89PNG" + bytes(5_000_000)
    report = validate(file)
    assert [fault.field for fault in report.faults] == ["files[0].path", "connections[1].whatsapp.phone_number_id"]
    assert [warning.field for warning in report.warnings] == [f"{WHATSAPP}.access_token"]


@pytest.mark.parametrize(
    ("field", "token", "name"),
    [
        ("verify_token", "meu", "meu"),
        ("verify_token", "secret.UNSET", "UNSET"),
        ("verify_token", "{secret.UNSET}", "UNSET"),
        ("access_token", "WA_TOKEN", "WA_TOKEN"),
        ("app_secret", "${WA_APP}", "WA_APP"),
    ],
)
async def test_a_secrets_bare_name_is_not_published_as_a_token(tenant, field, token, name):
    await tenant.SetSecret(name="meu", value="its value")
    file = file_of(tenant.workspace)
    setattr(file.connections[0].whatsapp, field, token)
    faults = {fault.field: fault.message for fault in (await tenant.ValidateFile(file=file)).faults}
    assert faults[f"{WHATSAPP}.{field}"].endswith("write {{secret." + name + "}}")


def test_a_token_that_its_owner_chose_may_look_like_a_name():
    file = file_of()
    file.connections[0].whatsapp.verify_token = "MY_TOKEN"
    assert validate(file).faults == []


async def test_a_shared_file_is_stored_unread_and_can_become_a_document(tenant):
    published = await tenant.Publish(file=file_of(tenant.workspace))
    assert sum(warning.reason == pb.FINDING_REASON_SECRET_NOT_SET for warning in published.warnings) == 5
    assert (await tenant.GetDocument(sha256=SHA256)).content == CONTENT
    file = published.version.file
    assert (file.files[0].sha256, file.files[0].content) == (SHA256, b"")
    file.knowledge.add(name="precos", documents=[{"path": "tabela.txt", "sha256": SHA256}])
    await tenant.Publish(file=file)
    read = await tenant.ReadDocument(sha256=SHA256)
    assert read.pages == [CONTENT.decode()]
    for change, why in (({"path": "tabela.pdf"}, "what its ending says"), ({"sha256": "0" * 64}, "not stored")):
        file.files[0].MergeFrom(type(file.files[0])(**change))
        with pytest.raises(InvalidArgument, match=why):
            await tenant.Publish(file=file)


async def test_a_rollback_keeps_the_connections_and_a_sandbox_cannot_reach_them(tenant):
    file = file_of(tenant.workspace)
    await tenant.Publish(file=file)
    del file.connections[0]
    file.agents[0].name = "Bia"
    await tenant.Publish(file=file)
    back = (await tenant.Rollback(version=1)).version.file
    assert (back.agents[0].name, back.connections) == ("Sofia", file.connections)
    (twin,) = (await tenant.PublishSandbox()).version.file.connections
    assert (twin.name, twin.chatwoot.ListFields()) == ("site", [])
    file.agents[0].id = file.connections[0].agent = "bia"
    await tenant.Publish(file=file, force=True)
    with pytest.raises(FailedPrecondition, match="no root agent 'bia' to answer 'site'"):
        await tenant.Rollback(version=1)
