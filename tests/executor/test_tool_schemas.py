"""Any tool's schema works on any provider, and the tool gets its own names back."""

import json
import random

import pytest

from repasse.executor import memo
from repasse.executor.tools.parameters import parameters_of
from tests.executor.runs import calling, http_tool
from tests.support.fake_model import Call
from tests.support.fake_model_apis import _add_tool

TEXT = {"type": "string"}


def having(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


CASES = {
    "an accent": (having(["endereço"], endereço=TEXT), {"endereco": "Rua A"}, {"endereço": "Rua A"}),
    "two names that fold alike": (
        having(pais=TEXT, país=TEXT),
        {"pais": "a", "pais_2": "b"},
        {"pais": "a", "país": "b"},
    ),
    "nested names, beside free keys": (
        having(itens={"type": "array", "items": having(preço={})}, livre={"type": "object"}),
        {"itens": [{"preco": 1}], "livre": {"preco": 2}},
        {"itens": [{"preço": 1}], "livre": {"preco": 2}},
    ),
    "a reference through a renamed property": (
        having(começo=having(mês={}), fim={"$ref": "#/properties/come%C3%A7o"}),
        {"fim": {"mes": 5}},
        {"fim": {"mês": 5}},
    ),
    "an array with no items": (having(ids={"type": ["array", "null"]}), {"ids": [1]}, None),
    "a union at the top": ({"oneOf": [having(["cpf"], cpf=TEXT), having(["cnpj"], cnpj=TEXT)]}, {"cnpj": "1"}, None),
    "a reference at the top": ({"$ref": "#/$defs/a", "$defs": {"a": {"allOf": [having(n={})]}}}, {"n": 1}, None),
    "recursion": (having(nó={"$ref": "#"}), {"no": {"no": {}}}, {"nó": {"nó": {}}}),
    "a Unicode pattern": (having(nome=TEXT | {"pattern": r"^\p{L}+$"}), {"nome": "Zé"}, None),
    "an old draft": (
        {
            "$schema": "http://json-schema.org/draft-04/schema#",
            "properties": {"n": {"minimum": 0, "exclusiveMinimum": True}, "par": {"type": "array", "items": [TEXT]}},
        },
        {"n": 1, "par": ["a"]},
        None,
    ),
}


@pytest.mark.parametrize(("schema", "written", "received"), CASES.values(), ids=CASES)
async def test_the_tool_gets_its_arguments(run_on_each_api, fake, site, schema, written, received):
    fake.replay(calling("consulta", **written), "Oi")
    ran = await run_on_each_api(**http_tool(site.url, parameters=json.dumps(schema), method="HTTP_METHOD_POST"))
    assert (ran.outcome.text, ran.tool_call.result) == ("Oi", "ok")
    assert json.loads(site.requests[0].body) == (received or written)
    assert written.keys() <= fake.calls[0].tools["consulta"]["properties"].keys()


async def test_the_arguments_must_still_match_the_tools_own_schema(run, fake, site):
    fake.replay(calling("consulta", cpf="1", cnpj="2"), "Oi")
    ran = await run(**http_tool(site.url, parameters=json.dumps(CASES["a union at the top"][0])))
    assert (ran.tool_call.failed, site.requests) == (True, [])
    assert "cpf; or cnpj" in fake.calls[0].tools["consulta"]["description"]


def test_references_do_not_multiply_a_schemas_size():
    doubling = {f"a{n}": {"allOf": [{"$ref": f"#/$defs/a{n + 1}"}] * 2} for n in range(60)} | {"a60": having(n={})}
    nested = {"description": "x" * 10_000}
    for _ in range(25):
        nested = having(a=nested)
    into = {f"r{n}": {"$ref": "#" + "/properties/a" * n} for n in range(25)}
    for schema in (
        {"$ref": "#/$defs/a0", "$defs": doubling, **having(b={"$ref": "#/$defs/a0"})},
        having(a=nested, **into),
    ):
        assert len(json.dumps(parameters_of(text := json.dumps(schema)).schema)) < 6 * len(text)


def test_whatever_a_server_lists_becomes_a_schema_that_providers_take():
    chance = random.Random(11)
    keywords = [
        "type",
        "properties",
        "required",
        "items",
        "prefixItems",
        "oneOf",
        "allOf",
        "$ref",
        "$defs",
        "pattern",
        "enum",
        "then",
        "é",
        "title",
    ]
    leaves = [None, True, 3, "array", "object", "é", "#", "#/properties/é", "#/oneOf/0", r"\p{L}", ["array", "x"], []]

    def value(depth):
        if depth == 0 or chance.random() < 0.3:
            return chance.choice(leaves)
        return [value(depth - 1), value(depth - 1)] if chance.random() < 0.25 else schema(depth)

    def schema(depth):
        return {key: value(depth - 1) for key in chance.sample(keywords, 4)}

    for _ in range(150):
        adapted = parameters_of(json.dumps(schema(4))).schema
        for api in ("chat", "anthropic"):
            _add_tool(call := Call(api, "", {}), "t", adapted)
            assert call.tools == {"t": adapted}


def test_what_is_remembered_is_bounded_by_size(monkeypatch):
    monkeypatch.setattr(memo, "MAX_CHARS", 3_000)
    worked_out = []
    remembered = memo.memo(lambda text: worked_out.append(text[0]))
    for letter in "abacab":
        remembered(letter * 1_000)
    assert "".join(worked_out) == "abcb"
