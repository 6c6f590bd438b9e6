"""What validation and the review say of checks and approvals."""

import pytest

from repasse.config.rules.review import review
from repasse.config.rules.validation import validate
from repasse.v1.workspace_pb2 import WorkspaceFile

BOOK = {"name": "marcar", "description": "Marca.", "url": "https://a.example/", "method": "HTTP_METHOD_POST"}


def file(tool=None, requires=(), **fields):
    stages = [{"name": "Novo"}, {"name": "Pago", "kind": "STAGE_KIND_WON", "requires": requires}]
    return WorkspaceFile(
        workspace="loja",
        tools=[BOOK | (tool or {})],
        contact_fields=[{"key": "recibo", "type": "FIELD_TYPE_FILE"}, {"key": "obs"}],
        funnels=[{"name": "Vendas", "stages": stages}],
        agents=[{"id": "a", "name": "Bia", "model": "chat/any", "funnel": "Vendas", "tools": ["marcar"], **fields}],
    )


@pytest.mark.parametrize(
    ("faulty", "field"),
    [
        (file(checks={"never_say": ["!!"]}), "agents[0].checks.never_say[0]"),
        (file(checks={"claims": [{"says": ["marquei"], "needs": "marca"}]}), "agents[0].checks.claims[0].needs"),
        (file(checks={"claims": [{"needs": "marcar"}]}), "agents[0].checks.claims[0].says"),
        (file(checks={"model": "chat/small"}), "agents[0].checks.model"),
        (file({"approval": {"when": '{"required": ["percentul"]}'}}), "tools[0].approval.when"),
        (file({"approval": {"within": {"seconds": 0}}}), "tools[0].approval.within"),
    ],
)
def test_a_check_that_could_never_work_is_refused(faulty, field):
    assert [fault.field for fault in validate(faulty).faults] == [field]


@pytest.mark.parametrize(
    ("team", "warned"),
    [
        (file(), True),
        (file(requires=["obs"]), True),
        (file(requires=["recibo"]), False),
        (file(crm={"move_to": ["Novo"]}), False),
    ],
)
def test_an_agent_that_may_win_a_deal_on_the_contacts_word_draws_a_warning(team, warned):
    assert any("on the contact's word" in warning.message for warning in validate(team).warnings) == warned


def test_the_review_describes_checks_and_suggests_claims_for_what_writes():
    assert "that marcar worked when it did not" in review(file())[0].summary
    assert "add a claim" not in review(file({"writes": False}))[0].summary
    checks = {"never_say": ["grátis"], "claims": [{"says": ["marquei"], "needs": "marcar"}], "rules": ["Seja breve."]}
    (bia,) = review(file({"approval": {}}, checks=checks))
    assert bia.least_model_calls == 2
    assert (
        "A person approves calls to marcar. Amounts, links and codes in its replies are checked. "
        "Never says “grátis”. Says “marquei” only after "
        "marcar. A model judges each reply by the rules, which costs one more call."
    ) in bia.summary
