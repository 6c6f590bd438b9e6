"""The source has the words that the generated reference needs. `.ci/run` checks that the pages are current."""

import re

import pytest
import typer

from docs.generators import cli, metrics, settings, workspace_file
from docs.generators.markdown import ROOT, split_default
from repasse.cli.main import app
from repasse.client.files import load_text
from repasse.config.rules.validation import Report, validate
from repasse.runtime.settings import McpCommand, ProfileOverride, Provider, Settings


def test_every_message_field_and_choice_of_the_workspace_file_has_a_meaning():
    assert [name for name, comment in workspace_file.comments().items() if not split_default(comment)[1]] == []


@pytest.mark.parametrize("model", [Settings, Provider, ProfileOverride, McpCommand])
def test_every_setting_has_a_meaning(model):
    described = {name for name, _, docstring in settings.fields_of(model) if split_default(docstring)[1]}
    assert set(model.model_fields) - described <= {"providers", "profiles", "mcp_commands"}


def test_every_command_and_option_has_a_meaning():
    commands = dict(cli.commands_under("repasse", typer.main.get_command(app)))
    texts = {name: command.help for name, command in commands.items()}
    texts |= {f"{name} {option.name}": option.help for name, command in commands.items() for option in command.params}
    assert "repasse keys rotate grace" in texts
    assert [name for name, text in texts.items() if not split_default(text or "")[1]] == []


def test_every_metric_has_a_meaning_and_every_alert_says_what_to_do():
    rows = [metrics.metric_row(*found) for found in metrics.metrics()] + list(metrics.alert_rows())
    assert [row[0] for row in rows if not row[-1].strip(".")] == []


def test_the_workspace_files_example_has_no_fault_and_no_warning():
    page = (ROOT / "docs/reference/workspace-file.md").read_text("utf-8")
    loaded = load_text(re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1])
    assert (loaded.faults, validate(loaded.file)) == ([], Report())
