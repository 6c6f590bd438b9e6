"""Faults in declared fields, regions, stop words, memory and the embedding model."""

import pytest

from repasse.config.rules.review.summaries import summary_of
from repasse.config.rules.tree import roots_of
from repasse.config.rules.validation import validate
from tests.config.teams import fields_of, llm, router, sequential, team

CPF = {"key": "cpf", "type": "FIELD_TYPE_CPF"}
HIDDEN = {"key": "risco", "agent_access": "AGENT_ACCESS_NONE"}
CHOICE = {"key": "plano", "type": "FIELD_TYPE_CHOICE"}
TOOL = {
    "name": "opt_out",
    "description": "Sai.",
    "url": "https://example.com/{{contact.name}}/{{contact.fields.risco}}",
}


def requiring(*keys):
    return [{"name": "Comercial", "stages": [{"name": "Triagem", "requires": keys}]}]


FAULTS = [
    (team(default_region="br"), "default_region", "did you mean 'BR'"),
    (team(embedding_model="anthropic/claude-haiku-5-5"), "embedding_model", "has no embeddings"),
    (team(embedding_model="text-embedding-3-small"), "embedding_model", "PROVIDER/MODEL"),
    (team(opt_out_words=["🛑"]), "opt_out_words[0]", "a letter or a digit"),
    (team(contact_fields=[CPF, {"key": "CPF"}]), "contact_fields[1].key", "already at"),
    (team(contact_fields=[{"key": "data de nascimento"}]), "contact_fields[0].key", "not valid"),
    (team(contact_fields=[{"key": f"k{n}"} for n in range(101)]), "contact_fields", "the limit is 100"),
    (team(contact_fields=[CHOICE]), "contact_fields[0].choices", "is required"),
    (team(contact_fields=[CHOICE | {"choices": ["Não", "nao"]}]), "contact_fields[0].choices[1]", "already at"),
    (team(contact_fields=[CPF | {"choices": ["a"]}]), "contact_fields[0].choices", "type: choice"),
    (team(funnels=requiring("name", "cpf")), "funnels[0].stages[0].requires[1]", "no declared field"),
    (team(llm(instruction="{{contact.fields.cfp}}"), contact_fields=[CPF]), "agents[0].instruction", "mean 'cpf'"),
    (team(llm(instruction="{{contact.fields.risco}}"), contact_fields=[HIDDEN]), "agents[0].instruction", "hidden"),
    (team(llm(memory={"model": "haiku"})), "agents[0].memory.model", "PROVIDER/MODEL"),
    (team(sequential(llm("A"), memory={})), "agents[0].memory.model", "is required"),
    (team(llm(memory={}, history_messages=0)), "agents[0].memory", "no effect"),
    (team(llm("Ana", llm("A", memory={}))), "agents[0].sub_agents[0].memory", "root agents only"),
    (team(router(llm("A"), may_stay_silent=True)), "agents[0].may_stay_silent", "only routes"),
    (team(sequential(llm("A"), may_schedule=True)), "agents[0].may_schedule", "LLM agents only"),
]


@pytest.mark.parametrize(("file", "field", "words"), FAULTS, ids=[field for _, field, _ in FAULTS])
def test_each_gets_its_one_fault(file, field, words):
    faults = validate(file).faults
    assert fields_of(faults) == [field] and words in faults[0].message


def test_a_file_that_uses_them_well_has_none_and_its_review_says_so():
    abilities = {"memory": {}, "may_stay_silent": True, "may_schedule": True, "read_staff_notes": True}
    root = llm(instruction="{{now}} {{weekday}} {{contact.fields.cpf}}", tools=["opt_out"], **abilities)
    file = team(
        root, contact_fields=[CPF, HIDDEN], funnels=requiring("cpf", "email"), tools=[TOOL], default_region="BR"
    )
    assert validate(file).faults == []
    summary = summary_of(roots_of(file)[0], file)
    assert [word for word in ("unanswered", "schedule", "notes", "summary") if word not in summary] == []
