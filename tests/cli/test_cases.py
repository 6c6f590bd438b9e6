"""The cases of `repasse eval`, as people and spreadsheets save them."""

import unicodedata

import pytest

from repasse.cli.cases import read_cases
from repasse.v1.router_pb2 import AUTHOR_AGENT, AUTHOR_CONTACT
from repasse.v1.workspace_pb2 import Agent

ROOT = Agent(
    name="Loja",
    sub_agents=[
        Agent(name="José", sub_agents=[Agent(name="Fiscal")]),
        Agent(name="Ana", sub_agents=[Agent(name="Fiscal")]),
    ],
)
CLEAN = 'message,expected,stage,history\n"Troco, ou não?",José,1º Contato,"contact: Oi\nAna: Olá"\nNF,Ana/Fiscal,,\n'
BRAZILIAN = (
    'Mensagem;Esperado;Etapa;Histórico\nTroco, ou não?;José;1º Contato;"contato: Oi\nAna: Olá"\nNF;Ana/Fiscal;;\n'
)
JSON_LINES = (
    '{"message": "Troco, ou não?", "expected": "José", "stage": "1º Contato", "history": ["contact: Oi", "Ana: Olá"]}\n'
    '\n{"message": "NF", "expected": "Ana/Fiscal", "stage": null}\n'
)
MEANING = [
    (
        [(AUTHOR_CONTACT, "", "Oi"), (AUTHOR_AGENT, "Ana", "Olá"), (AUTHOR_CONTACT, "", "Troco, ou não?")],
        "Loja/José",
        "1º Contato",
    ),
    ([(AUTHOR_CONTACT, "", "NF")], "Loja/Ana/Fiscal", ""),
]


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "cases").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_cases(tmp_path / "cases", ROOT, ["1º Contato"])

    return read


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(CLEAN, id="commas"),
        pytest.param(JSON_LINES, id="json lines"),
        pytest.param(BRAZILIAN, id="semicolons"),
        pytest.param(BRAZILIAN.replace(";", "\t"), id="tabs"),
        pytest.param("\ufeff" + BRAZILIAN.replace("\n", "\r\n"), id="excel utf-8"),
        pytest.param(BRAZILIAN.replace("\n", "\r\n").encode("cp1252"), id="excel"),
        pytest.param(BRAZILIAN.replace(";", "\t").encode("utf-16"), id="excel unicode text"),
        pytest.param(f"sep=;\nCasos de março;;;\n;;;\n{BRAZILIAN};;;\n\n", id="title and empty rows"),
        pytest.param(BRAZILIAN.replace("José", " JOSE ").replace("1º Contato", "1o contato"), id="typed names"),
        pytest.param(BRAZILIAN.replace("José", unicodedata.normalize("NFD", "José")), id="decomposed accents"),
        pytest.param(BRAZILIAN.replace("Fiscal;;", "Fiscal"), id="short row"),
        pytest.param(BRAZILIAN + BRAZILIAN.splitlines()[0], id="repeated header"),
    ],
)
def test_every_way_of_saving_gives_the_same_cases(read, content):
    found = read(content)
    assert found.faults == []
    assert [([(m.author, m.agent, m.text) for m in c.messages], c.expected, c.stage) for c in found.cases] == MEANING


def test_lines_are_counted_past_titles_and_cells_of_several_lines(read):
    assert [case.line for case in read(f"Casos\n\n{BRAZILIAN}").cases] == [4, 6]


def test_other_columns_are_reported(read):
    found = read("id;mensagem;esperado;estapa\n1;Oi;Ana;x\n")
    assert (found.ignored, found.faults) == ({"id", "estapa"}, [])


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        ("", 1, "no header row"),
        ("mensagem;esperado\n", 1, "no cases"),
        (b"PK\x03\x04\x14\x00\x06\x00", 1, '"CSV UTF-8"'),
        ("mensagem;esperado\nOi;Anna\n", 2, "did you mean 'Ana'?"),
        ("mensagem;esperado\nOi;Fiscal\n", 2, "Loja/José/Fiscal, Loja/Ana/Fiscal"),
        ("mensagem;esperado\n;Ana\n", 2, "message: is empty"),
        ("mensagem;esperado;etapa\nOi;Ana;Fechado\n", 2, "the team has: 1º Contato"),
        ("mensagem;esperado;histórico\nOi;Ana;bom dia\n", 2, "`contact: TEXT`"),
        ("mensagem,esperado\nOi, tudo bem,Ana\n", 2, "quote a text that holds ','"),
        ('mensagem;esperado\n"Oi;Ana\nOlá;Ana\n', 2, "check its quotes"),
        ("mensagem;texto;esperado\nOi;Olá;Ana\n", 2, "two columns"),
        ('{"message": "Oi", "expected": "Ana"}\n{"message": \n', 2, "not JSON"),
        ('{"message": ["Oi"], "expected": "Ana"}\n', 1, "must be text"),
    ],
)
def test_a_fault_has_its_line_and_its_cause(read, content, line, cause):
    [(at, message)] = read(content).faults
    assert at == line and cause in message
