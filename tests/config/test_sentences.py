"""Every finding can be told to someone who fills in a form, in their language."""

import ast
import re
from importlib import import_module

import pytest

from repasse.extraction import unread_sentence
from repasse.translation import speaking
from repasse.v1 import config_pb2 as pb
from tests.translation.messages import SERVICES, in_source

_FINDINGS = ("fault", "warn", "Finding", "Unreadable")


def untranslated(source, constants, marked):
    """The line of each finding with no sentence, or with words that are not marked for the catalogue."""

    def is_marked(node):
        match node:
            case ast.Call(func=ast.Name(id="_" | "N_"), args=[ast.Constant(value=text)]):
                return text in marked
            case ast.Name(id=name) if name in constants:
                return constants[name] in marked
            case ast.Constant(value=str(text)):
                return not re.search("[a-z]{2}", text)
            case ast.JoinedStr(values=parts):
                return all(map(is_marked, parts))
        return True

    for call in (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call)):
        name = getattr(call.func, "attr", getattr(call.func, "id", ""))
        words = call.args[3:] if name == "form" else [each.value for each in call.keywords if each.arg == "sentence"]
        if name in (*_FINDINGS, "form") and not (words and all(map(is_marked, words))):
            yield call.lineno


def test_every_finding_has_a_sentence_in_the_catalogue():
    marked, missing = {text for _, text in in_source()["config"]}, []
    for path in (SERVICES / "config").rglob("*.py"):
        if re.search(rf"\b({'|'.join(_FINDINGS)}|form)\(", source := path.read_text()):
            module = import_module(".".join(("repasse", *path.relative_to(SERVICES).with_suffix("").parts)))
            constants = {name: value for name, value in vars(module).items() if isinstance(value, str)}
            missing += [f"{path.name}:{line}" for line in untranslated(source, constants, marked)]
    assert missing == []


@pytest.mark.parametrize(
    "source",
    [
        "checks.fault(at, 'is odd')",
        "checks.warn(at, 'is odd', sentence=f'{name} is odd.')",
        "checks.form(at, text, PATTERN, 'use digits')",
        "checks.form(at, text, PATTERN, RULE)",
    ],
)
def test_a_finding_that_would_be_told_in_english_is_noticed(source):
    assert list(untranslated(source, {"RULE": "use digits"}, set())) == [1]


def test_a_stored_note_on_a_document_is_told_with_its_places():
    with speaking("pt-BR"):
        told = unread_sentence("the hidden columns A, B and 3 more of the sheet 'Preços'; show what agents may quote")
    assert told == "Estas colunas ocultas de 'Preços' não são lidas: A, B…."


async def test_the_sentence_is_in_the_language_asked_for_and_the_message_stays_english(stack):
    document = {"path": "a.pdf", "content": b"text"}
    file = {"workspace": "new", "knowledge": [{"name": "a", "documents": [document]}]}
    request = pb.ValidateFileRequest(workspace="new", file=file, language_code="pt")
    fault = (await stack.config.ValidateFile(request)).faults[-1]
    assert fault.sentence == "a.pdf: Ele está corrompido, ou não corresponde à extensão. Exporte-o de novo."
    assert fault.message.startswith("'a.pdf' is not a readable PDF")
