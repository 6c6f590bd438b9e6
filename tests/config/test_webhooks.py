"""Webhooks and retention in a file: their faults, and what publishing does with them."""

import pytest

from repasse.client.files import load_text
from repasse.config.rules.review import review
from repasse.config.rules.validation import Report, validate
from repasse.console.editor.wording import EVENTS
from repasse.internal.v1.config_pb2 import ListPublishedWebhooksRequest
from repasse.team.events import TYPES
from repasse.v1 import config_pb2 as pb

WEBHOOK = """
  - {name: erp, url: "https://erp.example.com/{{secret.PATH}}", secret: "{{secret.SIGN}}", events: [deal.moved]}
"""
TEXT = f"workspace: loja\nagents: [{{id: sofia, name: Sofia, model: openai/any}}]\nwebhooks:{WEBHOOK}"


def test_a_sound_one_is_reviewed_and_the_editor_offers_every_type():
    file = load_text(TEXT).file
    assert validate(file) == Report()
    assert review(file)[0].summary.endswith("Events are posted to erp.")
    assert tuple(EVENTS) == TYPES


@pytest.mark.parametrize(
    ("old", "new", "field", "words"),
    [
        (WEBHOOK, WEBHOOK * 2, "[1].name", "already at"),
        (WEBHOOK, "".join(WEBHOOK.replace("erp,", f"erp{n},") for n in range(21)), "", "limit is 20"),
        ("name: erp", "name: a/b", "[0].name", "not valid"),
        ("https://", "ftp://", "[0].url", "not a URL"),
        ("erp.example.com", "{{secret.HOST}}", "[0].url", "host"),
        ("secret.PATH", "contact.id", "[0].url", "only secrets"),
        ("{{secret.SIGN}}", "", "[0].secret", "required"),
        ("{{secret.SIGN}}", "hunter2", "[0].secret", "does not start with whsec_"),
        ("{{secret.SIGN}}", "whsec_hunter2!", "[0].secret", "base64"),
        ("{{secret.SIGN}}", "whsec_hunter2=", "[0].secret", "holds 5 bytes"),
        ("deal.moved", "deal.move", "[0].events[0]", "did you mean 'deal.moved'"),
        ("events:", "batch_size: 501, events:", "[0].batch_size", "1 to 500"),
        ("events:", "headers: {Webhook-Id: x}, events:", "[0].headers.Webhook-Id", "set by Repasse"),
        ("events:", 'headers: {X: "{{contact.name}}"}, events:', "[0].headers.X", "only secrets"),
        ("events:", "body: 'text: oi', events:", "[0].body", "not JSON"),
        ("events:", 'body: {text: "{{data.stgae}}"}, events:', "[0].body", "did you mean 'data.stage'"),
        ("events:", 'body: {text: "{{data.minutes}}"}, events:', "[0].body", "none of its events has"),
        ("events:", "body: {text: oi}, batch_size: 2, events:", "[0].batch_size", "cannot go with `body`"),
        ("events: [deal.moved]", "body: {text: oi}", "[0].events", "required with `body`"),
    ],
    ids=range(19),
)
def test_faults(old, new, field, words):
    (fault,) = validate(load_text(TEXT.replace(old, new)).file).faults
    assert (fault.field, words in fault.message, "hunter2" in str(fault)) == (f"webhooks{field}", True, False)


async def test_an_alert_needs_no_signature_and_its_review_says_who_hears_what(stack):
    alert = 'events: [conversation.overdue], body: {text: "{{contact.name}}: {{link}}"}'
    file = load_text(TEXT.replace('secret: "{{secret.SIGN}}", events: [deal.moved]', alert)).file
    said = "A wait of 15 minutes for a person is posted to erp. Contacts' names or numbers go to erp."
    assert (validate(file), review(file)[0].summary.endswith(said)) == (Report(), True), review(file)[0].summary
    warnings = (await stack.config.ValidateFile(pb.ValidateFileRequest(workspace="loja", file=file))).warnings
    assert [one.field for one in warnings if "REPASSE_CONSOLE_URL" in one.message] == ["webhooks[0].body"]


async def test_a_rollback_keeps_them_and_their_start_and_a_sandbox_has_none(stack):
    workspace = await stack.publish(load_text(TEXT.partition("webhooks")[0].replace("Sofia", "Bia")).file)
    file = load_text(TEXT.replace("loja", workspace)).file

    async def published():
        listed = await stack.peers.config_internal.ListPublishedWebhooks(ListPublishedWebhooksRequest())
        return [each for each in listed.webhooks if each.workspace.startswith(workspace)]

    await stack.config.SetSecret(pb.SetSecretRequest(workspace=workspace, name="SIGN", value="hunter2"))
    warnings = (await stack.config.Publish(pb.PublishRequest(workspace=workspace, file=file))).warnings
    (warning,) = (each.message for each in warnings if each.field == "webhooks[0].secret")
    assert ("does not start with whsec_" in warning, "hunter2" in warning) == (True, False)
    first = await published()
    assert [each.webhook for each in first] == list(file.webhooks)

    back = (await stack.config.Rollback(pb.RollbackRequest(workspace=workspace, version=1))).version.file
    assert (back.agents[0].name, back.webhooks) == ("Bia", file.webhooks)
    assert not (await stack.config.PublishSandbox(pb.PublishSandboxRequest(workspace=workspace))).version.file.webhooks
    assert await published() == first


async def test_a_retention_in_minutes_draws_a_warning_and_no_rollback_brings_it_back(stack):
    plain = TEXT.partition("webhooks")[0]
    hasty = load_text(plain + "retention: {messages: 6m, media: 1d}").file
    assert [each.field for each in validate(hasty).warnings] == ["retention.messages"]
    workspace = await stack.publish(hasty)
    for retention in ("retention: {messages: 180d}", ""):
        await stack.publish(file := load_text(plain + retention).file, workspace)
        back = (await stack.config.Rollback(pb.RollbackRequest(workspace=workspace, version=1))).version
        assert (back.number > 1, back.file.retention, back.file.HasField("retention")) == (
            True,
            file.retention,
            bool(retention),
        )
