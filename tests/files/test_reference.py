"""docs/reference/workspace-file.md against the contract."""

import re
from pathlib import Path

import pytest

from repasse.client.files import load_text
from repasse.client.files.values import short_names
from repasse.config.rules.validation import Report, validate
from repasse.v1.workspace_pb2 import DESCRIPTOR

PAGE = (Path(__file__).parents[2] / "docs/reference/workspace-file.md").read_text(encoding="utf-8")
SECTIONS = dict(re.findall(r"^#+ (.+?)\n(.*?)(?=^#|\Z)", PAGE, re.MULTILINE | re.DOTALL))


@pytest.mark.parametrize("name", DESCRIPTOR.message_types_by_name)
def test_every_field_has_one_row_with_all_its_choices(name):
    fields = DESCRIPTOR.message_types_by_name[name].fields
    rows = re.findall(r"^\| `(\w+)` \|(.*)", SECTIONS[name], re.MULTILINE)
    assert sorted(field for field, _ in rows) == sorted(field.name for field in fields)
    for field in fields:
        choices = (
            [choice for number, choice in short_names(field.enum_type).items() if number] if field.enum_type else []
        )
        assert [choice for choice in choices if f"`{choice}`" not in dict(rows)[field.name]] == []


def test_the_example_has_no_fault_and_no_warning():
    loaded = load_text(re.search(r"```yaml\n(.*?)```", PAGE, re.DOTALL)[1])
    assert (loaded.faults, validate(loaded.file)) == ([], Report())
