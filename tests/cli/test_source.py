"""A workspace file as the commands read it."""

from repasse.cli.source import Source


def test_a_model_given_on_the_command_line_has_no_fallback(tmp_path):
    path = tmp_path / "team.yaml"
    path.write_text("workspace: a\nagents: [{id: a, name: A, model: openai/a, fallback_models: [openai/b, openai/c]}]")
    source = Source(path, "openai/b")
    (agent,) = source.file.agents
    assert (source.check(), agent.model, list(agent.fallback_models)) == ([], "openai/b", [])
