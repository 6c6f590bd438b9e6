"""`repasse demo`."""

import re

from tests.support.fake_model import KEY, Answer, FakeModel


def speakers(transcript, *names):
    return re.findall(rf"^({'|'.join(names)}): ", transcript, re.MULTILINE)


async def test_the_demo_plays_both_offices_and_says_that_they_are_scripted(repasse):
    # A deployment's settings are in the environment of whoever operates one, and must not be touched.
    elsewhere = {"REPASSE_DATABASE_URL": "postgresql://127.0.0.1:9/x", "REPASSE_ADDRESS": "127.0.0.1:9"}
    result = await repasse("demo", env={"TMPDIR": str(repasse.folder), **elsewhere})
    opening, serafim, pacheco = re.split(r"^Advocacia \w+: routing by \w+$", result.out, flags=re.MULTILINE)
    assert "The models are scripted" in opening

    assert speakers(serafim, "Atendimento", "Sofia", "Aurora") == ["Sofia", "Sofia", "Aurora", "Aurora"]
    assert re.findall(r"stage: (.+?) ·", serafim) == ["SDR", "Closer", "Closer", "Contrato Gerado"]
    assert "Atendimento → Aurora (owns the stage Closer; no model call)" in serafim

    specialists = speakers(pacheco, "Recepção", "Acolhimento", "Assistencial", "Família")
    assert specialists == ["Acolhimento", "Assistencial", "Assistencial", "Família"]
    assert "Recepção → Assistencial (keyword “BPC”; no model call)" in pacheco

    assert "failed" not in result.out and result.err == ""
    assert list(repasse.folder.iterdir()) == []


async def test_the_demo_suggests_a_model_for_a_key_that_it_sees_and_does_not_use_it(repasse):
    async with FakeModel() as fake:
        result = await repasse("demo", env={"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": fake.url})
    assert "ANTHROPIC_API_KEY is set, so a real model can answer: repasse demo --model anthropic/" in result.out
    assert KEY not in result.out and fake.calls == []


async def test_the_demo_runs_on_the_model_that_is_named(repasse):
    def answer(call):
        routes = "transfer_to_agent" in call.tools
        return Answer(calls=[("transfer_to_agent", {"agent_name": "Revisão"})]) if routes else "Do modelo."

    async with FakeModel() as fake:
        fake.answer = answer
        env = {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": fake.url}
        result = await repasse("demo", "--model", "anthropic/claude-haiku-5-5", env=env)
    assert result.out.count(": Do modelo.\n") == 8 and "scripted" not in result.out
    assert fake.refusals == []


async def test_a_model_with_no_key_stops_the_demo_with_the_variable_to_set(repasse):
    result = await repasse("demo", "--model", "anthropic/claude-haiku-5-5", status=1)
    assert "ANTHROPIC_API_KEY" in result.out + result.err
