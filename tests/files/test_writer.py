"""What is written loads back to the same message."""

import hashlib
import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from repasse.client.files import dump_file, load_file, load_text
from repasse.v1.workspace_pb2 import Document, WorkspaceFile
from tests.support.messages import messages

EXAMPLES = sorted((Path(__file__).parents[2] / "examples").glob("*.yaml"))
AWKWARD = ["", "null", "~", "no", "1.0", "007", "<<", "=", "- a", "a: b", "a #b", "*", "{{a}}", "---", "a\n", "a\n\n"]
AWKWARD += [" ", "\n", "\t", "\r", "\x85", "\u2028", "\u00a0", "\ufeff", "\x7f", "'", '"', "\\", ",", "?", "👩‍⚖️"]
TEXTS = st.lists(st.sampled_from(AWKWARD) | st.characters(codec="utf-8", min_codepoint=1), max_size=4).map("".join)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=6,
)


def reloaded(file):
    loaded = load_text(dump_file(file))
    assert loaded.faults == []
    return loaded.file


def test_a_file_is_written_as_a_person_would():
    text = """\
workspace: serafim
agents:
  - name: Triagem
    instruction: |
      Olá, {{contact.name}}.
      Até já.
    temperature: 0.0
    timeout: 1m30s
    output_schema:
      type: object
      required: [nota]
    sub_agents:
      - name: Sofia
        mode: single_turn
"""
    assert dump_file(load_text(text).file) == text


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_an_example_loads_back_with_its_documents_by_hash(path):
    file = load_file(path).file
    back = reloaded(file)
    for document in (document for base in file.knowledge for document in base.documents):
        document.CopyFrom(Document(path=document.path, sha256=hashlib.sha256(document.content).hexdigest()))
    for shared in file.files:
        shared.sha256, shared.content = hashlib.sha256(shared.content).hexdigest(), b""
    assert back.agents
    assert back == file


@settings(max_examples=60)
@given(messages(WorkspaceFile, texts=TEXTS))
def test_any_file_loads_back(file):
    # A document's path would have to be on the disk.
    file.ClearField("knowledge")
    file.ClearField("files")
    assert reloaded(file) == file


@given(TEXTS, JSON, st.sampled_from([None, 2]))
def test_any_text_and_any_json_load_back(text, value, indent):
    schema = json.dumps(value, ensure_ascii=False, indent=indent)
    file = WorkspaceFile(agents=[{"name": text, "tools": [text], "variables": {text: text}, "output_schema": schema}])
    assert reloaded(file) == file
